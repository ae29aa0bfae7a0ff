package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/lab"
)

const applyRole = "roles:\n  compute:\n    files:\n      %s: {template: motd}\n"

// apply has a lab of its own, since root's logins need other mounts.
func (b *bench) apply() {
	const described, running = 1000, 64
	l := must(lab.Up(cmp.Or(os.Getenv("LAB"), "bench")+"-apply", running))
	defer func() { check(l.Down()) }()
	h := applyHead{l, must(l.Do("dir", "head"))}
	check(lab.BuildProgram("./cmd/...", h.folder+"/tmp"))
	hosts := []string{"admit-root", "head"}
	for i := range running {
		hosts = append(hosts, fmt.Sprint("n", i+1))
	}
	must(l.Do(hosts...))

	// These nodes are on a wire that leads nowhere.
	must(l.Do("on", "head", "sh", "-c", "ip link add boot type veth peer name far && ip address add 10.0.0.1/16 dev boot && ip link set boot up && ip link set far up"))
	text := "head: {interface: boot, address: 10.0.0.1/16, homes: none}\nimages: {default: {debian: bookworm}}\n" +
		fmt.Sprintf(applyRole+"nodes:\n  c[1-%d]: {role: compute, address: 10.0.1.1}\n", "/etc/motd", described)
	for i := range described {
		text += fmt.Sprintf("  c%d: {mac: \"52:54:00:00:%02x:%02x\"}\n", i+1, i>>8, i&255)
	}
	// apply returns only once serve gives the change out.
	b.below("apply, 1,000 nodes, until serve gives it out", h.time("described", text, fmt.Sprintf("c[1-%d]: not running", described)), 1, " s")

	text = fmt.Sprintf(applyRole+"nodes:\n  n[1-%d]: {role: compute}\n", "/var/tmp/motd", running)
	b.below("apply, live on 64 running nodes", h.time("running", text, fmt.Sprintf("n[1-%d]: updated", running)), 2, " s")
}

type applyHead struct {
	*lab.Lab
	folder string // outside the lab
}

// time serves a configuration, and returns the median time of applying a new template to it.
func (h applyHead) time(name, config, outcome string) float64 {
	const rounds = 5
	dir := "/tmp/" + name
	write := func(file, text string) { check(os.WriteFile(filepath.Join(h.folder, dir, file), []byte(text), 0o644)) }
	check(os.Mkdir(h.folder+dir, 0o755))
	write("cluster.yaml", config)
	write("motd", "")
	defer serveOnHead(h.Lab, dir)()
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		out, err := huddleHead(h.Lab, dir, "apply").CombinedOutput()
		if err == nil && !strings.Contains(string(out), "serve is not running") {
			break
		} else if time.Since(began) > 2*time.Minute {
			log.Panicf("apply: %v: %s", err, out)
		}
	}
	var times []float64
	for round := range rounds {
		write("motd", fmt.Sprintf("This is {{.Node}}, in round %d.\n", round))
		began := time.Now()
		out, err := huddleHead(h.Lab, dir, "apply").CombinedOutput()
		if times = append(times, time.Since(began).Seconds()); err != nil || !strings.Contains(string(out), outcome) {
			log.Panicf("apply: %v: %s", err, out)
		}
	}
	slices.Sort(times)
	return times[rounds/2]
}

// huddleHead runs the program in the head's /tmp, as root.
func huddleHead(l *lab.Lab, dir string, args ...string) *exec.Cmd {
	return l.Command(slices.Concat([]string{"on", "head", "env", "--chdir=/", "HOME=/root", "/tmp/huddle-head", "--dir", dir}, args)...)
}

func serveOnHead(l *lab.Lab, dir string) (stop func()) {
	serve := huddleHead(l, dir, "serve")
	serve.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	check(serve.Start())
	return func() {
		check(syscall.Kill(-serve.Process.Pid, syscall.SIGTERM))
		_ = serve.Wait() // nsenter dies of the signal
	}
}
