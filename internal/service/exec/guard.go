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

const (
	// The script comes on stdin. A stalled reader can hold it up, so a guard that
	// starts after the command covers for it until its first line, which is empty.
	guardShell = "/bin/sh"
	lateGuard  = `/bin/sh -c 'read line && exec /bin/sh; kill -s TERM -- -%d; sleep 1; kill -s KILL -- -%[1]d'`

	// guardDelay spares short commands the cost of a guard.
	guardDelay = 100 * time.Millisecond
)

// A guard is a second shell on the node, which ends the command when the root
// says so or falls silent. sshd does neither, and refuses signals on root logins.
type guard struct {
	ctx     context.Context // its end closes the guard, which then ends the command
	contact tree.Contact
	flow    *Flow
	start   func(line string) connect.Process // nil if no session could be reserved

	launching sync.Once
	login     connect.Direct
	shell     connect.Process

	decision sync.Once
	decided  chan struct{}
	tripped  bool

	keeping     sync.Once
	armed, done chan struct{} // armed also closes if it never will be
	stopped     bool
	err         error
}

// reserveGuard opens the guard's channel now, since later the server's answer might
// be stuck behind the command's output.
func reserveGuard(ctx context.Context, contact tree.Contact, flow *Flow) *guard {
	g := &guard{
		ctx: ctx, contact: contact, flow: flow, login: contact.Direct,
		decided: make(chan struct{}), armed: make(chan struct{}), done: make(chan struct{}),
	}
	g.start, _ = contact.Direct.Reserve(ctx) // without it, launch logs in again
	return g
}

// launch starts the guard's shell, unless that was done before.
func (g *guard) launch(line string) {
	g.launching.Do(func() {
		if g.start == nil { // the server allows one session a connection
			if g.login, g.err = g.contact.Relogin(g.ctx); g.err == nil {
				context.AfterFunc(g.ctx, g.login.Close)
				g.start, g.err = g.login.Reserve(g.ctx)
			}
		}
		if g.err == nil {
			g.shell = g.start(line)
			context.AfterFunc(g.ctx, g.shell.Close)
		}
	})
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
	<-g.done
	return g.stopped, g.err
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

func (g *guard) dismissed() bool {
	select {
	case <-g.decided:
		return !g.tripped
	default:
		return false
	}
}

// keep begins to guard the shell with that pid after a delay, unless it has begun.
func (g *guard) keep(pid int, delay time.Duration) {
	g.keeping.Do(func() {
		go func() {
			defer close(g.done)
			if g.undecidedFor(delay); g.dismissed() {
				return
			}
			if g.launch(fmt.Sprintf(lateGuard, pid)); g.err == nil {
				g.stopped, g.err = g.converse(pid)
				return
			}
			close(g.armed)
			if g.undecidedFor(math.MaxInt64); g.dismissed() {
				g.err = nil
			}
		}()
	})
}

// hurry matters when a guard is tripped while the reader is stalled: its script may be
// waiting for the server's leave to send, behind unread output. A round trip takes all
// that output in, so it is the last resort.
func (g *guard) hurry() {
	for g.undecidedFor(math.MaxInt64); !g.dismissed() && g.ctx.Err() == nil; {
		before := g.flow.written.Load()
		select {
		case <-g.armed:
			return
		case <-time.After(5 * tick):
		}
		if g.flow.writing.Load() > 0 && g.flow.written.Load() == before {
			_ = g.login.RoundTrip(g.ctx)
			return
		}
	}
}

func (g *guard) converse(pid int) (stopped bool, err error) {
	began, silence := time.Now(), g.contact.Target.Silence
	login, shell := g.login, g.shell
	lastWords := make(chan []byte, 1)
	go func() { _ = connect.Pump(io.Discard, shell.Stderr()) }()
	go func() {
		in := newScanner(shell.Stdout())
		_, _, _ = skipNoise(in)
		close(g.armed)
		_, said, _ := skipNoise(in)
		lastWords <- said
	}()
	go g.hurry()
	// A failed write needs no answer: the guard then acts by itself.
	say := func(line string) { _, _ = io.WriteString(shell.Stdin(), line+"\n") }
	say(fmt.Sprintf("\n{ g_shell=%d g_silence=%.0f\n%s}", pid, math.Ceil(silence.Seconds()), guardScript))

	for pause := time.Duration(0); g.undecidedFor(pause); pause = silence / 6 {
		say("beat")
	}
	switch {
	case g.ctx.Err() != nil:
		return false, context.Cause(g.ctx)
	case g.tripped:
		say("stop")
	default:
		say("dismiss")
	}
	if !g.tripped && time.Since(began) < silence {
		// It cannot have fired, so its shell, which may be slow to start, need not
		// answer. The server must have the line, though, before we log out.
		_ = login.RoundTrip(g.ctx)
		return false, nil
	}
	said := <-lastWords
	if bytes.Contains(said, []byte("huddle-guard-fired")) {
		return false, fmt.Errorf("the node heard nothing from here for %v and ended the command", silence)
	}
	return g.tripped && !bytes.Contains(said, []byte("huddle-guard-late")), context.Cause(g.ctx)
}
