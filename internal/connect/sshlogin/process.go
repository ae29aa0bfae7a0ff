package sshlogin

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/connect"
)

var (
	errNoStatus = errors.New("the server ended the command without an exit status")
	errGivenUp  = errors.New("the command was given up")
)

// A process is a command on a session channel. It implements connect.Process.
type process struct {
	login          *login
	session        channel
	stdin          input
	stdout, stderr output

	settle sync.Once
	ended  chan struct{}
	exit   connect.Exit
	err    error

	complete atomic.Bool // the server closed the channel, so all output has arrived
	closing  sync.Once
	unlink   func() bool // from the login's Close
}

func newProcess(l *login, session channel) *process {
	p := &process{login: l, session: session, ended: make(chan struct{})}
	p.stdin.session = session
	p.stdout.open(p, session)
	p.stderr.open(p, session.Stderr())
	p.unlink = context.AfterFunc(l.closed, func() { p.giveUp(l.cause()) })
	go p.serve()
	return p
}

// serve takes the exit from the channel's requests, without waiting for the
// output to end: a daemon may hold that open for good.
func (p *process) serve() {
	for request := range p.session.requests {
		var status struct{ Code uint32 }
		var signal struct {
			Name string
			Rest []byte `ssh:"rest"`
		}
		switch {
		case request.Type == "exit-status" && ssh.Unmarshal(request.Payload, &status) == nil:
			p.end(connect.Exit{Code: int(status.Code)}, nil)
		case request.Type == "exit-signal" && ssh.Unmarshal(request.Payload, &signal) == nil && printable(signal.Name) != "":
			// OpenSSH has names for only the common signals.
			p.end(connect.Exit{Signal: strings.Replace(printable(signal.Name), "SIG@openssh.com", "unknown", 1)}, nil)
		}
		_ = request.Reply(false, nil) // if this fails, so has the connection
	}
	p.complete.Store(p.login.Context().Err() == nil)
	select {
	case <-p.ended:
	default:
		// The channel or the whole connection? Only an answer tells them apart.
		err := p.login.ping()
		if err == nil {
			err = errNoStatus
		}
		p.end(connect.Exit{}, err)
	}
}

func (p *process) end(exit connect.Exit, err error) {
	p.settle.Do(func() {
		p.exit, p.err = exit, err
		close(p.ended)
	})
}

func (p *process) Stdin() io.WriteCloser { return &p.stdin }

func (p *process) Stdout() io.Reader { return &p.stdout }

func (p *process) Stderr() io.Reader { return &p.stderr }

func (p *process) Wait() (connect.Exit, error) {
	<-p.ended
	return p.exit, p.err
}

func (p *process) Close() {
	p.unlink()
	p.giveUp(errGivenUp)
}

func (p *process) giveUp(cause error) {
	p.closing.Do(func() {
		p.end(connect.Exit{}, cause)
		p.stdout.sink.CloseWithError(cause)
		p.stderr.sink.CloseWithError(cause)
		if !p.complete.Load() {
			go p.session.close()
		}
	})
}

// An output passes a stream through a pipe, because a read of the channel cannot
// be interrupted, and sshd keeps the channel open for as long as the command runs.
type output struct {
	pipe  *io.PipeReader
	sink  *io.PipeWriter
	start func()
}

func (o *output) open(p *process, stream io.Reader) {
	o.pipe, o.sink = io.Pipe()
	o.start = sync.OnceFunc(func() {
		go func() {
			from := &brakingReader{stream: stream, brake: &p.login.wire.brake}
			err := connect.Pump(o.sink, from)
			from.release()
			o.sink.CloseWithError(p.outputEnd(err))
		}()
	})
}

// outputEnd keeps output that a lost connection cut short from looking whole.
func (p *process) outputEnd(readErr error) error {
	switch {
	case readErr == nil || p.complete.Load():
		return nil
	case errors.Is(readErr, io.EOF):
		return context.Cause(p.login.Context())
	}
	return p.login.cause()
}

func (o *output) Read(p []byte) (int, error) {
	o.start()
	return o.pipe.Read(p)
}

// An input lets Close be called while a Write is held up, as a pipe does.
type input struct {
	session channel
	mu      sync.Mutex
	closing sync.Once
}

func (in *input) Write(p []byte) (int, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	n, err := in.session.Write(p)
	if err != nil {
		err = io.ErrClosedPipe
	}
	return n, err
}

func (in *input) Close() error {
	finish := func() {
		defer in.mu.Unlock()
		_ = in.session.CloseWrite() // it fails once the command has gone
	}
	in.closing.Do(func() {
		if in.mu.TryLock() {
			finish()
			return
		}
		go func() {
			in.mu.Lock()
			finish()
		}()
	})
	return nil
}
