package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/head/admit"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/fleet"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/keys"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/head/render"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service/configure"
	"github.com/huddle-hpc/huddle/internal/sshtest"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// secluded is set once the tests have a network of their own, in which port 22 is theirs.
const secluded = "HUDDLE_TEST_SECLUDED"

func TestMain(m *testing.M) {
	switch {
	case len(os.Args) == 2 && os.Args[1] == connect.AgentArgument:
		fmt.Fprintln(os.Stderr, confinedAgent())
	case os.Getuid() != 0 || os.Getenv(secluded) != "":
		m.Run()
	default:
		cmd := exec.Command("unshare", append([]string{"--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh"}, os.Args...)...)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), secluded+"=1"), os.Stdout, os.Stderr
		if cmd.Run() != nil {
			os.Exit(1)
		}
	}
}

// confinedAgent takes its home for the node's system, and so cannot touch this machine's.
func confinedAgent() error {
	agent := tree.Agent{Machine: tree.ThisMachine(), Services: map[string]tree.Service{
		configure.Name: configure.Node{Root: "/", Limit: configure.CommandLimit}.Serve,
		"wait":         func(s *link.Stream) error { _, err := s.Recv(); return err },
		"pid":          func(s *link.Stream) error { return s.Send(0, fmt.Append(nil, os.Getpid())) },
	}}
	if err := syscall.Chroot(os.Getenv("HOME")); err != nil {
		return err
	}
	return agent.Serve(context.Background(), os.Stdin, os.Stdout)
}

// A rig is a fleet with one machine, n1, which boots an image.
type rig struct {
	*testing.T
	*fleet.Fleet
	served atomic.Pointer[render.Renderer]
	keys   *keys.Keys
	sshd   *sshtest.Server
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) describe(n1 string, others ...string) {
	sshtest.WriteTo(r, r.Paths.Config, append([]string{"head: {interface: eth1, address: 10.0.0.1/16}", "images: {default: {minimal: true}}",
		"nodes:", `  n1: {mac: "52:54:00:00:00:01", address: 10.0.0.2, ` + n1 + "}"}, others...)...)
	c, err := config.Load(r.Paths.Config)
	r.check(err)
	r.served.Store(render.New(c, r.keys))
}

func (r *rig) boot() {
	n := r.Served().Cluster.Node("n1")
	files, err := r.Served().Files(n, image.Minimal)
	r.check(errors.Join(err, files.Install(r.sshd.Home)))
	r.Board.Update("n1", func(record *board.Record) {
		record.Stage, record.Image, record.Version, record.Settings = board.Starting, n.Image, 1, admit.Settings(n)
	})
}

