package sshlogin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/await"
	"github.com/huddle-hpc/huddle/internal/connect"
)

const keepAlive = "keepalive@openssh.com"

// A login is an authenticated connection. It implements connect.Direct and connect.Dedicable.
type login struct {
	conn      ssh.Conn
	wire      *wire
	env       []string
	frugal    bool
	dedicated chan *process
	unwatched atomic.Bool

	// A lost connection leaves the output that arrived to be read; Close does not.
	closed     context.Context
	markClosed context.CancelFunc
}

func newLogin(p *plan, w *wire, conn ssh.Conn, channels <-chan ssh.NewChannel, requests <-chan *ssh.Request) *login {
	l := &login{conn: conn, wire: w, env: p.Env, frugal: p.Frugal, dedicated: make(chan *process)}
	l.closed, l.markClosed = context.WithCancel(context.Background())
	go l.serve(channels, requests)
	if p.Silence > 0 {
		l.watch(p.Silence)
	}
	return l
}

// serve declines whatever the server asks for, until the connection ends. It also serves
// a sole process, which so needs no goroutine of its own.
func (l *login) serve(channels <-chan ssh.NewChannel, requests <-chan *ssh.Request) {
	var sole *process
	var ofSole <-chan *ssh.Request
	for open := true; open; {
		var channel ssh.NewChannel
		var request *ssh.Request
		select { // a reply fails only when the connection has
		case channel, open = <-channels:
			if open {
				_ = channel.Reject(ssh.Prohibited, "")
			}
		case request, open = <-requests:
			if open {
				_ = request.Reply(false, nil)
			}
		case sole = <-l.dedicated:
			ofSole = sole.session.requests
		case request = <-ofSole:
			if request != nil {
				sole.take(request)
			} else {
				ofSole = nil
				go sole.serve()
			}
		}
	}
	if l.wire.fail(plain(l.conn.Wait())); ofSole != nil {
		sole.serve()
	}
}

// watch ends the login when the server sends nothing for too long. Time in which
// we are not reading does not count.
func (l *login) watch(silence time.Duration) {
	const ticks = 12
	quiet := 0
	var probing, telling atomic.Bool
	// All logins tick together, so that an idle root wakes once for them all.
	interval := silence / ticks
	together := func() time.Duration {
		now := time.Now()
		return now.Add(interval / 2).Truncate(interval).Add(interval).Sub(now)
	}
	every(l.Context(), together, func() (again bool) {
		braked := l.wire.brake.set() != nil
		if quiet++; l.wire.heard.Swap(false) || braked {
			quiet = 0
		}
		switch {
		case braked && telling.CompareAndSwap(false, true):
			// We would not see the server's own keep-alives, so give it no cause for any.
			go func() {
				_, _, err := l.conn.SendRequest(keepAlive, false, nil)
				telling.Store(err != nil)
			}()
		case quiet >= ticks:
			l.wire.fail(fmt.Errorf("no answer for %v", silence))
		case quiet >= ticks/3 && probing.CompareAndSwap(false, true):
			go func() { probing.Store(l.ping() != nil) }()
		}
		return !l.unwatched.Load()
	})
}

func (l *login) ping() error {
	_, _, err := l.conn.SendRequest(keepAlive, true, nil)
	if err != nil {
		return l.cause()
	}
	return nil
}

// cause says why the connection ended, once the library has shown that it has.
func (l *login) cause() error {
	<-l.Context().Done()
	return context.Cause(l.Context())
}

func (l *login) RoundTrip(ctx context.Context) error {
	defer l.wire.brake.lift()()
	_, err := await.Call(ctx, func() (struct{}, error) { return struct{}{}, l.ping() }, nil)
	return err
}

func (l *login) Context() context.Context { return l.wire.ctx }

func (l *login) Files() int { return l.wire.files }

func (l *login) Close() {
	l.wire.fail(errClosed)
	l.markClosed()
}

// A channel is one stream of a connection, with the requests that arrive on it.
type channel struct {
	ssh.Channel
	requests <-chan *ssh.Request
}

func (c channel) close() { c.Close() }

func (l *login) open(ctx context.Context, kind string, payload []byte) (channel, error) {
	return await.Call(ctx, func() (c channel, err error) {
		c.Channel, c.requests, err = l.conn.OpenChannel(kind, payload)
		if refusal := (*ssh.OpenChannelError)(nil); err != nil && !errors.As(err, &refusal) {
			err = l.cause()
		}
		return c, err
	}, channel.close)
}

func (l *login) openSession(ctx context.Context) (channel, error) {
	session, err := l.open(ctx, "session", nil)
	if refusal := (*ssh.OpenChannelError)(nil); errors.As(err, &refusal) {
		err = errors.New("the server refuses to open a session (see MaxSessions in its sshd_config)")
	}
	return session, err
}

func (l *login) Reserve(ctx context.Context) (func(line string) connect.Process, error) {
	session, err := l.openSession(ctx)
	if err != nil {
		return nil, err
	}
	return func(line string) connect.Process {
		p := newPipedProcess(l, session)
		if err := l.exec(session, line, false); err != nil {
			p.giveUp(err)
		}
		return p
	}, nil
}

func (l *login) Start(ctx context.Context, line string) (connect.Process, error) {
	return l.start(ctx, line, newPipedProcess)
}

func (l *login) Dedicate(ctx context.Context, line string) (connect.Process, error) {
	l.unwatched.Store(l.frugal)
	return l.start(ctx, line, newSoleProcess)
}

func (l *login) start(ctx context.Context, line string, newProcess func(*login, channel) *process) (connect.Process, error) {
	session, err := l.openSession(ctx)
	if err != nil {
		return nil, err
	}
	p := newProcess(l, session)
	_, err = await.Call(ctx, func() (struct{}, error) { return struct{}{}, l.exec(session, line, true) }, nil)
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// exec fails only if the command is sure not to have run. If the reply is lost it
// may be running, and that is for Wait to report.
func (l *login) exec(session channel, line string, confirm bool) error {
	for _, variable := range l.env {
		name, value, _ := strings.Cut(variable, "=")
		if _, err := session.SendRequest("env", false, ssh.Marshal(struct{ Name, Value string }{name, value})); err != nil {
			return plain(err)
		}
	}
	if started, err := session.SendRequest("exec", confirm, ssh.Marshal(struct{ Line string }{line})); confirm && err == nil && !started {
		return errors.New("the server refuses to run commands")
	}
	return nil
}
