package demo

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/vishvananda/netlink"
)

// Switch is the sandbox's interface to the guests. It has no address until it is given one.
const Switch = "boot0"

// A Sandbox is a network namespace and a mount namespace, which one thread holds.
type Sandbox struct {
	calls   chan func()
	ports   int
	closers []io.Closer
}

// NewSandbox returns a sandbox, which must be closed.
func NewSandbox() (*Sandbox, error) {
	s := &Sandbox{calls: make(chan func())}
	go s.hold()
	if err := s.Do(enclose); err != nil {
		s.Close()
		return nil, fmt.Errorf("making a private network, which needs root: %w", err)
	}
	return s, nil
}

// hold never unlocks its thread, so the thread ends with it, and the children with the thread.
func (s *Sandbox) hold() {
	runtime.LockOSThread()
	if syscall.Gettid() == syscall.Getpid() { // the main thread never ends, and stands for the process in /proc
		defer runtime.UnlockOSThread()
		done := make(chan struct{})
		go func() { defer close(done); s.hold() }()
		<-done
		return
	}
	for call := range s.calls {
		call()
	}
}

func enclose() error {
	if err := syscall.Unshare(syscall.CLONE_NEWNET | syscall.CLONE_NEWNS); err != nil {
		return err
	}
	// A bridge would otherwise take the lowest MAC of its ports, and change it as they come.
	bridge := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: Switch, HardwareAddr: []byte{2, 0, 0, 0, 0, 1}}}
	return errors.Join(
		syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""),
		netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}),
		netlink.LinkAdd(bridge), netlink.LinkSetUp(bridge))
}

// Do runs a function inside. Goroutines that it starts are outside, but sockets that it makes stay in.
func (s *Sandbox) Do(inside func() error) error {
	result := make(chan error)
	s.calls <- func() { result <- inside() }
	return <-result
}

// Start starts a program inside. It is killed when the sandbox closes.
func (s *Sandbox) Start(cmd *exec.Cmd) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	return s.Do(cmd.Start)
}

// plug adds a port to the switch, and returns the name of its tap.
func (s *Sandbox) plug() (name string, err error) {
	err = s.Do(func() error {
		bridge, err := netlink.LinkByName(Switch)
		if err != nil {
			return err
		}
		s.ports++
		name = fmt.Sprint("port", s.ports)
		tap := &netlink.Tuntap{Mode: netlink.TUNTAP_MODE_TAP,
			LinkAttrs: netlink.LinkAttrs{Name: name, MasterIndex: bridge.Attrs().Index}}
		if err := netlink.LinkAdd(tap); err != nil {
			return err
		}
		return netlink.LinkSetUp(tap)
	})
	return name, err
}

// Close ends all that was started.
func (s *Sandbox) Close() {
	for _, closer := range s.closers {
		closer.Close()
	}
	close(s.calls)
}
