// Package rack is for tests and benchmarks: the real huddle-head serve in one private
// network, and any number of simulated machines in another, with a cable between. It needs
// root. The machines never send anything twice, so a lost packet is a failure.
package rack

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/head/demo"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// patience is how long anything may take before it counts as never.
const patience = time.Minute

var (
	// Head is the head's address, on the interface demo.Switch.
	Head = netip.MustParsePrefix("10.9.0.1/16")
	// Nodes are the addresses that machines can use.
	Nodes = netip.MustParsePrefix("10.9.16.0/20")
)

// A Rack must be closed.
type Rack struct {
	Paths paths.Paths
	// Head and Machines are the two networks.
	Head, Machines *demo.Sandbox

	program string
	cable   *os.File
	replies sync.Map // a channel for each exchange that waits
}

// New returns a rack whose head runs this huddle-head, with --dir.
func New(program, dir string) (_ *Rack, err error) {
	r := &Rack{Paths: paths.In(dir), program: program}
	defer func() {
		if err != nil {
			r.Close()
		}
	}()
	if r.Head, err = demo.NewSandbox(); err != nil {
		return nil, err
	}
	if r.Machines, err = demo.NewSandbox(); err != nil {
		return nil, err
	}
	if err := r.connect(); err != nil {
		return nil, fmt.Errorf("laying the cable: %w", err)
	}
	go r.sortReplies()
	return r, nil
}

const cableName = "cable"

func (r *Rack) connect() error {
	var thread int
	_ = r.Machines.Do(func() error { thread = unix.Gettid(); return nil })
	if err := r.Head.Do(func() error {
		bridge, err := netlink.LinkByName(demo.Switch)
		if err != nil {
			return err
		}
		port := netlink.NewVeth(netlink.NewLinkAttrs())
		port.Name, port.MasterIndex, port.PeerName, port.PeerNamespace = "port", bridge.Attrs().Index, cableName, netlink.NsPid(thread)
		return errors.Join(netlink.LinkAdd(port), netlink.LinkSetUp(port))
	}); err != nil {
		return err
	}
	return r.Machines.Do(func() error {
		cable, err := netlink.LinkByName(cableName)
		if err != nil {
			return err
		}
		own := netip.PrefixFrom(Nodes.Addr().Prev(), Head.Bits())
		return errors.Join(netlink.LinkSetUp(cable), netlink.AddrAdd(cable, &netlink.Addr{IPNet: network(own)}),
			netlink.RouteAdd(&netlink.Route{Dst: network(Nodes), LinkIndex: 1, Type: unix.RTN_LOCAL, Table: unix.RT_TABLE_LOCAL, Scope: netlink.SCOPE_HOST}),
			r.openCable(cable.Attrs().Index))
	})
}

func network(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), 32)}
}

// Close ends all that runs in the rack.
func (r *Rack) Close() {
	r.cable.Close()
	for _, sandbox := range []*demo.Sandbox{r.Head, r.Machines} {
		if sandbox != nil {
			sandbox.Close()
		}
	}
}

// Describe writes a cluster.yaml with nodes n1 and up, of which the first have the MACs of
// Machine 1 and up. head holds more of the head's keys, each after a comma.
func (r *Rack) Describe(nodes, known int, head string) error {
	text := fmt.Sprintf(`name: rack
domain: rack.test
head: {name: head, interface: %s, address: %s, homes: none, resolvers: ["127.0.0.1:5353"]%s}
images:
  default: {debian: bookworm, arch: amd64}
defaults: {image: default}
nodes:
  n[1-%d]: {address: %s}
`, demo.Switch, Head, head, nodes, Address(1))
	for i := 1; i <= known; i++ {
		text += fmt.Sprintf("  n%d: {mac: %q}\n", i, r.Machine(i).MAC)
	}
	return os.WriteFile(r.Paths.Config, []byte(text), 0o600)
}

// Address returns that of a node that Describe wrote.
func Address(node int) netip.Addr {
	a := Nodes.Addr().As4()
	return netip.AddrFrom4([4]byte{a[0], a[1], a[2] + byte(node>>8), byte(node)})
}

// AddImage stores a version of the image in which each file holds its own name and the note.
func (r *Rack) AddImage(note string) error {
	_, err := image.Store{Paths: r.Paths}.Add(context.Background(), image.Version{Image: "default", Arch: "amd64", Family: image.Debian},
		func(v *image.Version) (err error) {
			for _, path := range []string{v.Root(), v.Kernel(), v.Drivers()} {
				err = errors.Join(err, os.WriteFile(path, []byte(filepath.Base(path)+" "+note), 0o600))
			}
			return err
		})
	return err
}

// A Process is a run of huddle-head.
type Process struct {
	*os.Process

	ended  chan struct{}
	code   int
	mu     sync.Mutex
	output bytes.Buffer
}

// Start runs huddle-head on the head.
func (r *Rack) Start(args ...string) (*Process, error) {
	cmd := exec.Command(r.program, append([]string{"--dir", filepath.Dir(r.Paths.Config)}, args...)...)
	p := &Process{ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = p, p
	if err := r.Head.Start(cmd); err != nil {
		return nil, err
	}
	p.Process = cmd.Process
	go func() {
		defer close(p.ended)
		_ = cmd.Wait() // the code says it
		p.code = cmd.ProcessState.ExitCode()
	}()
	return p, nil
}

func (p *Process) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(text)
}

// Output returns what it has printed so far, on stdout and stderr.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// Await returns once it has printed a text.
func (p *Process) Await(text string) error {
	for end, over := time.After(patience), false; !strings.Contains(p.Output(), text); {
		if over {
			return fmt.Errorf("huddle-head did not say %q, but:\n%s", text, p.Output())
		}
		select {
		case <-p.ended:
			over = true
		case <-end:
			over = true
		case <-time.After(2 * time.Millisecond):
		}
	}
	return nil
}

// Exit waits for its exit code, which is -1 if it had to be killed.
func (p *Process) Exit() int {
	defer time.AfterFunc(patience, func() { _ = p.Kill() }).Stop()
	<-p.ended
	return p.code
}
