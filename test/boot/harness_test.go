// Package boot boots real QEMU guests from huddle-head serve, two at most. Each test has a
// head of its own, whose /etc, /var and /home are private. The slowest need the tag "slow".
package boot

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/demo"
	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/words"
)

// patience is for any one step. Emulated guests on a busy machine are slow.
const patience = 8 * time.Minute

// scratch holds the programs, and the images that are built once for all tests.
var scratch string

func TestMain(m *testing.M) {
	if os.Geteuid() != 0 && os.Getenv("CI") == "" {
		fmt.Println("skipping the boot tests: they need root")
		return
	}
	var err error
	if scratch, err = os.MkdirTemp("/var/tmp", "huddle-boot-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(scratch)
	if err := os.Chmod(scratch, 0o755); err != nil {
		log.Panic(err)
	} else if err := lab.BuildProgram("./cmd/...", scratch); err != nil {
		log.Panic(err)
	}
	m.Run()
}

type head struct {
	*demo.Head
	t      *testing.T
	folder string
	server *demo.Server
}

// newHead returns a machine on which Huddle uses the system's own paths. Its $OUTSIDE is
// a folder that the test can reach too.
func newHead(t *testing.T) *head {
	folder := filepath.Join(scratch, t.Name())
	inner, err := demo.NewHead(folder, scratch)
	if err != nil {
		t.Fatal(err)
	}
	inner.Env = append(slices.DeleteFunc(inner.Env, func(v string) bool { return strings.HasPrefix(v, "HUDDLE_") }), "OUTSIDE="+folder)
	h := &head{Head: inner, t: t, folder: folder}
	t.Cleanup(func() {
		if h.server != nil {
			h.server.Stop(syscall.SIGTERM)
		}
		h.Close()
		if t.Failed() {
			h.showEnd("serve.log")
		}
	})
	h.sh(`cd "$OUTSIDE"
		for top in etc var/lib var/log root; do
			mkdir -p upper/$top work/$top
			mount -t overlay -o lowerdir=/$top,upperdir=upper/$top,workdir=work/$top overlay /$top
		done
		rm -rf /etc/slurm/slurm.conf /etc/huddle /root/.ssh /root/.config/huddle
		mkdir -p home /var/lib/huddle; mkdir -m 700 state
		mount --bind state /var/lib/huddle
		mount --bind home /home
		mount -t tmpfs tmpfs /run
		ip address add 10.42.0.1/16 dev ` + demo.Switch)
	return h
}

func (h *head) showEnd(file string) {
	text, _ := os.ReadFile(filepath.Join(h.folder, file))
	h.t.Logf("the end of %s:\n%s", file, text[max(0, len(text)-4000):])
}

// patientHuddle is for guests that take longer over a login than the usual limits allow.
const patientHuddle = `huddle() { command huddle "$1" --connect-timeout 2m --lost-after 2m "${@:2}"; }` + "\n"

func (h *head) start(script string) (wait func() (string, error)) {
	ctx, cancel := context.WithTimeout(h.t.Context(), patience)
	cmd := h.Command(ctx, "bash", "-ec", patientHuddle+script)
	var out strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.Dir = &out, &out, "/"
	if err := h.Start(cmd); err != nil {
		h.t.Fatal(err)
	}
	return func() (string, error) {
		defer cancel()
		err := cmd.Wait()
		return strings.TrimSpace(out.String()), err
	}
}

// sh runs a script that must succeed, and returns all that it printed.
func (h *head) sh(script string) string {
	h.t.Helper()
	began := time.Now()
	out, err := h.start(script)()
	if err != nil {
		h.t.Fatalf("%s\n%v: %s", script, err, out)
	}
	h.t.Logf("%5.1f s: %.70q", time.Since(began).Seconds(), script)
	return out
}

func (h *head) prints(script, want string) {
	h.t.Helper()
	if got := h.sh(script); got != want {
		h.t.Errorf("%s\n got: %s\nwant: %s", script, got, want)
	}
}

func (h *head) says(script string, words ...string) {
	h.t.Helper()
	got := h.sh(script)
	for _, want := range words {
		if !strings.Contains(got, want) {
			h.t.Errorf("%s\nlacks %q: %s", script, want, got)
		}
	}
}

// eventually repeats a script until it succeeds.
func (h *head) eventually(script string) {
	h.t.Helper()
	for began := time.Now(); ; time.Sleep(time.Second) {
		out, err := h.start(script)()
		if err == nil {
			h.t.Logf("%5.1f s: %.70q", time.Since(began).Seconds(), script)
			return
		} else if time.Since(began) > patience/2 {
			h.t.Fatalf("%s\n%v: %s", script, err, out)
		}
	}
}

// edit replaces some text of cluster.yaml.
func (h *head) edit(old, replacement string) {
	h.t.Helper()
	text := h.sh("cat /etc/huddle/cluster.yaml") + "\n"
	if !strings.Contains(text, old) {
		h.t.Fatalf("cluster.yaml lacks %q:\n%s", old, text)
	}
	h.configure(strings.Replace(text, old, replacement, 1))
}

func (h *head) configure(text string) {
	h.t.Helper()
	h.sh("mkdir -p /etc/huddle; cat >/etc/huddle/cluster.yaml <<'END'\n" + text + "\nEND")
}

func (h *head) serve() {
	h.t.Helper()
	output, err := os.OpenFile(filepath.Join(h.folder, "serve.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		defer output.Close()
		h.server, err = h.Serve(h.t.Context(), output)
	}
	if err != nil {
		h.t.Fatal(err)
	}
}

// A guest is a machine that is to become a node.
type guest struct {
	*demo.Guest
	node  string
	since time.Time // of its latest start
}

func (h *head) powerOn(node string, m demo.Machine) *guest {
	h.t.Helper()
	m.Console = filepath.Join(h.folder, node+".console")
	g, err := h.PowerOn(m)
	if err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() {
		if g.PullPlug(); h.t.Failed() {
			h.showEnd(node + ".console")
		}
	})
	return &guest{g, node, time.Now()}
}

// reaches waits until a guest's record is as wanted, or it is ready, and returns the record.
func (h *head) reaches(g *guest, wanted func(board.Record) bool) (last board.Record) {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), patience)
	defer cancel()
	if err := h.Await(ctx, g.node, g.Guest, g.since, func(r board.Record) bool {
		h.t.Logf("%5.1f s: %s: %s %s", r.Since.Sub(g.since).Seconds(), g.node, r.Stage, r.Trouble)
		last = r
		return wanted(r)
	}); err != nil {
		h.t.Fatalf("%s: %v", g.node, err)
	}
	return last
}

func (h *head) ready(guests ...*guest) {
	h.t.Helper()
	for _, g := range guests {
		h.reaches(g, func(board.Record) bool { return false })
	}
}

// listed returns what node list says of a node.
func (h *head) listed(node string) (n struct{ Stage, MAC, Trouble string }) {
	h.t.Helper()
	if err := json.Unmarshal([]byte(h.sh("huddle-head node list --json "+node)), &n); err != nil {
		h.t.Fatal(err)
	}
	return n
}

// onNode quotes a script for a node.
func onNode(node, script string) string {
	return "huddle run -n -N -w " + node + " " + words.Quote(script)
}

// keep and reuse pass what one test built to the others, if it ran before them.
func (h *head) keep() { h.sh(`cp -al "$OUTSIDE"/state/{images,packages-cache} ` + scratch) }

func reuse(t *testing.T, folder string, names ...string) {
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(scratch, name)); err != nil {
			continue
		}
		if out, err := exec.Command("sh", "-ec", `mkdir -p -m 700 "$2"; cp -a "$1" "$2"`, "sh", filepath.Join(scratch, name), folder+"/state").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
}
