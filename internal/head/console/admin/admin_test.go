package admin_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/admin"
	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/slurm"
	"github.com/huddle-hpc/huddle/internal/sshtest"
	"github.com/huddle-hpc/huddle/nodeset"
)

var hot = object{"name": "hot", "values": object{"when": "temperature > 85", "nodes": "n[1-2]"}}

func TestAChangeIsShownFirstAndLeavesOtherEditsAlone(t *testing.T) {
	h := newHead(t, unbooted, false)
	h.edit("1g", "2g")
	before := h.file()
	p := h.plan("rules/add", hot)
	h.has(p.Diffs, `+  hot: {nodes: ["n[1-2]"], when: "temperature > 85"}`)
	h.has(p.Effects.Values, "alarms.hot.when")
	h.has(p.Notes, "other edits that are not applied")
	h.is(h.file(), before)
	h.is(h.noted, "[]")

	h.confirm(p)
	h.has(h.file(), before, "  hot: {")
	h.is(must(h.Served().Rule("hot")).Nodes+" "+h.Served().Node("n1").Overlay, "n[1-2] 1g")
	h.is(h.noted, "[Add the rule hot]")
	h.refuses("plans/"+p.ID, nil, "confirmed already")

	h.edit("> 85", "> 90")
	h.refuses("rules/change", object{"name": "hot", "values": object{"when": "load > 1"}}, "an edit of alarms.hot.when that is not applied")
	h.refuses("rules/remove", object{"name": "hot"}, "not applied")
	h.edit(`"n[1-2]"`, "n3")
	h.refuses("rules/change", object{"name": "hot", "values": object{"nodes": "n4"}}, "alarms.hot.nodes")
	h.edit("[n3]", `["n[1-2]"]`)
	h.confirm(h.plan("rules/change", object{"name": "hot", "values": object{"nodes": "", "for": "5m"}}))
	h.has(h.file(), `hot: {for: 5m, when: "temperature > 90"}`)
	h.has(must(h.Served().Rule("hot")).When, "85")
}

func TestAPlanIsRefusedOnceAnythingHasChanged(t *testing.T) {
	h := newHead(t, unbooted, false)
	for i, meddle := range []func(){
		func() { h.edit("# Our", "# Our own") },
		func() { must(applied.Store{Paths: h.Paths}.Assign([]config.MAC{{2, 0, 0, 0, 0, 1}}, nodeset.Set{})) },
	} {
		plans := []admin.Plan{h.plan("rules/add", hot), h.plan("users/add", object{"name": "newcomer"}), h.plan("file/apply", h.edited("1g", "3g"))}
		meddle()
		after := h.file()
		for _, p := range plans {
			h.refuses("plans/"+p.ID, nil, []string{"saved by someone else", "has changed meanwhile"}[i])
		}
		h.is(h.file(), after)
	}
	h.is(fmt.Sprint(len(h.Served().Users), h.Served().Node("n1").Overlay, ask[[]admin.Task](h, "GET tasks", nil)), "01g[]")

	p, stale := h.plan("rules/add", hot), h.edited("1g", "3g")
	h.caller = "bob"
	h.refuses("plans/"+p.ID, nil, "expired")
	h.edit("1g", "2g")
	h.refuses("file/apply", stale, "has changed since")
}

func TestTheFileAsText(t *testing.T) {
	h := newHead(t, unbooted, false)
	h.is(ask[[]admin.Mistake](h, "file/check", h.edited("overlay", "overlya")), `[{9 defaults has no key "overlya"; did you mean "overlay"?}]`)
	h.refuses("file/apply", h.edited("1g", "lots"), "cluster.yaml:9")
	h.refuses("GET file?name=state/keys/root", nil, "is not cluster.yaml")

	task := h.confirm(h.plan("file/apply", h.edited("1g", "2g")))
	h.has(task.Outcomes, "Nodes:n[1-4] Count:4 State:later Text:not running")
	h.is(h.file(), strings.Replace(unbooted, "1g", "2g", 1))
	h.confirm(h.plan("nodes/name", object{"machines": []string{"02-00-00-00-00-0A"}, "nodes": "n[3-4]"}))
	h.confirm(h.plan("file/undo", nil))
	h.has(h.file(), unbooted, `n3: {mac: "02:00:00:00:00:0a"}`)
	h.is(fmt.Sprint(h.Served().Node("n3").MAC, " ", h.Served().Node("n3").Overlay), "02:00:00:00:00:0a 1g")

	h.edit("name: test", "name: mine")
	h.has(ask[admin.File](h, "GET file", nil).Unapplied, "+name: mine")
	p := h.plan("file/apply", h.edited("1g", "2g"))
	h.has(p, "+name: mine", "+  overlay: 2g", "applies those too")
	h.confirm(p)
	h.edit("name: mine", "name: later")
	before := h.file()
	h.confirm(h.plan("file/undo", nil))
	h.is(h.file()+h.Served().Name, before+"test")
}

