package sshlogin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/sshconfig"
)

// An address is where a server listens.
type address struct {
	Network, Host string
	Port          int
	Bind          string `json:"-"` // a local address means nothing on a relay
}

func addressOf(host *sshconfig.Host) address {
	network := "tcp"
	switch host.AddressFamily {
	case "inet":
		network = "tcp4"
	case "inet6":
		network = "tcp6"
	}
	return address{network, host.HostName, host.Port, host.BindAddress}
}

func (c *Connector) dialer(host *sshconfig.Host, target connect.Target) dialer {
	switch {
	case host.Jump != nil:
		return func(ctx context.Context) (*wire, error) { return c.dialThroughJump(ctx, host, target) }
	case host.ProxyCommand != "":
		return func(context.Context) (*wire, error) {
			return c.dialCommand("ProxyCommand", c.origin.Shell(), "-c", "exec "+host.ProxyCommand)
		}
	}
	return addressOf(host).dialer(target.Timeout)
}

func (a address) dialer(limit time.Duration) dialer {
	return func(ctx context.Context) (*wire, error) {
		conn, err := a.dial(ctx, limit)
		switch {
		case err == nil:
			return newWire(connect.AckPromptly(conn.(*net.TCPConn)), 1), nil
		case ctx.Err() != nil:
			return nil, fmt.Errorf("%w %w", context.Cause(ctx), connect.ErrConnecting)
		case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
			return nil, fmt.Errorf("%w %w", timeout{limit}, connect.ErrConnecting)
		case errors.Is(err, syscall.ECONNRESET):
			return nil, errDropped
		}
		return nil, plain(err)
	}
}

func (a address) dial(ctx context.Context, limit time.Duration) (net.Conn, error) {
	// Knowing the limit, the dialer shares it out among a name's addresses.
	dialer := net.Dialer{Timeout: limit}
	if a.Bind != "" {
		local, err := net.ResolveTCPAddr(a.Network, net.JoinHostPort(a.Bind, "0"))
		if err != nil {
			return nil, fmt.Errorf("BindAddress %s: %s", a.Bind, plain(err).Error())
		}
		dialer.LocalAddr = local
	}
	port := strconv.Itoa(a.Port)
	conn, err := dialer.DialContext(ctx, a.Network, net.JoinHostPort(a.Host, port))
	if lookup := (*net.DNSError)(nil); errors.As(err, &lookup) {
		for _, ip := range SystemLookup(ctx, a.Host) {
			if conn, err = dialer.DialContext(ctx, a.Network, net.JoinHostPort(ip, port)); err == nil {
				break
			}
		}
	}
	return conn, err
}

// SystemLookup sees the name services that a static program cannot, such as NIS.
func SystemLookup(ctx context.Context, name string) (ips []string) {
	out, _ := exec.CommandContext(ctx, "getent", "ahosts", "--", name).Output()
	for line := range strings.Lines(string(out)) {
		if fields := strings.Fields(line); len(fields) >= 2 && fields[1] == "STREAM" {
			ips = append(ips, fields[0])
		}
	}
	return ips
}
