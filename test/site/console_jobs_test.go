package site

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/huddle-hpc/huddle/internal/head/console/apps"
	"github.com/huddle-hpc/huddle/internal/head/console/jobs"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

const applications = `
applications:
  jupyter: {interactive: jupyter, time: 30m}
  custom:
    interactive: custom
    script: exec openssl s_server -quiet -www -port "$HUDDLE_APP_PORT" -cert "$HUDDLE_APP_KEY" -CAfile "$HUDDLE_APP_KEY" -Verify 1 -verify_return_error
  greet:
    title: Greet
    script: printf '%s|' "$word" "$times" "$(cat "$source")"
    parameters:
      word: {type: text}
      times: {type: number, default: 3}
      source: {type: file}
`

func (who *caller) submit(request string) string {
	who.console.t.Helper()
	var record jobs.Record
	who.call("POST /api/my/jobs", request, &record)
	return record.ID
}

// await repeats a question until its answer is as wanted.
func await[T any](who *caller, route string, wanted func(T) bool) T {
	who.console.t.Helper()
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		var answer T
		if text := who.call(route, nil, &answer); wanted(answer) {
			return answer
		} else if time.Since(began) > patience {
			who.console.t.Fatalf("%s still gives %s", route, text)
		}
	}
}

func (who *caller) ending(id string) jobs.Job {
	who.console.t.Helper()
	return await(who, "GET /api/jobs/"+id, func(l jobs.Listing) bool { return len(l.Jobs) == 1 && l.Jobs[0].Ended() }).Jobs[0]
}

func (who *caller) prints(id, want string) {
	who.console.t.Helper()
	await(who, "GET /api/my/jobs/"+id+"/output", func(p jobs.Piece) bool { return p.Text == want })
}

func (c *console) checkJobs() {
	sshtest.Need(c.t, "jupyter-notebook")
	const name, word = "<b>a|b;%j --hold", "$(touch x) `y` \"'\n%j"
	asAnn := func(script string) string { return c.on("head", "runuser -u ann -- sh -ec 'cd; "+script+"'") }
	asAnn("mkdir -p projects/copied; cp /bin/cat projects/copied/copied; echo old >projects/copied/in; echo mesh >mesh")
	c.ann.call("PUT /api/my/file?path=dos.sh", "\ufeff#!/bin/sh\r\n#SBATCH -J own -t 7 -o out-%j.txt --mem-per-cpu=30\r\necho \"$1\"; exit 3\r\n", nil)

	c.on("head", "scontrol update partition=batch state=down")
	project := c.ann.submit(`{"project": "copied", "args": ["in"], "cores": 2}`)
	c.ann.call("POST /api/my/jobs/"+c.ann.submit(`{"application": "jupyter"}`)+"/cancel", nil, nil) // it must leave no key behind
	asAnn("echo new >projects/copied/in; cp /bin/false projects/copied/copied")
	c.on("head", "scontrol update partition=batch state=up")
	c.ann.prints(project, "old\nold\n")

	c.checkCustomApplication()

	notebook := c.ann.submit(`{"application": "jupyter"}`)
	script := c.ann.submit(fmt.Sprintf(`{"script": "dos.sh", "args": ["a b"], "name": %q, "memory": "20m"}`, name))
	greeting := c.ann.submit(fmt.Sprintf(`{"application": "greet", "parameters": {"word": %q, "source": "mesh"}}`, word))
	bySSH := asAnn(`sbatch --parsable -o %x.log --wrap "echo from ssh; kill -SEGV \$\$"`)
	held := asAnn("sbatch --parsable --hold --wrap true")
	if job := await(c.ann, "GET /api/jobs/"+held, func(l jobs.Listing) bool { return l.Slurm == "up" }).Jobs[0]; !strings.Contains(job.Why, "held") {
		c.t.Errorf("a job that was just submitted is %+v", job)
	}
	if job := c.ann.ending(script); job.Name != name || job.Limit != "7:00" || !strings.Contains(job.Resources, "mem=20M") || job.ExitCode == nil || *job.ExitCode != 3 {
		c.t.Errorf("the script ended as %+v", job)
	}
	c.ann.prints(script, "a b\n")
	c.ann.prints(greeting, word+"|3|mesh|")
	c.ann.prints(bySSH, "from ssh\n")

	await(c.ann, "GET /api/my/jobs/"+notebook+"/app", func(r apps.Readiness) bool { return r.Ready })
	c.checkOthersJobs(script, held, notebook)
	c.checkJupyterIsPrivate(notebook)
	c.ann.call("POST /api/my/jobs/"+held+"/cancel", nil, nil)

	c.killAndRestart()
	want := map[string]string{notebook: "RUNNING", script: "FAILED", greeting: "COMPLETED", bySSH: "FAILED", held: "CANCELLED", project: "COMPLETED"}
	await(c.ann, "GET /api/jobs/mine", func(l jobs.Listing) bool {
		return len(slices.DeleteFunc(slices.Clone(l.Jobs), func(j jobs.Job) bool { return want[j.ID] != j.State })) == len(want)
	})
	if job := c.ann.ending(bySSH); job.Signal != 11 || job.ExitCode != nil {
		c.t.Errorf("a crash ended as %+v", job)
	}
	c.runCell(notebook)
	c.ann.call("POST /api/my/jobs/"+notebook+"/cancel", nil, nil)
	c.until("ls -A ~ann/.local/state/huddle/apps", "")
	c.ann.gets(http.StatusNotFound, "GET "+c.appsURL+"/app/"+notebook+"/api/status", nil)
}