func TestSecretsAreInNoAnswer(t *testing.T) {
	hook := httptest.NewServer(http.NotFoundHandler())
	defer hook.Close()
	text := strings.Replace(unbooted, "nodes:", "  files:\n    /etc/key:\n      secret: true\n      content: |\n        SECRET 1\n        SECRET 2\nnodes:", 1) +
		"notify: {webhook: '" + hook.URL + "/SECRET'}\n"
	h := newHead(t, text, false)
	edited := h.edited("(hidden-2)", "SECRET 3")
	answers := []any{h.plan("rules/add", hot), h.plan("file/apply", edited), ask[any](h, "GET file", nil), ask[any](h, "GET alarms", nil),
		ask[any](h, "alarms/test", object{"name": "node-down"}), h.plan("file/apply", h.edited("notify:", "# notify:")),
		ask[any](h, "file/check", edited), h.confirm(h.plan("file/apply", edited)), h.plan("file/undo", nil), h.noted}
	if all := must(json.Marshal(answers)); strings.Contains(string(all), "SECRET") {
		t.Errorf("%s", all)
	}
	h.is(h.file(), strings.Replace(text, "SECRET 2", "SECRET 3", 1))
	for old, slip := range map[string]string{"content: |\n        (hidden-1)": "# (hidden-1)\n      content: |", "        (hidden-2)": "      (hidden-2):", "webhook:": "mail:",
		"name: test": "name: (hidden-1)", "/etc/key:\n      secret: true": "/etc/open:"} {
		h.refuses("file/apply", h.edited(old, slip), "would not stay hidden")
		if _, answer := h.call("file/check", h.edited(old, slip)); strings.Contains(answer, "SECRET") || !strings.Contains(answer, `"line":`) {
			t.Error(answer)
		}
	}
	h.refuses("file/apply", h.edited("(hidden-2)", "(hidden-9)"), "stands for no secret")
	h.edit("name: test", "name: [")
	h.refuses("GET file", nil, "secrets cannot be hidden")
}

func TestAMarkMeansOneSecretInAllFiles(t *testing.T) {
	h := newHead(t, unbooted+"include: ['*.inc']\nroles: {a: {files: {/a: {secret: true, content: first secret}}}}\n", false)
	for range 2 { // what is kept of these must not be shown later
		h.is(ask[admin.File](h, "GET file", nil).Names, "[cluster.yaml]")
	}
	other := filepath.Join(filepath.Dir(h.Paths.Config), "other.inc")
	sshtest.WriteTo(t, other, "roles: {b: {files: {/b: {secret: true, content: second}}}}")
	f := ask[admin.File](h, "GET file?name=other.inc", nil)
	h.has(h.plan("file/apply", object{"name": f.Name, "version": f.Version, "text": f.Text + "# (hidden-1)\n"}).Diffs, "+# (hidden-1)")
	h.confirm(h.plan("file/apply", object{"name": f.Name, "version": f.Version,
		"text": strings.Replace(f.Text, "files: {", "files: {/a: {secret: true, content: (hidden-1)}, ", 1)}))
	h.has(sshtest.Read(t, other), "/a: {secret: true, content: first secret}, /b: {secret: true, content: second}")
	h.is(ask[admin.File](h, "GET file", nil).Unapplied, "[]")
}

