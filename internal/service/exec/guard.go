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

// guardLine starts a guard, whose script follows on stdin after an empty line. A
// stalled reader can hold the script up, so the line covers for it until then.
const guardLine = `/bin/sh -c 'read line && exec /bin/sh; kill -s TERM -- -%d; sleep 1; kill -s KILL -- -%[1]d'`

// guardDelay spares short commands the cost of a guard.
const guardDelay = 100 * time.Millisecond

// A guard is a second shell on the node, which ends the command when the root
// says so or falls silent. sshd does neither, and refuses signals on root logins.
type guard struct {
	ctx     context.Context
	contact tree.Contact
	start   func(line string) connect.Process // nil if no session could be reserved
	session int

	decision sync.Once
	decided  chan struct{}
	tripped  bool
}

func (g *guard) decide(trip bool) {
	g.decision.Do(func() {
		g.tripped = trip
		close(g.decided)
	})
}

// trip ends the command, unless it has ended already.
func (g *guard) trip() { g.decide(true) }

// dismiss says that the command has exited.
func (g *guard) dismiss() { g.decide(false) }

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

// keep guards the command until it is tripped or dismissed, and tells whether it
// stopped the command.
func (g *guard) keep() (stopped bool, err error) {
	if g.undecidedFor(guardDelay); g.dismissed() {
		return false, nil
	}
	login := g.contact.Direct
	if g.start == nil { // the server allows one session a connection
		if login, err = g.contact.Relogin(g.ctx); err == nil {
			defer login.Close()
			g.start, err = login.Reserve(g.ctx)
		}
		if err != nil {
			if g.undecidedFor(math.MaxInt64); g.dismissed() {
				return false, nil
			}
			return false, fmt.Errorf("no second session to end it with: %w", err)
		}
	}
	shell := g.start(fmt.Sprintf(guardLine, g.session))
	defer shell.Close()
	defer context.AfterFunc(g.ctx, shell.Close)()
	return g.converse(login, shell)
}

func (g *guard) converse(login connect.Direct, shell connect.Process) (stopped bool, err error) {
	began, silence := time.Now(), g.contact.Target.Silence
	lastWords := make(chan []byte, 1)
	go func() { _ = connect.Pump(io.Discard, shell.Stderr()) }()
	go func() {
		_, said := readToMark(shell.Stdout())
		lastWords <- said
	}()
	go func() {
		// The script may be waiting for the server's leave to send, behind unread output.
		if g.undecidedFor(math.MaxInt64); !g.dismissed() {
			_ = login.RoundTrip(g.ctx)
		}
	}()
	// A failed write needs no answer: the guard then acts by itself.
	say := func(line string) { _, _ = io.WriteString(shell.Stdin(), line+"\n") }
	say(fmt.Sprintf("\n{ g_session=%d g_silence=%.0f\n%s}", g.session, math.Ceil(silence.Seconds()), guardScript))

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
