package exec

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io"
	"math"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/tree"
)

//go:embed guard.sh
var guardScript string

// guardDelay spares short commands the cost of a guard.
const guardDelay = 100 * time.Millisecond

// A guard is a second shell on the node, which ends the command when the root
// says so or falls silent. sshd does neither, and refuses signals on root logins.
type guard struct {
	ctx     context.Context
	contact tree.Contact
	start   func(line string) connect.Process
	session int

	decision sync.Once
	decided  chan struct{}
	tripped  bool

	mu      sync.Mutex // held while the guard is being armed
	armed   bool
	done    chan struct{}
	stopped bool
	err     error
}

func newGuard(ctx context.Context, contact tree.Contact, start func(string) connect.Process, session int) *guard {
	return &guard{ctx: ctx, contact: contact, start: start, session: session, decided: make(chan struct{}), done: make(chan struct{})}
}

func (g *guard) decide(trip bool) {
	g.decision.Do(func() {
		g.tripped = trip
		close(g.decided)
	})
}

// trip ends the command, unless it has ended already.
func (g *guard) trip() { g.decide(true) }

// dismiss is called once the command has exited, and tells whether it was made to.
func (g *guard) dismiss() (stopped bool, err error) {
	g.decide(false)
	g.mu.Lock()
	armed := g.armed
	g.mu.Unlock()
	if !armed && !g.tripped {
		return false, nil
	}
	<-g.done
	return g.stopped, g.err
}

// arm reports whether a guard is still wanted. If so, dismiss will wait for it.
func (g *guard) arm(now bool) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	select {
	case <-g.decided:
		return g.tripped
	default:
		g.armed = now
		return true
	}
}

// keep guards the command until it is tripped or dismissed.
func (g *guard) keep() {
	defer close(g.done)
	g.undecidedFor(guardDelay)
	if !g.arm(false) {
		return
	}
	login := g.contact.Direct
	if g.start == nil { // the server allows one session a connection
		var err error
		if login, err = g.contact.Relogin(g.ctx); err == nil {
			defer login.Close()
			g.start, err = login.Reserve(g.ctx)
		}
		if err != nil {
			g.err = fmt.Errorf("no second session to end it with: %w", err)
			return
		}
	}
	shell := g.start("/bin/sh")
	defer shell.Close()
	defer context.AfterFunc(g.ctx, shell.Close)()
	if g.arm(true) {
		g.stopped, g.err = g.converse(login, shell)
	}
}

// converse runs the guard's script, and tells whether trip found the command running.
func (g *guard) converse(login connect.Direct, shell connect.Process) (stopped bool, err error) {
	began, silence := time.Now(), g.contact.Target.Silence
	lastWords := make(chan []byte, 1)
	go func() { _ = connect.Pump(io.Discard, shell.Stderr()) }()
	go func() {
		_, said := readToMark(shell.Stdout())
		lastWords <- said
	}()
	// A failed write needs no answer: the guard then acts by itself.
	say := func(line string) { _, _ = io.WriteString(shell.Stdin(), line+"\n") }
	say(fmt.Sprintf("{ g_session=%d g_silence=%.0f\n%s}", g.session, math.Ceil(silence.Seconds()), guardScript))

	for pause := time.Duration(0); g.undecidedFor(pause); pause = silence / 6 {
		say("beat")
	}
	switch {
	case g.ctx.Err() != nil:
		return false, context.Cause(g.ctx)
	case g.tripped:
		say("stop")
	case time.Since(began) < silence:
		// It cannot have fired, so its shell, which may be slow to start, need not
		// answer. The server must have the line, though, before we log out.
		say("dismiss")
		_ = login.RoundTrip(g.ctx)
		return false, nil
	default:
		say("dismiss")
	}
	said := <-lastWords
	if bytes.Contains(said, []byte("huddle-guard-fired")) {
		return false, fmt.Errorf("the node heard nothing from here for %v and ended the command", silence)
	}
	return g.tripped && !bytes.Contains(said, []byte("huddle-guard-late")), context.Cause(g.ctx)
}

func (g *guard) undecidedFor(pause time.Duration) bool {
	select {
	case <-g.decided:
	case <-g.ctx.Done():
	case <-time.After(pause):
		return true
	}
	return false
}