func TestQueuesAreEditedInPlace(t *testing.T) {
	h := unserved(t, unbooted+"queues:\n  # for all\n  batch:\n    nodes: n[1-4]\n    time: 2h # agreed\n", false) // serve would start Slurm
	h.has(ask[admin.Queues](h, "GET queues", nil), "Name:batch Nodes:n[1-4] Count:4 Default:true", "time:2h")
	h.has(h.plan("queues/change", object{"name": "batch", "values": object{"time": "4h"}}).Diffs, "+    time: 4h # agreed")
	h.has(h.plan("queues/add", object{"name": "gpu", "values": object{"nodes": "n4"}}).Diffs, "+    default: true\n+  gpu: {nodes: [n4]}")
	p := h.plan("queues/remove", object{"name": "batch"})
	h.has(p, "   # for all\n-  batch:", "Destroys:true", "n[1-4] will be in no queue")
	h.has(h.plan("file/apply", h.edited("  batch:", "  renamed:")), "Destroys:true", "the queue batch is removed, and Slurm ends its jobs")
	h.refuses("queues/add", object{"name": "batch", "values": object{"nodes": "n1"}}, "already")
	h.refuses("queues/add", object{"name": "a\nb: c", "values": object{"nodes": "n1"}}, "queues")
	h.refuses("queues/change", object{"name": "batch", "values": object{"time": "soon"}}, `"time: \"soon\" is not a time`)
	h.refuses("queues/change", object{"name": "batch", "values": object{"tiem": "1h"}}, "choose from")
	h.refuses("queues/change", object{"name": "other"}, "no queue")
}

func TestAClassIsAddedWholeOrNotAtAll(t *testing.T) {
	h := newHead(t, unbooted, false)
	h.refuses("users/add", object{"csv": "login\r\npupil1\r\nno one\r\n"}, "table:3")
	p := h.plan("users/add", object{"csv_base64": []byte("Login;Name;Room\r\npupil1;Zo\xeb;1\r\npupil2;;2\r\n"), "groups": []string{"pupils"}})
	h.has(p, "Add 2 users: pupil1, pupil2", "the group pupils is new", `columns ["Room"]`)
	h.is(len(h.Served().Users), 0)
	h.has(h.confirm(p).Outcomes, "Nodes:n[1-4] Count:4 State:later")
	h.confirm(h.plan("users/remove", object{"names": []string{"pupil2"}}))
	h.has(ask[[]admin.User](h, "GET users", nil), "FullName:Zoë Groups:[pupils]", "Removed:true")
	h.has(h.file(), unbooted)
	h.refuses("users/remove", object{"names": []string{"pupil1"}, "delete_homes": true}, "no home is deleted")
}

func TestNothingMeansAll(t *testing.T) {
	h := newHead(t, unbooted, false)
	for route, body := range map[string]object{"nodes/power": {"action": "off"}, "nodes/drain": {"reason": "x"}, "nodes/resume": {},
		"nodes/name": {"machines": []string{"02:00:00:00:00:01"}}, "benchmarks": {"bench": "cpu"}, "alarms/silence": {}, "alarms/unsilence": {}, "alarms/dismiss": {}} {
		for nodes, why := range map[string]string{"": "name the nodes", " ": "name the nodes", "n1!n1": "leaves no nodes", "n[3-1]": "3-1"} {
			body["nodes"] = nodes
			h.refuses(route, body, why)
		}
	}
	h.refuses("users/remove", object{}, "name the users")
	h.refuses("packages/remove", object{"names": []string{"htop"}}, "name an image")
	h.refuses("nodes/name", object{"machines": []string{"02:00:00:00:00:01", "02:00:00:00:00:02"}, "nodes": "n1"}, "too few free names")
	h.has(h.plan("nodes/power", object{"action": "reboot", "nodes": "n3,n1,n2"}), "Title:Reboot n[1-3] Nodes:n[1-3] Count:3 Destroys:true")
	h.has(ask[admin.Nodes](h, "GET nodes?nodes=n2", nil), "Nodes:[{Node:{Node:n2 ", "no MAC yet", "Free:n[1-4]")
	h.is(h.noted, "[]")
}

func TestSilencesAndRules(t *testing.T) {
	h := newHead(t, unbooted+"alarms:\n  disk-full: {for: 1m}\nnotify: {command: 'echo no pager >&2; exit 3'}\n", false)
	ask[any](h, "alarms/silence", object{"nodes": "@all", "rule": "node-down", "for": "1d"})
	ask[any](h, "alarms/unsilence", object{"nodes": "n[1-2]", "rule": "node-down"})
	h.has(ask[admin.Alarms](h, "GET alarms", nil), "Nodes:n[3-4] Rule:node-down", "Tells:[command]")
	h.has(ask[any](h, "alarms/test", object{"name": "node-down"}), "no pager")
	h.has(h.plan("rules/change", object{"name": "node-down", "values": object{"nodes": "n1 , n[2,4],"}}).Diffs, `{nodes: [n1, "n[2,4]"]}`)
	h.confirm(h.plan("rules/remove", object{"name": "disk-full"}))
	h.has(h.file(), "alarms:\n  disk-full: none\nnotify")
}

