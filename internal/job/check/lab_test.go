package check

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func TestInTheLab(t *testing.T) {
	sshtest.NeedRoot(t)
	sshtest.Need(t, "slurmd")
	l, err := lab.Up(cmp.Or(os.Getenv("LAB"), "test")+"-check", 3)
	t.Cleanup(func() { _ = l.Down() })
	if err != nil {
		t.Fatal(err)
	}
	on := func(host, script string) string {
		t.Helper()
		out, err := l.Do("on", host, "sh", "-ec", script)
		if err != nil {
			t.Fatal(out, err)
		}
		return out
	}
	head, _ := l.Do("dir", "head")
	if err := lab.Build(head + "/../shared/huddle"); err != nil {
		t.Fatal(err)
	}

	on("n2", "mount -t tmpfs -o size=64k none /srv; head -c 65536 /dev/zero >/srv/fill")
	out, err := l.Do("run", "sh", "-c", "/mnt/huddle check -w 'n[1-3]' --ignore disks,clock; echo $?")
	if want := "n2: mounts: /srv is tmpfs; on 2 others: not mounted\nn[1,3]: ok\n1"; out != want {
		t.Fatalf("got %q, %v, want %q", out, err, want)
	}

	if _, err := l.Slurm(1, "n1", "n2"); err != nil {
		t.Fatal(err)
	}
	on("n1", "printf 'disks: {all: 100%%}' >/tmp/expect")
	on("n2", "printf 'disks: {all: 100%%, /srv: 50%%}' >/tmp/expect")
	on("head", `printf '#!/bin/sh\nexec /mnt/huddle check --here --slurm --expect /tmp/expect\n' >/mnt/hook; chmod 755 /mnt/hook
		sed -i 's/^SchedulerParameters=/&nohold_on_prolog_fail,/' /etc/slurm/slurm.conf
		printf '%s\n' Prolog=/mnt/hook Epilog=/mnt/hook >>/etc/slurm/slurm.conf; scontrol reconfigure`)
	const full = "drained huddle: check: disks: /srv is 100% full, limit 50%"
	// A star only says that the node has not been pinged since it was resumed.
	state := func() string { return on("head", "sinfo -h -n n2 -o '%T %E' | tr -d '*'") }
	await := func(want string) {
		t.Helper()
		sshtest.Eventually(t, fmt.Sprintf("n2 is %q", want), func() bool { return state() == want })
	}
	// slurmd runs the health check at most once in a while, so most of these stand in for it.
	healthCheck := func(want string) {
		t.Helper()
		if on("n2", "env -i SLURMD_NODENAME=n2 /mnt/hook"); !strings.HasSuffix(state(), want) {
			t.Fatalf("n2 is %q, want %q", state(), want)
		}
	}
	sshtest.Eventually(t, "n2 has its prologue", func() bool {
		_, _ = l.Do("on", "head", "srun", "-I5", "-w", "n2", "--chdir=/", "true")
		return strings.HasPrefix(state(), "drain")
	})
	await(full)
	on("n2", "rm /srv/fill")
	healthCheck(" none")

	// The prologue keeps a job off the bad node, and Slurm neither holds the job nor takes the drain over.
	await("idle none")
	on("n2", "head -c 65536 /dev/zero >/srv/fill")
	job := on("head", "sbatch --parsable -w n2 -D /mnt --wrap 'touch /mnt/ran'")
	await(full)
	if got := on("head", "squeue -h -j "+job+" -o '%T %Q'; scancel "+job+"; test ! -e /mnt/ran"); !strings.HasPrefix(got, "PENDING") || strings.HasSuffix(got, " 0") {
		t.Fatalf("the job is %q", got)
	}

	on("head", "scontrol update NodeName=n2 State=DRAIN Reason=fan")
	healthCheck("drained fan")
	on("n2", "rm /srv/fill")
	healthCheck("drained fan")
	on("head", "scontrol update NodeName=n2 State=RESUME")

	// The epilogue finds what a job has left, and Slurm's own health check brings the node back.
	on("head", "srun -w n2 --chdir=/ sh -c 'head -c 65536 /dev/zero >/srv/fill'")
	await(full)
	on("n2", "rm /srv/fill")
	on("head", `printf '%s\n' HealthCheckProgram=/mnt/hook HealthCheckInterval=2 >>/etc/slurm/slurm.conf; scontrol reconfigure`)
	await("idle none")
}
