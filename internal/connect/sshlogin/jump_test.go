package sshlogin

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// hop gives the lines that make name lead to the server.
func hop(name string, s *sshtest.Server, lines ...string) string {
	return strings.Join(append(append([]string{"Host " + name}, lines...), s.Settings()...), "\n")
}

func behind(t *testing.T, s *sshtest.Server, chain string, hops ...string) *Connector {
	return connector(t, sshtest.Write(t, append(hops, hop("n*", s, "ProxyJump "+chain))...))
}

func logins(s *sshtest.Server) int { return strings.Count(s.Log(), "Accepted publickey") }

func TestManyNodesShareOneJumpHost(t *testing.T) {
	s, gateway := sshtest.Start(t), sshtest.Start(t, "MaxStartups 10")
	wantAllReached(t, behind(t, s, "gw", hop("gw", gateway)), 200)
	if n := logins(gateway); n != 1 {
		t.Errorf("the jump host saw %d logins", n)
	}
}

func TestChainOfJumpHosts(t *testing.T) {
	t.Parallel()
	s, outer, inner := sshtest.Start(t), sshtest.Start(t), sshtest.Start(t)
	c := behind(t, s, fmt.Sprintf("outer,%s@inner:%d", s.User, inner.Port), hop("outer", outer), hop("inner", inner, "Port 1", "User wrong"))
	l := direct(t, c, node)
	wantOutput(t, l, "head -c 3000000 /dev/zero", string(make([]byte, 3000000)))
	if logins(outer) != 1 || logins(inner) != 1 || l.Files() != 0 {
		t.Errorf("got %d and %d logins, and %d files", logins(outer), logins(inner), l.Files())
	}
	c.Close()
	<-l.Context().Done()
}

func TestFailedJumpHostFailsItsNodesAlike(t *testing.T) {
	t.Parallel()
	s, closed := sshtest.Start(t), sshtest.Start(t, "AllowTcpForwarding no")
	for want, c := range map[string]*Connector{
		"jump host gw: connection refused":                                                                  behind(t, s, "gw:1", hop("gw", s)),
		"jump host gw: unknown host key; check it once with ssh":                                            behind(t, s, "gw", hop("gw", s, "UserKnownHostsFile none")),
		"jump host gw cannot reach the node: Connection refused":                                            behind(t, s, "gw", hop("gw", s), "Host n*\nPort 1"),
		"jump host gw does not allow forwarding (see AllowTcpForwarding and PermitOpen in its sshd_config)": behind(t, s, "gw", hop("gw", closed)),
	} {
		if outcomes := loginAll(t, c, 10, time.Minute); outcomes[want] != 10 {
			t.Errorf("got %v; want %q", outcomes, want)
		}
	}
}

func TestStalledJumpHostIsWaitedForOnce(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t)
	cable := newCable(t, s)
	cable.freeze()
	c := behind(t, s, "gw", hop("gw", s, cable.port))
	for range 3 {
		if outcomes := loginAll(t, c, 10, time.Second); outcomes["jump host gw: timed out after 1s"] != 10 {
			t.Errorf("got %v", outcomes)
		}
	}
	if n := cable.dials.Load(); n != 1 {
		t.Errorf("dialled %d times", n)
	}
	cable.limit.Store(-1)
	sshtest.Eventually(t, "the jump host to be tried again", func() bool { return loginAll(t, c, 1, time.Minute)["<nil>"] == 1 })
}

func TestDroppedJumpHostIsDialledAgain(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t)
	cable := newCable(t, s)
	c := behind(t, s, "gw", hop("gw", s, cable.port))
	p := start(t, direct(t, c, node), "cat")
	cable.cut()
	works(t, direct(t, c, node))
	_, err := p.Wait()
	wantError(t, err, "jump host gw: the server closed the connection")
}

func TestStalledNodeDoesNotHoldUpItsNeighbours(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t)
	cable := newCable(t, s)
	c := behind(t, s, "gw", hop("gw", s), "Host n1\n"+cable.port)
	l := direct(t, c, node)
	p := start(t, l, "cat")
	cable.freeze()
	written := flood(p)
	neighbour := node
	neighbour.Host = "n2"
	works(t, direct(t, c, neighbour))
	l.Close()
	if _, err := io.ReadAll(p.Stdout()); err == nil || <-written == nil {
		t.Error("a stream of the closed login ended well")
	}
}

func TestJumpHostThatNeedsTheSystemsSSH(t *testing.T) {
	t.Parallel()
	s, gateway := sshtest.Start(t), sshtest.Start(t)
	lookup := "KnownHostsCommand /bin/cat " + gateway.KnownHosts
	works(t, direct(t, behind(t, s, "gw", hop("gw", gateway, lookup, "UserKnownHostsFile none")), node))
}