func (c *console) checkCustomApplication() {
	sshtest.Need(c.t, "openssl")
	id := c.ann.submit(`{"application": "custom"}`)
	app := await(c.ann, "GET /api/my/jobs/"+id+"/app", func(r apps.Readiness) bool { return r.Ready })
	if page := c.ann.call("GET "+c.appsURL+app.Path, nil, nil); !strings.Contains(page, "Client certificate") {
		c.t.Errorf("a custom application gave %.300s", page)
	}
	c.ann.call("POST /api/my/jobs/"+id+"/cancel", nil, nil)
}

func (c *console) checkOthersJobs(ended, held, notebook string) {
	var log jobs.Piece
	c.ann.call("GET /api/my/jobs/"+ended+"/output", nil, &log)
	for _, route := range []string{"GET /api/jobs/" + ended, "GET /api/my/jobs/" + ended, "GET /api/my/jobs/" + ended + "/output",
		"POST /api/my/jobs/" + held + "/cancel", "GET " + c.appsURL + "/app/" + notebook + "/api/status",
		"GET /api/my/jobs/..%2F..%2F..%2F..%2F..%2Fann%2F.local%2Fstate%2Fhuddle%2Fjobs%2F" + ended} {
		c.bob.gets(http.StatusNotFound, route, nil)
	}
	c.bob.gets(http.StatusForbidden, "GET /api/my/jobs/"+ended+"/output?path="+log.Path, nil)
	c.bob.gets(http.StatusForbidden, "POST /api/my/jobs", `{"script": "../ann/dos.sh"}`)
	if list := c.bob.call("GET /api/jobs/mine", nil, nil); strings.Contains(list, `"ann"`) {
		c.t.Errorf("bob is shown %s", list)
	}
	app := "GET " + c.appsURL + "/app/" + notebook + "/api/status"
	c.stranger().gets(http.StatusUnauthorized, app, nil)
	c.ann.gets(http.StatusForbidden, app, nil, "Origin", c.url)
}

func (c *console) checkJupyterIsPrivate(id string) {
	secrets := "~ann/.local/state/huddle/apps/" + id
	token := c.on("head", "cat "+secrets+"/token")
	node := c.on("head", "squeue -h -o %N -j "+id)
	if seen := c.on(node, "ps -eww -o args; cat ~ann/jobs/jupyter-*/*.out"); strings.Contains(seen, token) {
		c.t.Errorf("the token is in:\n%s", seen)
	}
	port := c.on("head", "grep -o '[0-9]*}' "+secrets+"/place.json | tr -d }")
	status := "curl -sk -o /dev/null -w '%{http_code}\\n' https://127.0.0.1:" + port + "/app/" + id + "/api/status"
	// Without the key there is no answer, and with it but without the token a refusal.
	if got := c.on(node, "runuser -u bob -- "+status+" || true; "+status+" --cert "+secrets+"/key.pem"); got != "000\n403" {
		c.t.Errorf("on its node, Jupyter answers %q", got)
	}
}

func (c *console) runCell(id string) {
	base := c.appsURL + "/app/" + id + "/api/kernels"
	var kernel struct{ ID string }
	c.ann.call("POST "+base, "{}", &kernel)
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	conn, _, err := websocket.Dial(ctx, base+"/"+kernel.ID+"/channels?session_id=test", //nolint:bodyclose // the library does
		&websocket.DialOptions{HTTPClient: &http.Client{Jar: c.ann.Jar}, HTTPHeader: http.Header{"Origin": {c.appsURL}}})
	c.must(err)
	defer conn.Close(websocket.StatusNormalClosure, "")
	c.must(conn.Write(ctx, websocket.MessageText, []byte(`{"channel": "shell", "parent_header": {}, "metadata": {},
		"header": {"msg_id": "1", "msg_type": "execute_request", "session": "test", "username": "", "version": "5.3"},
		"content": {"silent": false, "code": "import os, ipykernel; print(os.environ['USER'], os.environ['SLURM_JOB_ID'], ipykernel.get_connection_info(unpack=True)['transport'])"}}`)))
	printed := ""
	for !strings.HasSuffix(printed, "\n") {
		var message struct {
			Content struct{ Name, Text, Evalue string }
		}
		if c.must(wsjson.Read(ctx, conn, &message)); message.Content.Evalue != "" {
			c.t.Fatal(message.Content.Evalue)
		} else if message.Content.Name == "stdout" {
			printed += message.Content.Text
		}
	}
	if printed != "ann "+id+" ipc\n" {
		c.t.Errorf("the cell printed %q", printed)
	}
}