func (r *rig) run() (stop func()) {
	f := &fleet.Fleet{Paths: r.Paths, Served: r.Served, Images: r.Images, Board: r.Board, Agent: "/proc/self/exe"}
	calls := control.Calls{}
	f.Handle(calls)
	socket, err := control.Listen(r.Paths)
	r.check(err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = calls.Serve(ctx, socket) })
	running.Go(func() { _ = f.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	r.Cleanup(stop)
	r.Fleet = f
	return stop
}

func (r *rig) await(want string) {
	r.Helper()
	sshtest.Eventually(r, want, func() bool {
		record := r.Board.Get("n1")
		return strings.HasPrefix(fmt.Sprintf("%s %v %q %s", record.Stage, record.Reboot, record.Stale, record.Trouble), want)
	})
}

func (r *rig) update(want string) {
	r.Helper()
	got, since := "", time.Now()
	r.Reloaded()
	r.check(fleet.Update(r.Context(), r.Paths, since, []string{"n1"}, func(result fleet.Result) error { got += fmt.Sprint(result); return nil }))
	if got != want {
		r.Fatalf("got %s, want %s", got, want)
	}
}

func (r *rig) agent() (pid int) {
	r.check(r.Call(r.Context(), "n1", "pid", func(s *link.Stream) {
		m, _ := s.Recv()
		pid, _ = strconv.Atoi(string(m.Data))
	}))
	if pid <= 1 {
		r.Fatal("the agent did not tell its pid")
	}
	return pid
}

func newRig(t *testing.T) *rig {
	sshtest.NeedRoot(t)
	sshtest.Run(t, "ip", "address", "replace", "10.0.0.2/32", "dev", "lo")
	home := sshtest.Dir(t)
	r := &rig{T: t, sshd: sshtest.Start(t, "ListenAddress 10.0.0.2:22", "SetEnv HOME="+home+" TMPDIR="+sshtest.Dir(t))}
	p, err := paths.In(t.TempDir()), error(nil)
	r.sshd.Home, r.Fleet = home, &fleet.Fleet{Paths: p, Served: r.served.Load, Images: image.Store{Paths: p}}
	r.keys, err = keys.Open(p)
	r.check(err)
	r.Board, err = board.Open(p)
	r.check(err)
	t.Cleanup(func() { r.check(r.Board.Close()) })
	_, err = r.Images.Add(t.Context(), image.Version{Image: "default", Family: image.Minimal}, func(v *image.Version) error {
		return os.WriteFile(v.Root(), nil, 0o600)
	})
	r.check(errors.Join(err, os.Rename(r.sshd.ClientConfig(t), p.SSHConfig)))
	return r
}

func TestABootedNode(t *testing.T) {
	r := newRig(t)
	const ready, first, second = `ready [] ""`, "files: {/motd: {content: first}}", "files: {/motd: {content: second}}"
	motd := filepath.Join(r.sshd.Home, "motd")
	r.describe(first)
	r.boot()
	r.describe(second) // while it boots
	stop := r.run()
	r.await(ready)
	if got := sshtest.Read(t, motd); got != "second" {
		t.Fatalf("it is ready with %q", got)
	}
	pid := r.agent()

	t.Log("what waits for a reboot")
	r.describe(first + ", kernel_args: [quiet], mounts: {/scratch: {source: tmpfs, type: tmpfs}}")
	r.update("{n1 updated [/etc/huddle/check.yaml /etc/huddle/mounts /motd] [boot settings /etc/huddle/mounts] }")
	r.await(`ready [boot settings /etc/huddle/mounts] ""`)
	r.describe(first)
	r.update("{n1 updated [/etc/huddle/check.yaml /etc/huddle/mounts] [] }")
	r.describe("image: none")
	r.update("{n1 current [] [boot settings] }")

	t.Log("others come and go")
	r.describe(first, `  "m[1-5000]": {address: 10.0.1.1}`)
	r.Reloaded()
	sshtest.Eventually(t, "the hosts", func() bool { return strings.Contains(sshtest.Read(t, r.sshd.Home+"/etc/hosts"), "m5000") })
	r.describe("files: {/motd: {content: x, owner: nobody}}")
	r.Reloaded()
	r.await(`ready [] "/motd: there is no nobody in the node's /etc/passwd"`)
	r.describe(first)
	r.Reloaded()
	r.await(ready)

	t.Log("a request for an address does not make a running node a booting one")
	r.Board.Update("n1", func(record *board.Record) { record.Stage = board.Address })
	r.await(ready)
	if r.agent() != pid {
		t.Fatal("the login was not kept")
	}

	t.Log("it is lost, and boots again")
	sshtest.WriteTo(t, r.sshd.AuthorizedKeys)
	r.check(syscall.Kill(pid, syscall.SIGKILL))
	r.await(`lost [] "" cannot log in: `)
	r.describe(second + ", kernel_args: [quiet]")
	r.update("{n1 away [] [] }")
	r.boot()
	sshtest.WriteTo(t, r.sshd.AuthorizedKeys, r.sshd.UserKey.Public)
	r.await(ready)

	t.Log("serve is restarted")
	stop()
	r.await(`lost [] "" serve was stopped`)
	r.run()
	r.await(ready)
}

func TestTheStreamsOfARemovedNodeEnd(t *testing.T) {
	r := newRig(t)
	r.describe("")
	r.run()
	r.await("ready")
	stream, err := r.Open(t.Context(), "n1", "wait")
	r.check(err)
	sshtest.WriteTo(r, r.Paths.Config, "nodes: {}")
	c, err := config.Load(r.Paths.Config)
	r.check(err)
	r.served.Store(render.New(c, r.keys))
	r.Reloaded()
	sshtest.Eventually(t, "the stream's end", func() bool { return stream.Context().Err() != nil })
}

func TestABootThatGoesWrong(t *testing.T) {
	r := newRig(t)
	r.describe("files: {/key: {content: x, owner: mnuge, secret: true}}")
	r.boot()
	sshtest.WriteTo(t, r.sshd.AuthorizedKeys)
	r.Board.Update("n1", func(record *board.Record) { record.Since = record.Since.Add(-20 * time.Second) })
	r.Board.Follow(func(_ string, _, now board.Record) {
		if now.Stage == board.Ready && now.Stale == "" {
			t.Error("it was shown as fine")
		}
	})
	r.run()
	r.await(`starting [] "" cannot log in: `)
	sshtest.WriteTo(t, r.sshd.AuthorizedKeys, r.sshd.UserKey.Public)
	r.await(`ready [] "/key: there is no mnuge in the node's /etc/passwd"`)
}

func TestADiskIsNeverGivenAnImagesFiles(t *testing.T) {
	r := newRig(t)
	r.describe("")
	r.run()
	r.await(`ready [boot settings] ""`)
	if written, err := os.ReadDir(r.sshd.Home); err != nil || len(written) > 0 {
		t.Fatal(written, err)
	}
}

func TestASessionThatIsSlowToOpen(t *testing.T) {
	t.Parallel() // with the lab's, and with no other rig
	r := newRig(t)
	// Its sshd stands still for longer than a running node may, as it does while PAM waits for logind.
	slow := sshtest.Start(t, "SetEnv HOME="+r.sshd.Home+" TMPDIR="+sshtest.Dir(t), "ForceCommand kill -STOP $PPID; sleep 18; kill -CONT $PPID; exec /bin/sh")
	r.check(os.Rename(slow.ClientConfig(t), r.Paths.SSHConfig))
	r.describe("")
	r.boot()
	r.run()
	r.await(`ready [] ""`)
}
