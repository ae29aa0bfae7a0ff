package admit

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/keys"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/head/render"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

const roleVariable = "ADMIT_TEST_ROLE"

// The tests run in a network of their own, in which all of 10.9.0.0/17 is this process.
func TestMain(m *testing.M) {
	switch role := os.Getenv(roleVariable); {
	case role == "head":
		must(exec.Command("sh", "-ec", "ip link set lo up; ip address add 10.9.0.1/17 dev lo").Output())
		m.Run()
	case role != "":
		actOnNode(role)
	case os.Getuid() != 0 && os.Getenv("CI") == "":
		fmt.Println("skipped: privileged ports need root")
	default:
		cmd := exec.Command(os.Args[0], os.Args[1:]...)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), roleVariable+"=head"), os.Stdout, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
		if err := cmd.Run(); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

const clusterFile = `
version: 1
name: lab
domain: lab.test
head: {interface: lo, address: 10.9.0.1}
networks:
  boot: {range: 10.9.0.0/16, mtu: 9000}
  ib: {range: 10.10.0.0/16}
images:
  default: {debian: bookworm}
  other: {debian: bookworm}
defaults:
  image: default
  files:
    /etc/secret: {template: secret.tmpl, mode: "0600"}
nodes:
  n[1-1000]: {address: 10.9.1.1}
  n1:
    mac: "02:00:00:00:00:01"
    interfaces: {ib0: {address: 10.10.0.1}}
    files:
      /etc/large: {source: large}
  small: {address: 10.9.0.2, root: shared}
  far: {address: 10.9.200.2}
  disk: {address: 10.9.0.3, image: none}
`

// A head is a server with real files, which a test can stop, restart and slow down.
type head struct {
	*Server
	t      *testing.T
	paths  paths.Paths
	served atomic.Pointer[render.Renderer]
	stop   func()
	// allowance is how many more bytes of images it sends, and sent how many it has.
	allowance, sent atomic.Int64

	mu   sync.Mutex
	said []string
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{seed}).Read(data))
	return data
}

func newHead(t *testing.T, content []byte) *head {
	dir := t.TempDir()
	h := &head{t: t, paths: paths.In(dir)}
	check(os.WriteFile(dir+"/secret.tmpl", []byte("secret of {{.Node}}"), 0o600))
	check(os.WriteFile(dir+"/large", noise(9, 700<<10), 0o600))
	h.allowance.Store(1 << 62)
	h.configure(clusterFile)
	h.start()
	t.Cleanup(func() { h.stop() })
	h.build("default", content)
	return h
}

func (h *head) configure(text string) {
	check(os.WriteFile(h.paths.Config, []byte(text), 0o600))
	h.served.Store(render.New(must(config.Load(h.paths.Config)), must(keys.Open(h.paths))))
}

func (h *head) start() { h.startWithQuiet(10 * time.Millisecond) }

func (h *head) startWithQuiet(quiet time.Duration) {
	s := &Server{
		Served: h.served.Load, Images: image.Store{Paths: h.paths},
		Keys: must(keys.Open(h.paths)), Board: must(board.Open(h.paths)), quiet: quiet,
	}
	ctx, cancel := context.WithCancel(context.Background())
	listener, ended := must(net.Listen("tcp", fmt.Sprint("10.9.0.1:", boot.AdmitPort))), make(chan error, 1)
	go func() { ended <- s.Serve(ctx, metered{listener, h}) }()
	h.Server, h.stop = s, sync.OnceFunc(func() {
		cancel()
		check(<-ended)
		check(s.Board.Close())
	})
}

func (h *head) restart() {
	h.stop()
	h.start()
}

func (h *head) build(name string, content []byte) {
	must(h.Images.Add(h.t.Context(), image.Version{Image: name, Family: image.Debian}, func(v *image.Version) error {
		check(os.WriteFile(v.Root(), content, 0o600))
		root, manifest := must(os.Open(v.Root())), must(os.Create(v.Manifest()))
		defer root.Close()
		defer manifest.Close()
		return boot.WriteManifest(manifest, root)
	}))
}

func (h *head) current() *image.Version { return must(h.Images.Current("default")) }

// line is as the node would read it.
func (h *head) line(node string) boot.Line {
	return must(boot.ParseLine("quiet " + h.Line(h.Served().Cluster.Node(node), h.current()).String() + "\n"))
}

func (h *head) say(text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.t.Log(text)
	h.said = append(h.said, text)
}

func (h *head) awaitSaid(part string) {
	h.t.Helper()
	sshtest.Eventually(h.t, "a console to show "+part, func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		return slices.ContainsFunc(h.said, func(text string) bool { return strings.Contains(text, part) })
	})
}

func (h *head) join(node string) *boot.Session {
	return must(boot.Join(h.t.Context(), h.line(node), h.say))
}

// A download is a Fetch under way.
type download struct {
	file   *os.File
	cancel func()
	wait   func() error
}

func background(run func() error) (wait func() error) {
	ended := make(chan error, 1)
	go func() { ended <- run() }()
	return sync.OnceValue(func() error { return <-ended })
}

func (h *head) fetch(s *boot.Session) download {
	file := must(os.Create(filepath.Join(h.t.TempDir(), "image")))
	ctx, cancel := context.WithCancel(h.t.Context())
	d := download{file, cancel, background(func() error { return s.Fetch(ctx, file) })}
	h.t.Cleanup(func() {
		_ = d.wait()
		file.Close()
	})
	return d
}

func (h *head) awaitSize(d download, size int) {
	h.t.Helper()
	sshtest.Eventually(h.t, "a part of the image", func() bool { return must(d.file.Stat()).Size() >= int64(size) })
}

func (h *head) expectImage(d download, content []byte) {
	h.t.Helper()
	if err := d.wait(); err != nil || !bytes.Equal(must(io.ReadAll(d.file)), content) {
		h.t.Fatalf("the image did not arrive whole: %v", err)
	}
}

func expectError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got %v instead of an error about %q", err, part)
	}
}

func secretOf(s *boot.Session) string {
	for _, f := range s.Plan.Files {
		if f.Path == "/etc/secret" {
			return string(f.Data)
		}
	}
	return ""
}

// runSSH stands for a node's running system.
func runSSH(address netip.Addr) net.Listener {
	return must(net.Listen("tcp", netip.AddrPortFrom(address, sshPort).String()))
}

type metered struct {
	net.Listener
	head *head
}

func (l metered) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &meteredConn{Conn: conn, head: l.head}, err
}

type meteredConn struct {
	net.Conn
	head             *head
	forSwarm, closed atomic.Bool
}

func (c *meteredConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if bytes.Contains(p[:n], []byte(`"Swarm":true`)) {
		c.forSwarm.Store(true)
	}
	return n, err
}

func (c *meteredConn) Write(p []byte) (int, error) {
	for c.forSwarm.Load() && c.head.allowance.Load() <= 0 && !c.closed.Load() {
		time.Sleep(time.Millisecond)
	}
	if c.forSwarm.Load() {
		c.head.allowance.Add(-int64(len(p)))
	}
	c.head.sent.Add(int64(len(p)))
	return c.Conn.Write(p)
}

func (c *meteredConn) Close() error {
	c.closed.Store(true)
	return c.Conn.Close()
}
