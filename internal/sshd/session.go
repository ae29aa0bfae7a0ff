package sshd

import (
	"io"
	"os"
	"os/exec"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/tty"
)

// A session runs one command. The messages are those of RFC 4254, section 6.
type session struct {
	channel ssh.Channel
	account
	env []string

	size     *unix.Winsize // if a terminal was asked for
	terminal *os.File
	ours     []*os.File // our ends of the command's files
	cmd      *exec.Cmd
	ended    atomic.Bool
}

func (s *session) serve(requests <-chan *ssh.Request) {
	for request := range requests {
		idle := s.cmd == nil
		granted := s.grant(request.Type, request.Payload)
		_ = request.Reply(granted, nil) // if this fails, the requests end
		if idle && s.cmd != nil {       // only now, so that no output overtakes the reply
			go s.attend()
		}
	}
	closeAll(s.ours)
	s.channel.Close()
}

func (s *session) grant(kind string, payload []byte) bool {
	var word struct{ Text string }
	var variable struct{ Name, Value string }
	var window struct{ Columns, Rows, Width, Height uint32 }
	var terminal struct {
		Term                         string
		Columns, Rows, Width, Height uint32
		Modes                        string
	}
	is := func(wanted string, message any) bool { return kind == wanted && ssh.Unmarshal(payload, message) == nil }
	switch idle := s.cmd == nil; {
	case idle && is("env", &variable):
		s.env = append(s.env, variable.Name+"="+variable.Value)
	case idle && is("pty-req", &terminal):
		s.env = append(s.env, "TERM="+terminal.Term)
		s.size = &unix.Winsize{Col: uint16(terminal.Columns), Row: uint16(terminal.Rows)}
	case idle && kind == "shell":
		return s.start("-"+path.Base(s.shell)) == nil
	case idle && is("exec", &word):
		return s.start(path.Base(s.shell), "-c", word.Text) == nil
	case s.size != nil && is("window-change", &window):
		if s.size.Col, s.size.Row = uint16(window.Columns), uint16(window.Rows); !idle {
			tty.Resize(s.terminal, s.size.Row, s.size.Col)
		}
	case !idle && !s.ended.Load() && is("signal", &word):
		signal := unix.SignalNum("SIG" + word.Text)
		return signal != 0 && unix.Kill(-s.cmd.Process.Pid, signal) == nil
	default:
		return false
	}
	return true
}

func (s *session) start(args ...string) error {
	theirs, err := s.openFiles()
	defer closeAll(theirs)
	if err == nil {
		cmd := &exec.Cmd{Path: s.shell, Args: args, Env: s.env, Dir: "/", Stdin: theirs[0], Stdout: theirs[1], Stderr: theirs[2],
			SysProcAttr: &syscall.SysProcAttr{Setsid: true, Setctty: s.size != nil, Credential: s.credential}}
		if s.credential != nil {
			for _, file := range theirs {
				_ = file.Chown(int(s.credential.Uid), -1) // or else only opening /dev/stdout fails
			}
		}
		if _, err := os.Stat(s.home); err == nil {
			cmd.Dir = s.home
		}
		if err = cmd.Start(); err == nil {
			s.cmd = cmd
			return nil
		}
	}
	_, _ = io.WriteString(s.channel.Stderr(), err.Error()+"\n") // the refusal follows anyway
	s.channel.Close()
	return err
}

// openFiles returns the command's stdin, stdout and stderr.
func (s *session) openFiles() (theirs []*os.File, _ error) {
	if s.size != nil {
		master, slave, err := tty.Open()
		if err != nil {
			return nil, err
		}
		s.terminal, s.ours = master, []*os.File{master}
		tty.Resize(master, s.size.Row, s.size.Col)
		return []*os.File{slave, slave, slave}, nil
	}
	for i := range 3 {
		ours, other, err := os.Pipe()
		if err != nil {
			return theirs, err
		}
		if i == 0 {
			ours, other = other, ours
		}
		s.ours, theirs = append(s.ours, ours), append(theirs, other)
	}
	return theirs, nil
}

// attend carries the command's input and output, and reports its end.
func (s *session) attend() {
	var outputs sync.WaitGroup
	carry := func(to io.Writer, from io.Reader) { _, _ = io.Copy(to, from) } // either end may leave
	go func() {
		if carry(s.ours[0], s.channel); s.terminal == nil {
			s.ours[0].Close()
		}
	}()
	if s.terminal != nil {
		outputs.Go(func() { tty.Show(s.channel, s.terminal) })
	} else {
		outputs.Go(func() { carry(s.channel, s.ours[1]) })
		outputs.Go(func() { carry(s.channel.Stderr(), s.ours[2]) })
	}
	_ = s.cmd.Wait() // the state says how it ended
	s.ended.Store(true)
	if s.terminal != nil {
		_ = s.terminal.SetReadDeadline(time.Now()) // it may be closed already
	}
	s.report(s.cmd.ProcessState.Sys().(syscall.WaitStatus))
	outputs.Wait()
	_ = s.channel.CloseWrite() // the client may have gone
	s.channel.Close()
}

func (s *session) report(status syscall.WaitStatus) {
	kind, message := "exit-status", any(struct{ Code uint32 }{uint32(status.ExitStatus())})
	if status.Signaled() {
		kind, message = "exit-signal", struct {
			Name              string
			Core              bool
			Message, Language string
		}{Name: strings.TrimPrefix(unix.SignalName(status.Signal()), "SIG"), Core: status.CoreDump()}
	}
	_, _ = s.channel.SendRequest(kind, false, ssh.Marshal(message)) // the client may have gone
}

func closeAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}
