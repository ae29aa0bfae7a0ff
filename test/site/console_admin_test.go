package site

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/admin"
)

// carryOut confirms the plan of a request, and wants some words in its ended task.
func (c *console) carryOut(route, body string, words ...string) {
	c.t.Helper()
	var plan admin.Plan
	var task admin.Task
	c.admin.call("POST /api/admin/"+route, body, &plan)
	c.admin.call("POST /api/admin/plans/"+plan.ID, nil, &task)
	for began := time.Now(); task.State == "running" && time.Since(began) < patience; time.Sleep(50 * time.Millisecond) {
		c.admin.call(fmt.Sprint("GET /api/admin/tasks/", task.ID), nil, &task)
	}
	for _, want := range words {
		if got := fmt.Sprint(task.State, task.Outcomes, task.Error); !strings.Contains(got, want) {
			c.t.Fatalf("%s %s\nlacks %q: %s", route, body, want, got)
		}
	}
}

// planWhen repeats a request until its plan has just these notes.
func (c *console) planWhen(route, body, notes string) (plan admin.Plan) {
	c.t.Helper()
	for began := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		if c.admin.call("POST /api/admin/"+route, body, &plan); strings.Join(plan.Notes, "\n") == notes {
			return plan
		} else if time.Since(began) > patience {
			c.t.Fatalf("%s %s\nnotes %q, and not %q", route, body, plan.Notes, notes)
		}
	}
}

func (c *console) checkAdministration() {
	const reboot = `{"nodes": "n1", "action": "reboot"}`
	harmless := c.planWhen("nodes/power", reboot, "")
	job := c.on("head", "cd /tmp; runuser -u bob -- sbatch --parsable -w n1 -o /dev/null --wrap 'sleep 1000'")
	c.planWhen("nodes/power", reboot, "Slurm has jobs on these nodes: 1, of bob")
	c.planWhen("users/remove", `{"names": ["bob"]}`, "Slurm has jobs in its queues: 1, of bob\nthe homes are kept")
	c.admin.gets(http.StatusConflict, "POST /api/admin/plans/"+harmless.ID, nil)
	c.on("head", "test ! -e reboot-n1; scancel "+job)

	c.on("head", "scontrol update NodeName=n2 State=DRAIN Reason=by-hand")
	c.carryOut("nodes/drain", `{"nodes": "@compute", "reason": "new fan"}`, "done", "console: new fan", "by-hand")
	c.carryOut("nodes/resume", `{"nodes": "@compute"}`, "done")
	c.until(states, "n1 idle n2 idle")

	c.carryOut("users/add", `{"name": "newcomer"}`, "done")
	c.on("n2", "id newcomer; test -s /home/newcomer/.ssh/authorized_keys")
	c.carryOut("users/remove", `{"names": ["newcomer"], "delete_homes": true}`, "done")
	c.on("n2", "! id newcomer && test ! -e /home/newcomer")

	failing := `"then": "test $(hostname) = n1"`
	var file admin.File
	c.admin.call("GET /api/admin/file", nil, &file)
	c.carryOut("file/apply", fmt.Sprintf(`{"version": %q, "text": %q}`, file.Version, file.Text+"\n"+`defaults: {files: {/etc/note: {content: x, `+failing+"}}}\n"),
		"failed[{n2 1 failed", "{n1 1 ok")
	c.carryOut("file/undo", "", "done")
	c.on("n1", "test ! -e /etc/note")
}