func TestADemoOnlyRunsBenchmarks(t *testing.T) {
	programs := t.TempDir()
	must(0, lab.Build(filepath.Join(programs, "huddle")))
	for _, name := range []string{"scontrol", "sinfo", "squeue"} { // the machine has a Slurm
		must(0, os.WriteFile(filepath.Join(programs, name), []byte("#!/bin/sh\necho $0 $* >>"+programs+"/asked\nexit 1\n"), 0o700))
	}
	t.Setenv("PATH", programs+":"+os.Getenv("PATH"))
	t.Setenv("SLURM_CONF", sshtest.Write(t))
	h := newHead(t, "monitor: {listen: none, every: 1s}\nnodes:\n  n[1-3]: {}\n"+
		"alarms: {early: {when: load < 1000000, for: 1s, drain: true}, later: {when: load < 1000000, for: 4s, command: touch "+programs+"/fired}}\n", true)
	h.Slurm.Client = func() slurm.Client { return slurm.Client{} }
	for route, body := range map[string]object{"nodes/power": {"action": "reboot", "nodes": "n1"}, "nodes/drain": {"nodes": "n1", "reason": "x"},
		"nodes/resume": {"nodes": "n1"}, "nodes/name": {}, "users/add": {"name": "pupil"}, "users/remove": {"names": []string{"pupil"}},
		"packages/add": {}, "GET packages?nodes=n1": {}, "queues/add": {"name": "batch", "values": object{"nodes": "n1"}},
		"file/apply": h.edited("nodes:", "queues: {batch: {nodes: n1}}\nnodes:")} {
		h.refuses(route, body, "a demo cannot")
	}
	ask[any](h, "GET nodes", nil)
	checkBenchmarksOutliveTheirCallerAndServe(h)
	sshtest.Eventually(t, "the later alarm fires", func() bool { _, err := os.Stat(programs + "/fired"); return err == nil })
	if asked, err := os.ReadFile(programs + "/asked"); err == nil {
		t.Errorf("the machine's Slurm was asked: %s", asked)
	}
}

func checkBenchmarksOutliveTheirCallerAndServe(h *head) {
	h.refuses("benchmarks", object{"bench": "net", "nodes": "n1"}, "two nodes")
	brief := object{"bench": "cpu", "nodes": "n[2-3]", "time": "20ms"}
	first, second := h.confirm(h.plan("benchmarks", brief)), h.confirm(h.plan("benchmarks", brief))

	long := ask[admin.Task](h, "plans/"+h.plan("benchmarks", object{"bench": "cpu", "nodes": "n1", "time": "30s"}).ID, nil)
	h.refuses("plans/"+h.plan("benchmarks", brief).ID, nil, "another benchmark is running")
	earlier := h.routes
	h.restart()
	h.has(ask[[]admin.Task](h, "GET tasks", nil)[0], "State:interrupted", "Waiting:n1")
	h.has(ask[admin.Task](h, fmt.Sprint("GET tasks/", first.ID), nil), "State:done", "verdict: ")
	h.routes = earlier
	ask[any](h, fmt.Sprintf("tasks/%d/cancel", long.ID), nil)
	h.has(h.await(long), "State:cancelled", "cancelled by ann")

	h.is(len(ask[[]admin.Brief](h, "GET benchmarks", nil)), 2)
	compared := ask[admin.Shown](h, fmt.Sprintf("GET benchmarks/%d?compare=%d", second.Run, first.Run), nil)
	h.has(compared.Tables[0].Rows[0], "Text:n2", "flop/s Change:", "%")
	_, svg := h.call(fmt.Sprintf("GET benchmarks/%d/plot", first.Run), nil)
	h.has(svg, "<svg")
	ask[any](h, fmt.Sprint("DELETE benchmarks/", first.Run), nil)
	h.refuses(fmt.Sprint("GET benchmarks/", first.Run), nil, "no run")

	sshtest.WriteTo(h.T, h.Paths.InState("tasks/99.json"), `{"format": 2}`)
	h.restart()
	h.refuses("GET tasks", nil, "newer Huddle")
}
