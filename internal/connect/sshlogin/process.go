package sshlogin

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/words"
)

var (
	errNoStatus = errors.New("the server ended the command without an exit status")
	errGivenUp  = errors.New("the command was given up")
)

// frugalPiece fits in 2 KiB with ssh's headers.
const frugalPiece = 1950

// A process is a command on a session channel. It implements connect.Process.
type process struct {
	login          *login
	session        channel
	stdin          input
	stdout, stderr io.Reader
	interrupt      func(cause error) // makes reads of those return

	settle sync.Once
	ended  chan struct{}
	exit   connect.Exit
	err    error

	complete atomic.Bool // the server closed the channel, so all output has arrived
	closing  sync.Once
	unlink   func() bool // from the login's Close
}

func newPipedProcess(l *login, session channel) *process {
	p := &process{login: l, session: session}
	stdout, stderr := newOutput(p, session), newOutput(p, session.Stderr())
	p.stdout, p.stderr, p.interrupt = stdout, stderr, func(cause error) {
		stdout.sink.CloseWithError(cause)
		stderr.sink.CloseWithError(cause)
		if !p.complete.Load() {
			go session.close()
		}
	}
	p.begin()
	go p.serve()
	return p
}

// newSoleProcess needs no pipes, since it may end the connection to interrupt a read.
func newSoleProcess(l *login, session channel) *process {
	p := &process{login: l, session: session, interrupt: l.wire.fail}
	p.stdout, p.stderr = bareOutput{p, session}, bareOutput{p, session.Stderr()}
	p.begin()
	select {
	case l.dedicated <- p:
	case <-l.Context().Done():
		go p.serve()
	}
	return p
}

func (p *process) begin() {
	p.stdin.session, p.stdin.piece, p.ended = p.session, math.MaxInt, make(chan struct{})
	if p.login.frugal {
		p.stdin.piece = frugalPiece
	}
	p.unlink = context.AfterFunc(p.login.closed, func() { p.giveUp(p.login.cause()) })
}

// serve takes the exit from the channel's requests, without waiting for the
// output to end: a daemon may hold that open for good.
func (p *process) serve() {
	for request := range p.session.requests {
		p.take(request)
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

func (p *process) take(request *ssh.Request) {
	var status struct{ Code uint32 }
	var signal struct {
		Name string
		Rest []byte `ssh:"rest"`
	}
	switch {
	case request.Type == "exit-status" && ssh.Unmarshal(request.Payload, &status) == nil:
		p.end(connect.Exit{Code: int(status.Code)}, nil)
	case request.Type == "exit-signal" && ssh.Unmarshal(request.Payload, &signal) == nil && words.Line(signal.Name) != "":
		// OpenSSH has names for only the common signals.
		p.end(connect.Exit{Signal: strings.Replace(words.Line(signal.Name), "SIG@openssh.com", "unknown", 1)}, nil)
	}
	_ = request.Reply(false, nil) // if this fails, so has the connection
}

func (p *process) end(exit connect.Exit, err error) {
	p.settle.Do(func() {
		p.exit, p.err = exit, err
		close(p.ended)
	})
}

func (p *process) Stdin() io.WriteCloser { return &p.stdin }

func (p *process) Stdout() io.Reader { return p.stdout }

func (p *process) Stderr() io.Reader { return p.stderr }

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
		p.interrupt(cause)
	})
}

// An output passes a stream through a pipe, because a read of the channel cannot
// be interrupted, and sshd keeps the channel open for as long as the command runs.
type output struct {
	pipe  *io.PipeReader
	sink  *io.PipeWriter
	start func()
}

func newOutput(p *process, stream io.Reader) *output {
	o := new(output)
	o.pipe, o.sink = io.Pipe()
	o.start = sync.OnceFunc(func() {
		go func() {
			from := &brakingReader{stream: stream, brake: &p.login.wire.brake}
			err := connect.Pump(o.sink, from)
			from.release()
			o.sink.CloseWithError(p.outputEnd(err))
		}()
	})
	return o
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

// A bareOutput is read with no goroutine and no buffer between.
type bareOutput struct {
	process *process
	stream  io.Reader
}

func (o bareOutput) Read(p []byte) (int, error) {
	n, err := o.stream.Read(p)
	if err != nil {
		err = cmp.Or(o.process.outputEnd(err), io.EOF)
	}
	return n, err
}

// An input lets Close be called while a Write is held up, as a pipe does.
type input struct {
	session channel
	piece   int
	mu      sync.Mutex
	closing sync.Once
}

func (in *input) Write(p []byte) (int, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	done := 0
	for piece := range slices.Chunk(p, in.piece) {
		n, err := in.session.Write(piece)
		if done += n; err != nil {
			return done, io.ErrClosedPipe
		}
	}
	return done, nil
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
