// Package site runs a whole cluster in the lab from one cluster.yaml: serve, real Slurm,
// users, checks and alarms. Each host's files are private overlays.
package site

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

const (
	patience = 3 * time.Minute
	dir      = "/var/tmp/site"
	conf     = dir + "/slurm/slurm.conf"
)

type site struct {
	t      *testing.T
	lab    *lab.Lab
	shared string // /mnt, from outside
}

func newSite(t *testing.T, nodes ...string) *site {
	sshtest.NeedRoot(t)
	for _, program := range []string{"slurmctld", "slurmd", "sbatch", "munged"} {
		sshtest.Need(t, program)
	}
	hosts, err := lab.Up(cmp.Or(os.Getenv("LAB"), "test"), len(nodes))
	s := &site{t: t, lab: hosts}
	t.Cleanup(func() {
		if t.Failed() {
			out, _ := s.try("head", "tail -n 30 /mnt/*.log $HUDDLE_DIR/state/slurm/*.log; sinfo -N -o '%N %T %E'; squeue")
			t.Log(out)
		}
		s.must(hosts.Down())
	})
	s.must(err)
	head, err := hosts.Do("dir", "head")
	s.must(err)
	s.shared = filepath.Join(head, "../shared")
	s.must(os.CopyFS(s.shared, os.DirFS("testdata")))
	s.must(os.Mkdir(s.shared+"/bin", 0o755))
	s.must(lab.ScriptTools(s.shared+"/bin", "./cmd/..."))
	for _, host := range append(nodes, "head") {
		s.prepare(host)
	}
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) prepare(host string) {
	mounts, err := os.Readlink("/proc/self/ns/mnt")
	s.must(err)
	s.on(host, "sh /mnt/host.sh "+filepath.Join(s.shared, "../etc")+" '"+mounts+"'")
}

func (s *site) command(host, script string) *exec.Cmd {
	return s.lab.Command("on", host, "env", "-i", "-C", "/mnt", "HOME=/root", "HUDDLE_DIR="+dir, "SLURM_CONF="+conf,
		"PATH=/usr/local/bin:/mnt/bin:/usr/sbin:/usr/bin", "timeout", fmt.Sprint(patience.Seconds()), "sh", "-ec", script)
}

func (s *site) try(host, script string) (string, error) {
	out, err := s.command(host, script).CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

// on runs a script as root, which must succeed, and returns all that it printed.
func (s *site) on(host, script string) string {
	s.t.Helper()
	out, err := s.try(host, script)
	if err != nil {
		s.t.Fatalf("%s\n%v: %s", script, err, out)
	}
	return out
}

func (s *site) says(script string, words ...string) {
	s.t.Helper()
	got := s.on("head", script)
	for _, want := range words {
		if !strings.Contains(got, want) {
			s.t.Fatalf("%s\nlacks %q: %s", script, want, got)
		}
	}
}

// until repeats a script on the head until it prints what is wanted.
func (s *site) until(script, want string) {
	s.t.Helper()
	for began := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		if out, _ := s.try("head", "set +e; "+script); out == want {
			s.t.Logf("%4.1f s: %.70s", time.Since(began).Seconds(), script)
			return
		} else if time.Since(began) > patience {
			s.t.Fatalf("%s\n got: %s\nwant: %s", script, out, want)
		}
	}
}

// background starts a command on the head. /mnt/NAME.log gets its output, and then "exit CODE".
func (s *site) background(name, command string) {
	s.on("head", "setsid -f sh -c 'sh -c \"echo \\$\\$ >/mnt/"+name+".pid; exec "+command+"\"; echo exit $?' </dev/null >/mnt/"+name+".log 2>&1")
}

// edit replaces some text of cluster.yaml.
func (s *site) edit(old, replacement string) {
	s.t.Helper()
	path := filepath.Join(s.shared, "../head/var-tmp/site/cluster.yaml")
	text := sshtest.Read(s.t, path)
	if !strings.Contains(text, old) {
		s.t.Fatalf("cluster.yaml lacks %q", old)
	}
	s.must(os.WriteFile(path, []byte(strings.Replace(text, old, replacement, 1)), 0o644))
}
