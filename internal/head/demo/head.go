package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

const (
	lookEvery = 100 * time.Millisecond
	// stopPatience is how long serve may take to stop before it is killed.
	stopPatience = 10 * time.Second
	sshDropIns   = "/etc/ssh/ssh_config.d"
)

// A Head is a sandbox in which huddle, huddle-head and ssh work with no options on the
// cluster that is kept in one folder.
type Head struct {
	*Sandbox
	Paths paths.Paths
	// Env is that of its commands.
	Env []string

	programs string
}

// NewHead takes the cluster's folder and that of Huddle's programs. The head must be closed.
func NewHead(folder, programs string) (*Head, error) {
	sandbox, err := NewSandbox()
	if err != nil {
		return nil, err
	}
	h := &Head{Sandbox: sandbox, Paths: paths.In(folder), programs: programs}
	folder = filepath.Dir(h.Paths.Config)
	scratch := filepath.Join(folder, "tmp") // so that a standing tree is not the one outside
	proxy, err := sandbox.Proxy()
	if err = errors.Join(err, os.MkdirAll(scratch, 0o755), sandbox.Do(h.replaceSSHDropIns)); err != nil {
		sandbox.Close()
		return nil, err
	}
	h.Env = append(os.Environ(), paths.DirVariable+"="+folder, "HUDDLE_GROUPS="+h.Paths.Groups,
		"TMPDIR="+scratch, "PATH="+programs+":"+os.Getenv("PATH"), "http_proxy="+proxy)
	return h, nil
}

func (h *Head) replaceSSHDropIns() error {
	if err := syscall.Mount("tmpfs", sshDropIns, "tmpfs", 0, "mode=755"); err != nil {
		return fmt.Errorf("covering %s, which openssh-client makes: %w", sshDropIns, err)
	}
	return os.Symlink(h.Paths.SSHConfig, filepath.Join(sshDropIns, "huddle.conf"))
}

// Command prepares a program for Start. A name without a slash is looked for among Huddle's first.
func (h *Head) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	if own, err := exec.LookPath(filepath.Join(h.programs, name)); err == nil && filepath.Base(name) == name {
		name = own
	}
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = h.Env
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, stopPatience
	return cmd
}

// Run starts a command inside and waits for it.
func (h *Head) Run(cmd *exec.Cmd) error {
	if err := h.Start(cmd); err != nil {
		return err
	}
	return cmd.Wait()
}

// A Server is a running serve.
type Server struct {
	cmd   *exec.Cmd
	ended chan struct{}
}

// Serve starts huddle-head serve, and returns once that answers.
func (h *Head) Serve(ctx context.Context, log io.Writer) (*Server, error) {
	s := &Server{h.Command(context.WithoutCancel(ctx), "huddle-head", "serve"), make(chan struct{})}
	s.cmd.Stdout, s.cmd.Stderr = log, log
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of the way of Ctrl-C
	if err := h.Start(s.cmd); err != nil {
		return nil, err
	}
	go func() {
		defer close(s.ended)
		_ = s.cmd.Wait() // its log says why
	}()
	for control.Call[struct{}](ctx, h.Paths, control.Reload, nil, nil) != nil {
		select {
		case <-s.ended:
			return nil, errors.New("serve did not start")
		case <-ctx.Done():
			s.Stop(syscall.SIGTERM)
			return nil, context.Cause(ctx)
		case <-time.After(lookEvery):
		}
	}
	return s, nil
}

// Stop sends serve a signal, and waits for it to end.
func (s *Server) Stop(signal os.Signal) {
	_ = s.cmd.Process.Signal(signal) // it may have ended already
	kill := time.AfterFunc(stopPatience, func() { _ = s.cmd.Process.Kill() })
	defer kill.Stop()
	<-s.ended
}

// Await follows a guest's boot until its node is ready, or seen says that it is done.
// seen is called with each new record. Records from before since are of an earlier boot.
func (h *Head) Await(ctx context.Context, node string, guest *Guest, since time.Time, seen func(board.Record) (done bool)) error {
	var last board.Record
	for {
		records, err := board.Read(h.Paths)
		if err != nil {
			return err
		}
		if r := records[node]; r.Since.After(since) && (r.Stage != last.Stage || r.Trouble != last.Trouble) {
			if last = r; seen(r) || r.Stage == board.Ready {
				return nil
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-guest.Off:
			return cmp.Or(guest.Err, fmt.Errorf("%s has switched itself off", node))
		case <-time.After(lookEvery):
		}
	}
}
