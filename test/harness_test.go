// Package test runs the built program as a user would, in a lab with a real sshd on
// every node. n1 to n4 stay as they are; a test that alters a node takes its own.
package test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

const labNodes = 110

var (
	cluster *lab.Lab
	taken   atomic.Int32
)

func TestMain(m *testing.M) {
	if os.Geteuid() != 0 && os.Getenv("CI") == "" {
		fmt.Println("skipping the lab tests: they need root")
		return
	}
	var err error
	if cluster, err = lab.Up(cmp.Or(os.Getenv("LAB"), "test"), labNodes); err != nil {
		log.Fatal(err)
	}
	defer func() { must("", cluster.Down()) }()
	must("", lab.Build(onHead("bin/huddle")))
	must(cluster.Do("share-keys"))
	// The default key exchange of ssh processes would take most of the tests' time.
	configs, _ := filepath.Glob(onHead("../../../*/home/lab/.ssh"))
	for _, folder := range configs {
		must("", os.WriteFile(folder+"/config", []byte("KexAlgorithms curve25519-sha256\n"), 0o644))
	}
	m.Run()
}

func must(value string, err error) string {
	if err != nil {
		log.Panic(err)
	}
	return value
}

// onHead turns a path in the user's home on the head into one for this process.
func onHead(path string) string {
	return filepath.Join(must(cluster.Do("dir", "head")), "home/lab", path)
}

// ownNode hands out a node, after running a script there as root.
func ownNode(t *testing.T, script string) string {
	t.Helper()
	node := fmt.Sprint("n", 4+taken.Add(1))
	do(t, "on", node, "sh", "-ec", `
		replace() { cat >"/run/${1##*/}"; chmod --reference="$1" "/run/${1##*/}"; mount --bind "/run/${1##*/}" "$1"; }
		account() { lines=$(sed "/^lab:/$1" /etc/passwd); echo "$lines" | replace /etc/passwd; }
		shell() { account "s|/bin/sh|$1|"; }
		wrapper() { printf '#!/bin/sh\n%s /bin/sh "$@"\n' "$1" >/run/shell; chmod 755 /run/shell; shell /run/shell; }
		sshd() { /usr/sbin/sshd -f "`+onHead("../../../etc/sshd_config")+`" -p 2222 "$@"; }
	`+script)
	return node
}

func do(t *testing.T, args ...string) string {
	t.Helper()
	out, err := cluster.Do(args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// A way is how nodes are reached. Each must behave the same.
type way struct{ name, flags string }

var overSSH = []way{
	{"direct", ""},
	{"command", "--connect 'ssh -p %p %h'"},
	{"gateway", "--route 'n[1-999] via=n4'"},
}

// eachWay runs a test with flags for the nodes n1 to n3.
func eachWay(t *testing.T, test func(t *testing.T, nodes string)) {
	for _, w := range overSSH {
		t.Run(w.name, func(t *testing.T) { test(t, w.flags+" -w 'n[1-3]' ") })
	}
	t.Run("local", func(t *testing.T) { test(t, "--local 3 ") })
}

// A job is a shell line that runs on the head as the user.
type job struct {
	t *testing.T
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func prepare(t *testing.T, line string) *job {
	j := &job{t: t, Cmd: cluster.Command("run", "timeout", "-s", "KILL", "120", "bash", "-c", line)}
	j.Stdout, j.Stderr = &j.stdout, &j.stderr
	return j
}

func start(t *testing.T, line string) *job {
	t.Helper()
	j := prepare(t, line)
	if err := j.Start(); err != nil {
		t.Fatal(err)
	}
	return j
}

// run runs a line that must exit with the code.
func run(t *testing.T, code int, line string) *job {
	t.Helper()
	return start(t, line).ends(code)
}

func (j *job) ends(code int) *job {
	j.t.Helper()
	_ = j.Wait()
	if got := j.ProcessState.ExitCode(); got != code {
		j.t.Fatalf("%s\nexit %d, want %d\nstdout: %.2000s\nstderr: %.2000s", j.Args[len(j.Args)-1], got, code, &j.stdout, &j.stderr)
	}
	return j
}

func (j *job) prints(stdout, stderr string) {
	j.t.Helper()
	if j.stdout.String() != stdout || j.stderr.String() != stderr {
		j.t.Errorf("%s\nstdout: %.2000q\n  want: %.2000q\nstderr: %.2000q\n  want: %.2000q", j.Args[len(j.Args)-1], &j.stdout, stdout, &j.stderr, stderr)
	}
}

func (j *job) complains(words string) {
	j.t.Helper()
	if !strings.Contains(j.stderr.String(), words) {
		j.t.Errorf("stderr lacks %q: %s", words, &j.stderr)
	}
}

type record struct {
	Node, State, Signal, Stdout, Stderr, Error string
	Exit                                       *int
	Binary                                     []byte `json:"stdout_base64"`
	Via                                        []string
}

// states checks the output of --json: that there are these nodes, in these states.
func (j *job) states(want map[string]string) map[string]record {
	j.t.Helper()
	records := map[string]record{}
	for line := range strings.Lines(j.stdout.String()) {
		var r record
		if err := json.Unmarshal([]byte(line), &r); err != nil || r.State != want[r.Node] || records[r.Node].Node != "" {
			j.t.Errorf("want %q: %.500s %v", want[r.Node], line, err)
		}
		records[r.Node] = r
	}
	if len(records) != len(want) {
		j.t.Errorf("%d nodes reported, want %d", len(records), len(want))
	}
	return records
}

func all(state string) map[string]string {
	return map[string]string{"n1": state, "n2": state, "n3": state}
}

func gathered(nodes string, count int, output string) string {
	return fmt.Sprintf("---------------\n%s (%d)\n---------------\n%s", nodes, count, output)
}

// A sleeper is a long sleep that no other test runs.
type sleeper string

var sleepers atomic.Int32

func newSleeper() sleeper {
	return sleeper(fmt.Sprintf("sleep 9%d.%d", os.Getpid(), 100+sleepers.Add(1)))
}

// count looks at all nodes at once, from outside their namespaces.
func (s sleeper) count() int {
	pids, _ := exec.Command("pgrep", "-xf", string(s)).Output()
	return bytes.Count(pids, []byte{'\n'})
}

func (s sleeper) await(t *testing.T, count int) {
	t.Helper()
	sshtest.Eventually(t, fmt.Sprint(count, " sleeps to be running"), func() bool { return s.count() == count })
}

// guarded is a command that starts the sleep once its guard is surely up.
func (s sleeper) guarded() string { return "sleep 1; " + string(s) }

// signalRoot signals the huddle that was started with "echo $$ >pid; exec huddle".
func signalRoot(t *testing.T, signal string) {
	t.Helper()
	do(t, "run", "sh", "-c", "kill -"+signal+" $(cat pid)")
}
