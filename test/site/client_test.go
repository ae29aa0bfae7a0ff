package site

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/slurm"
)

const insideVariable = "HUDDLE_TEST_ON_LAB_HEAD"

// testClient is what TestSite does when it has been started again on its head.
func testClient(t *testing.T) {
	t.Setenv("SQUEUE_USERS", "nobody") // a user's habits must not hide anything
	c := client{slurm.Client{Config: conf}, t}
	c.checkHolds()
	c.checkJobs()
	c.checkListing()

	queues, err := c.Queues(t.Context())
	if got := fmt.Sprint(queues, err); !strings.Contains(got, "{batch true up 1:00:00 n[1-3]}") || len(queues) != 3 {
		t.Errorf("queues: %s", got)
	}
	if _, err := (slurm.Client{Config: "/nowhere"}).Known(t.Context()); !errors.Is(err, slurm.ErrAbsent) {
		t.Errorf("with no configuration: %v", err)
	}
	c.scontrol("shutdown", "slurmctld")
	c.until(func() bool { return c.Ping(t.Context()) != nil })
	_, listing := c.Known(t.Context())
	for _, err := range []error{listing, c.Drain(t.Context(), "n1", "check", "x")} {
		if !errors.Is(err, slurm.ErrDown) {
			t.Errorf("with no controller: %v", err)
		}
	}
}

type client struct {
	slurm.Client
	t *testing.T
}

func (c client) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c client) scontrol(args ...string) { c.must(exec.Command("scontrol", args...).Run()) }

func (c client) until(done func() bool) {
	c.t.Helper()
	for began := time.Now(); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Since(began) > patience/2 {
			c.t.Fatal("it never happened")
		}
	}
}

func (c client) checkHolds() {
	ctx := c.t.Context()
	drained := func(want string) {
		c.t.Helper()
		nodes, err := c.Nodes(ctx, "")
		c.must(err)
		var got []string
		for _, n := range nodes {
			if n.Drained() {
				got = append(got, n.Name+" "+n.Reason)
			}
		}
		if strings.Join(got, ", ") != want {
			c.t.Errorf("drained: %q, want %q", got, want)
		}
	}
	c.scontrol("update", "nodename=n3", "state=drain", "reason=new fan")
	c.must(c.Drain(ctx, "n[1-4],r[1-2]n[1-2]-ib", "alarm full", "\"a\" | b: c\n<i>State=RESUME"))
	c.must(c.Drain(ctx, "n1", "other", ""))
	const full = "huddle: alarm full: a b: c <i>State=RESUME"
	drained("n1 " + full + " | other:, n2 " + full + ", n3 new fan")
	c.must(c.Release(ctx, "n[1-3]", "alarm full"))
	drained("n1 huddle: other:, n3 new fan")
	c.must(c.Release(ctx, "n[1-3]", "other"))
	drained("n3 new fan")

	// One that is only down would return by itself at its next boot.
	c.until(func() bool { // a call of its slurmd that is under way brings it back too
		c.must(c.Release(ctx, "n2", "check"))
		c.scontrol("update", "nodename=n2", "state=down", "reason=cable | port 7")
		c.must(c.Drain(ctx, "n2", "check", "x"))
		nodes, err := c.Nodes(ctx, "n2")
		return err == nil && strings.Contains(nodes[0].Reason, "cable")
	})
	drained("n2 huddle: check: x | was: cable | port 7, n3 new fan")
	c.must(c.Release(ctx, "n2", "check"))
	drained("n2 cable | port 7, n3 new fan")
}

func (c client) checkJobs() {
	ctx := c.t.Context()
	names := map[string]string{}
	for _, name := range []string{"a|b,c;d\te\x1f", "<b>&amp;%j", " --hold ", "x ExitCode=0:0 \rJobId=1 UserId=z", strings.Repeat("é", 300)} {
		id, err := c.Submit(ctx, slurm.Submission{Script: "#!/bin/sh\n#SBATCH --hold\n", Name: name, Folder: "/tmp", Limit: 90 * time.Second})
		c.must(err)
		names[id] = name
	}
	jobs, err := c.Known(ctx)
	c.must(err)
	for id, name := range names {
		if !slices.ContainsFunc(jobs, func(j slurm.Detailed) bool {
			return j.ID == id && j.Name == name && j.State == "PENDING" && j.User == "root"
		}) {
			c.t.Errorf("%q is not in %q", name, fmt.Sprint(jobs))
		}
		if exec.Command("scontrol", "update", "job="+id, "name=two\nlines").Run() == nil {
			c.t.Error("a job was renamed so as to write two lines of history")
		}
		c.must(c.Cancel(ctx, id))
	}
	for _, option := range []string{"--job-name=a\nb", "--chdir=/a\nb", "--account=a\nb", "--wckey=a\nb", "--chdir=/a JobState=FAILED"} {
		if out, err := exec.Command("sbatch", "--hold", option, "--wrap=true").CombinedOutput(); err == nil || !strings.Contains(string(out), "cannot hold") {
			c.t.Errorf("%q could falsify the history: %s", option, out)
		}
	}
	var history []slurm.Detailed
	c.until(func() bool {
		history, err = c.History(ctx, time.Time{})
		c.must(err)
		history = history[:min(len(history), len(names))]
		return !slices.ContainsFunc(history, func(j slurm.Detailed) bool { return names[j.ID] == "" })
	})
	for _, job := range history {
		if job.Name != names[job.ID] || job.State != "CANCELLED" || job.Folder != "" || job.Submitted.IsZero() || len(history) != len(names) {
			c.t.Errorf("%q ended as %+v", names[job.ID], job)
		}
	}
	for _, id := range []string{"", "--user=root", "99999"} {
		if c.Cancel(ctx, id) == nil {
			c.t.Errorf("%q was cancelled", id)
		}
	}
	if _, err := c.Submit(ctx, slurm.Submission{Script: "#!/bin/sh\n", Queue: "none"}); err == nil || !strings.Contains(err.Error(), "nvalid partition") {
		c.t.Errorf("to no queue: %v", err)
	}
}

// checkListing is about what differs between the versions of squeue.
func (c client) checkListing() {
	ctx := c.t.Context()
	submit := func(options string, done func(slurm.Detailed) bool) (job slurm.Detailed) {
		id, err := c.Submit(ctx, slurm.Submission{Script: "#!/bin/sh\n#SBATCH " + options + "\nexit 3\n", Folder: "/mnt"})
		c.must(err)
		c.until(func() bool {
			jobs, err := c.Find(ctx, id)
			c.must(err)
			job = jobs[0]
			return done(job)
		})
		return job
	}
	if job := submit("--error=%3j.err", slurm.Detailed.Ended); job.Code != 3 || job.Signal != 0 ||
		job.Output != "/mnt/slurm-"+job.ID+".out" || job.Errors != fmt.Sprintf("/mnt/%03d.err", job.Number) {
		c.t.Errorf("it ended as %+v", job)
	}
	const tasks = "2,5,7,11,13,17,19,23,29,31,37,41,43,47,53,59,61,67,71,73,79,83,89,97%2"
	array := submit("--hold --array="+tasks, func(slurm.Detailed) bool { return true })
	if err := c.Cancel(ctx, array.ID); err != nil || !strings.HasSuffix(array.ID, "_["+tasks+"]") {
		c.t.Errorf("%s: %v", array.ID, err)
	}
}
