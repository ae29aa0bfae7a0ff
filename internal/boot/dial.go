package boot

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"
)

const (
	// dialTimeout lets one lost SYN be sent again. A fresh try beats TCP's own backing off.
	dialTimeout = 2500 * time.Millisecond
	// The ports from firstPort up are free of well-known services, or nearly so.
	firstPort = 700
	// The pause between tries doubles from firstPause up to lastPause.
	firstPause = 50 * time.Millisecond
	lastPause  = time.Second
	// Within remindEvery the console hears of no cause twice, and of maxMentions at most.
	remindEvery = time.Minute
	maxMentions = 8
)

// dialHead connects from a privileged port of the node's own address.
func dialHead(ctx context.Context, line Line) (conn net.Conn, err error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	for _, port := range rand.Perm(PrivilegedPorts - firstPort) {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(line.Address.Addr(), uint16(firstPort+port)))
		if conn, err = dialer.DialContext(ctx, "tcp", line.Head.String()); !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	return conn, err
}

// A waiter tells the console why the head is waited for, without repeating itself.
type waiter struct {
	head netip.AddrPort
	say  func(string)
	// stubborn waits out refusals too.
	stubborn bool

	mu   sync.Mutex
	said map[string]time.Time
}

func newWaiter(line Line, say func(string)) *waiter {
	return &waiter{head: line.Head, say: say, said: map[string]time.Time{}}
}

// persist tries until it succeeds, the head refuses, or ctx ends. The first failure goes
// unmentioned, since it may only be that of a connection from before a restart.
func (w *waiter) persist(ctx context.Context, try func() error) error {
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		err := try()
		if err == nil || !w.stubborn && errors.As(err, new(Refusal)) {
			return err
		}
		if pause > firstPause && ctx.Err() == nil {
			w.mention(err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
}

func (w *waiter) mention(err error) {
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		err = failed.Err // without the port, which is new each time
	}
	text := "waiting for the head at " + w.head.String() + ": " + err.Error()
	w.mu.Lock()
	defer w.mu.Unlock()
	for cause, at := range w.said {
		if time.Since(at) > remindEvery {
			delete(w.said, cause)
		}
	}
	if w.said[text].IsZero() && len(w.said) < maxMentions {
		w.said[text] = time.Now()
		w.say(text)
	}
}
