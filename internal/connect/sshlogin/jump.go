package sshlogin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/sshconfig"
	"github.com/huddle-hpc/huddle/internal/words"
)

// failureMemory is how long a jump host's failure answers for new logins too, so
// that the nodes still queued behind it do not each wait out another deadline.
const failureMemory = 2 * time.Second

// A jump is one shared login to a jump host.
type jump struct {
	ready chan struct{}
	login *login
	err   error
	ended time.Time // when the attempt did
}

func (j *jump) stale() bool {
	select {
	case <-j.ready:
	default:
		return false
	}
	if j.err == nil {
		return j.login.Context().Err() != nil
	}
	need := (*needsSystem)(nil)
	return !errors.As(j.err, &need) && time.Since(j.ended) > failureMemory
}

// jumpLogin waits for the shared login, which no single node's context can end.
func (c *Connector) jumpLogin(ctx context.Context, host *sshconfig.Host, target connect.Target) (*login, error) {
	key := host.Name + "\x00" + strings.Join(host.Args, "\x00")
	c.mu.Lock()
	j := c.jumps[key]
	if j == nil || j.stale() {
		j = &jump{ready: make(chan struct{})}
		c.jumps[key] = j
		go func() {
			defer close(j.ready)
			j.login, j.err = c.reach(c.lifetime, host, target, jumpKeyFix)
			if j.ended = time.Now(); j.err == nil {
				context.AfterFunc(c.lifetime, j.login.Close)
			}
		}()
	}
	c.mu.Unlock()
	select {
	case <-j.ready:
		// A node's own deadline may come first. Both must read the same, to fold.
		if expired := (timeout{}); errors.As(j.err, &expired) {
			return nil, expired
		}
		return j.login, j.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *Connector) dialThroughJump(ctx context.Context, host *sshconfig.Host, target connect.Target) (*wire, error) {
	label := "jump host " + host.Jump.Name
	via, err := c.jumpLogin(ctx, host.Jump, target)
	if need := (*needsSystem)(nil); errors.As(err, &need) {
		// Only the hop goes to the system's ssh; the node stays in process.
		argv, err := need.argv(host.Jump, target, "-W", net.JoinHostPort(host.HostName, strconv.Itoa(host.Port)))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", label, err)
		}
		return c.dialCommand(label, argv...)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", label, err)
	}
	tunnel, err := via.open(ctx, "direct-tcpip", ssh.Marshal(struct {
		Host       string
		Port       uint32
		OriginHost string
		OriginPort uint32
	}{host.HostName, uint32(host.Port), "127.0.0.1", 65535}))
	var refusal *ssh.OpenChannelError
	switch {
	case errors.As(err, &refusal) && refusal.Reason == ssh.Prohibited:
		return nil, fmt.Errorf("%s does not allow forwarding (see AllowTcpForwarding and PermitOpen in its sshd_config)", label)
	case errors.As(err, &refusal):
		return nil, fmt.Errorf("%s cannot reach the node: %s", label, words.Line(refusal.Message))
	case err != nil && ctx.Err() != nil:
		return nil, fmt.Errorf("%w %w from %s", err, connect.ErrConnecting, label)
	case err != nil: // the shared connection has just ended, and the next try makes another
		return nil, errDropped
	}
	go ssh.DiscardRequests(tunnel.requests)
	why := func() error {
		if cause := context.Cause(via.Context()); cause != nil {
			return fmt.Errorf("%s: %w", label, cause)
		}
		return errHungUp
	}
	return bridge(tunnel, tunnel, 0, why, tunnel.close), nil
}
