package exec

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/tree"
)

//go:embed guard.sh
var guardScript string

const (
	// The script comes on stdin. A stalled reader can hold it up, so a guard that
	// starts after the command covers for it until its first line, which is empty.
	guardShell = "/bin/sh"
	lateGuard  = `/bin/sh -c 'read line && exec /bin/sh; kill -s TERM -- -%d; sleep 1; kill -s KILL -- -%[1]d'`

	// guardDelay spares short commands the cost of a guard.
	guardDelay = 100 * time.Millisecond
	// slowShell is the start-up time from which a command waits for its guard, since the
	// guard's shell would be as slow and leave it unwatched for that long.
	slowShell = 250 * time.Millisecond
)

// The two verdicts on a command.
var errTripped, errDismissed = errors.New("tripped"), errors.New("dismissed")

// A guard is a second shell on the node, which ends the command when the root
// says so or falls silent. sshd does neither, and refuses signals on root logins.
type guard struct {
	ctx     context.Context // its end closes the guard, which then ends the command
	contact tree.Contact
	flow    *Flow

	// The pid of the command's shell is taken from one of these, by how soon it comes.
	quick, slow chan int
	armed       chan struct{} // also closes if it never will be

	undecided context.Context // ends with a verdict, or with ctx
	decide    context.CancelCauseFunc

	done    chan struct{} // closed once the rest is set
	stopped bool
	err     error
}

// newGuard is called as the command's shell starts. It opens the guard's channel at once,
// since later the server's answer might be stuck behind the command's output.
func newGuard(ctx context.Context, contact tree.Contact, flow *Flow) *guard {
	g := &guard{
		ctx: ctx, contact: contact, flow: flow,
		quick: make(chan int), slow: make(chan int), armed: make(chan struct{}), done: make(chan struct{}),
	}
	g.undecided, g.decide = context.WithCancelCause(ctx)
	reserved, _ := contact.Direct.Reserve(ctx) // without it, launch logs in again
	go func() {
		defer close(g.done)
		g.stopped, g.err = g.keep(reserved)
	}()
	return g
}

// watch names the command's shell, and returns when the command may be let go.
func (g *guard) watch(pid int) {
	select {
	case g.quick <- pid:
	case g.slow <- pid:
		<-g.armed
	case <-g.ctx.Done():
	}
}

// trip ends the command, unless it has ended already.
func (g *guard) trip() { g.decide(errTripped) }

// dismiss is called once the command has exited, and tells whether it was made to.
func (g *guard) dismiss() (stopped bool, err error) {
	g.decide(errDismissed)
	<-g.done
	return g.stopped, g.err
}

func (g *guard) dismissed() bool { return errors.Is(context.Cause(g.undecided), errDismissed) }

func (g *guard) undecidedFor(pause time.Duration) bool {
	select {
	case <-g.undecided.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// keep is the guard's whole life.
func (g *guard) keep(reserved func(line string) connect.Process) (stopped bool, err error) {
	pid, line := 0, guardShell
	select {
	case pid = <-g.quick:
		if g.undecidedFor(guardDelay); g.dismissed() {
			return false, nil
		}
		line = fmt.Sprintf(lateGuard, pid)
	case <-time.After(slowShell):
	case <-g.ctx.Done():
		return false, context.Cause(g.ctx)
	}
	login, shell, err := g.launch(reserved, line)
	if pid == 0 {
		select {
		case pid = <-g.slow:
		case <-g.ctx.Done():
			return false, context.Cause(g.ctx)
		}
	}
	if err == nil {
		return g.converse(login, shell, pid)
	}
	close(g.armed)
	if <-g.undecided.Done(); g.dismissed() { // it was not needed after all
		return false, nil
	}
	return false, err
}

func (g *guard) launch(start func(line string) connect.Process, line string) (login connect.Direct, shell connect.Process, err error) {
	if login = g.contact.Direct; start == nil { // the server allows one session a connection
		if login, err = g.contact.Relogin(g.ctx); err != nil {
			return nil, nil, err
		}
		context.AfterFunc(g.ctx, login.Close)
		if start, err = login.Reserve(g.ctx); err != nil {
			return nil, nil, err
		}
	}
	shell = start(line)
	context.AfterFunc(g.ctx, shell.Close)
	return login, shell, nil
}

// converse sends the script, then heartbeats, and at last the verdict.
func (g *guard) converse(login connect.Direct, shell connect.Process, pid int) (stopped bool, err error) {
	began, silence := time.Now(), g.contact.Target.Silence
	lastWords := make(chan []byte, 1)
	go func() { _ = connect.Pump(io.Discard, shell.Stderr()) }()
	go func() {
		in := newScanner(shell.Stdout())
		_, _, _ = skipNoise(in)
		close(g.armed)
		_, said, _ := skipNoise(in)
		lastWords <- said
	}()
	context.AfterFunc(g.undecided, func() { g.hurry(login) })
	// A failed write needs no answer: the guard then acts by itself.
	say := func(line string) { _, _ = io.WriteString(shell.Stdin(), line+"\n") }
	say(fmt.Sprintf("\n{ g_shell=%d g_silence=%.0f\n%s}", pid, math.Ceil(silence.Seconds()), guardScript))

	for pause := time.Duration(0); g.undecidedFor(pause); pause = silence / 6 {
		say("beat")
	}
	switch {
	case g.ctx.Err() != nil:
		return false, context.Cause(g.ctx)
	case g.dismissed():
		say("dismiss")
		if time.Since(began) < silence {
			// It cannot have fired, so its shell, which may be slow to start, need not
			// answer. The server must have the line, though, before we log out.
			_ = login.RoundTrip(g.ctx)
			return false, nil
		}
	default:
		say("stop")
	}
	said := <-lastWords
	if bytes.Contains(said, []byte("huddle-guard-fired")) {
		return false, fmt.Errorf("the node heard nothing from here for %v and ended the command", silence)
	}
	return !g.dismissed() && !bytes.Contains(said, []byte("huddle-guard-late")), context.Cause(g.ctx)
}

// hurry matters when a guard is tripped while the reader is stalled: its script may be
// waiting for the server's leave to send, behind unread output. A round trip takes all
// that output in, so it is the last resort.
func (g *guard) hurry(login connect.Direct) {
	for !g.dismissed() && g.ctx.Err() == nil {
		before := g.flow.written.Load()
		select {
		case <-g.armed:
			return
		case <-time.After(5 * tick):
		}
		if g.flow.writing.Load() > 0 && g.flow.written.Load() == before {
			_ = login.RoundTrip(g.ctx)
			return
		}
	}
}
