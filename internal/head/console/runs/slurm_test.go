package runs_test

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/console/runs"
	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func againInLab(t *testing.T) {
	sshtest.NeedRoot(t)
	sshtest.Need(t, "slurmctld")
	must := func(text string, err error) string {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	hosts, err := lab.Up(cmp.Or(os.Getenv("LAB"), "test")+"-runs", 2)
	t.Cleanup(func() { must("", hosts.Down()) })
	must("", err)
	_, err = hosts.Slurm(1, "n1", "n2")
	must("", err)
	shared := must(hosts.Do("dir", "head")) + "/../shared/"
	sshtest.Run(t, "cp", must(huddle()), shared)
	sshtest.Run(t, "cp", must(os.Executable()), shared+"test")
	if out, err := hosts.Command("on", "head", "env", "-i", "-C", "/mnt", "IN_LAB=1", "HOME=/var/tmp", "PATH=/usr/bin:/bin", "/mnt/test", "-test.run=^"+t.Name()+"$").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

// holdAndWait has one run with all the CPUs, and another that waits for them.
func (u *user) holdAndWait() (holder, waiter string) {
	holder, waiter = u.script("holder", "echo $HUDDLE_NODE; exec sleep 600"), u.script("waiter", "echo $SLURM_JOB_NAME")
	u.do("POST", holder, `{"minutes": 7}`)
	u.same(u.until(holder, func(a answer) bool { return a.Output.Count == 2 }).printed(), "[0 stdout n1 1 stdout n2]")
	u.do("POST", waiter, `{"ranks": 1}`)
	u.until(waiter, func(a answer) bool { return a.State == runs.Waiting && a.Job != "" && a.Why != "" })
	return holder, waiter
}

func TestSlurm(t *testing.T) {
	if !inLab {
		t.Parallel()
		againInLab(t)
		return
	}
	u := newUser(t)
	if os.Getenv("DIE") != "" {
		u.holdAndWait()
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	queued := func() string { return strings.TrimSpace(sshtest.Run(t, "squeue", "-h", "-t", "PD,R", "-o", "%j %l")) }

	sshtest.Run(t, "scontrol", "update", "partition=lab", "maxtime=5")
	holder, waiter := u.holdAndWait()
	u.same(u.do("DELETE", waiter, "").State, "stopped")
	u.same(queued(), "test run of holder 5:00")
	u.do("POST", waiter, `{"ranks": 1}`)
	sshtest.Run(t, "scancel", u.do("GET", holder, "").Job)
	u.same(strings.Contains(u.ended(holder).Error, "was ended by Slurm"), "true")
	a := u.ended(waiter)
	u.same([]any{a.State, a.printed(), queued()}, "[done [0 stdout test run of waiter] ]")

	u.do("POST", waiter, `{"queue": "absent"}`)
	u.same(strings.Contains(u.ended(waiter).Error, "nvalid partition"), "true")

	doomed := exec.Command(os.Args[0], os.Args[1:]...)
	doomed.Env = append(os.Environ(), "DIE=1")
	if out, err := doomed.CombinedOutput(); err == nil || err.Error() != "signal: killed" {
		t.Fatalf("%v: %s", err, out)
	}
	sshtest.Eventually(t, "the end of a killed desk's jobs", func() bool { return queued() == "" })

	sshtest.Run(t, "sh", "-c", "echo MessageTimeout=1 >>/etc/slurm/slurm.conf; kill -KILL $(cat /run/slurm/daemon.pid)")
	before := u.do("GET", waiter, "").ID
	_, text := u.try("POST", waiter, "")
	u.same([]any{strings.Contains(text, "nothing was run"), u.do("GET", waiter, "").ID == before}, "[true true]")
}
