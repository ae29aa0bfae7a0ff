package sshlogin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

var hasty = connect.Target{Host: "n1", Timeout: time.Second}

func stall(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

func TestSettingsReachTheServer(t *testing.T) {
	t.Setenv("HUDDLE_SENT", "sent")
	s := sshtest.Start(t, "AcceptEnv HUDDLE_*", "Banner "+sshtest.Write(t, "Keep out"))
	c := connector(t, s.ClientConfig(t, "Port 1", "User nobody-at-all", "BindAddress 127.0.0.2", "AddressFamily inet",
		"SendEnv HUDDLE_SENT", `SetEnv "HUDDLE_SET=a b"`))
	l := direct(t, c, connect.Target{Host: "w1", User: s.User, Port: s.Port})
	wantOutput(t, l, "sh -c 'echo $USER ${SSH_CLIENT%% *} $HUDDLE_SENT $HUDDLE_SET'", s.User+" 127.0.0.2 sent a b\n")
}

func TestChosenAlgorithmsAreUsed(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t, "LogLevel DEBUG1")
	for want, lines := range map[string]string{
		"cipher: aes128-gcm@openssh.com":        "",
		"cipher: aes256-ctr MAC: hmac-sha2-512": "Ciphers aes256-ctr\nMACs umac-64@openssh.com,hmac-sha2-512",
		"algorithm: ecdh-sha2-nistp384":         "KexAlgorithms ^ecdh-sha2-nistp384",
	} {
		direct(t, connector(t, s.ClientConfig(t, lines)), node)
		sshtest.Eventually(t, want, func() bool { return strings.Contains(s.Log(), want) })
	}
}

func TestOneDeadlineCoversEveryStage(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t)
	for _, pieces := range []int32{0, 1, 3, 5} { // greeting, key exchange, and two points in the login
		cable := newCable(t, s)
		cable.limit.Store(pieces)
		c := connector(t, s.ClientConfig(t, cable.port, "ConnectTimeout 1"))
		t.Run(fmt.Sprint(pieces, " pieces"), func(t *testing.T) {
			t.Parallel()
			_, err := c.Login(t.Context(), connect.Target{Host: "n1"})
			wantError(t, err, "timed out after 1s ")
		})
	}
}

func TestOnlyALoginThatGotNoConnectionIsStillConnecting(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t)
	_, err := address{"tcp", "127.0.0.1", s.Port, ""}.dialer(time.Nanosecond)(t.Context())
	if wantError(t, err, "timed out after 1ns while connecting"); !errors.Is(err, connect.ErrConnecting) {
		t.Errorf("%v has no type", err)
	}
	_, err = connector(t, s.ClientConfig(t, "ProxyCommand sh -c 'echo while connecting >&2; exit 1'")).Login(t.Context(), node)
	if err == nil || errors.Is(err, connect.ErrConnecting) {
		t.Errorf("a proxy's words pass for the type: %v", err)
	}
}

func TestDeadlineCoversLocalPrograms(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(sshtest.Dir(t), "agent")
	deaf, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { deaf.Close() })
	target := connect.Target{Host: "n1", Timeout: 200 * time.Millisecond}
	for line, want := range map[string]string{
		"IdentityAgent " + socket:     "timed out after 200ms waiting for ssh-agent",
		`Match exec "exec sleep 600"`: "Match exec: timed out after 200ms",
		"ProxyCommand sleep 600":      "timed out after 200ms waiting for the server's greeting",
	} {
		refused(t, connector(t, offline(t).ClientConfig(t, line)), target, want)
	}
}

func TestContextEndsTheAttemptButNotTheLogin(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t)
	ctx, cancel := context.WithCancel(t.Context())
	l, err := connector(t, s.ClientConfig(t)).Login(ctx, node)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	port := listen(t, func(conn net.Conn) {
		cancel()
		stall(conn)
	})
	if _, err := connector(t, s.ClientConfig(t, port)).Login(ctx, node); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	works(t, l)
}

func TestErrorsLeaveTheAddressOut(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t)
	_, err := connector(t, s.ClientConfig(t, "Port 1")).Login(t.Context(), node)
	if fmt.Sprint(err) != "connection refused" || !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("got %v", err)
	}
	greetAndGo := listen(t, func(conn net.Conn) { fmt.Fprint(conn, "SSH-2.0-Brief\r\n") })
	refused(t, connector(t, s.ClientConfig(t, greetAndGo)), node, "the server closed the connection during the login")
}

func TestNamesThatGoCannotResolveGoToGetent(t *testing.T) {
	s := sshtest.Start(t)
	// Go rejects an empty label without asking a name server.
	config := s.ClientConfig(t, "HostName %h..nis", "HostKeyAlias "+s.Name())
	dir := sshtest.Dir(t)
	script := "#!/bin/sh\n[ \"$3\" = n1..nis ] && printf '127.0.0.9 STREAM x\\n127.0.0.1 STREAM\\n127.0.0.1 DGRAM\\n'\n"
	if err := os.WriteFile(filepath.Join(dir, "getent"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	resolver := net.DefaultResolver
	net.DefaultResolver = &net.Resolver{PreferGo: true}
	t.Cleanup(func() { net.DefaultResolver = resolver })
	direct(t, connector(t, config), node)
	refused(t, connector(t, config), connect.Target{Host: "n2"}, "unknown host name")
}

func TestBusyServerIsTriedAgain(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t, "MaxStartups 2")
	wantAllReached(t, connector(t, s.ClientConfig(t)), 20)
	if !strings.Contains(strings.ToLower(s.Log()), "maxstartups") {
		t.Error("the server turned nobody away")
	}
	var dials atomic.Int32
	port := listen(t, func(conn net.Conn) {
		dials.Add(1)
		fmt.Fprint(conn, "Not allowed at this time\r\n")
	})
	refused(t, connector(t, s.ClientConfig(t, port)), hasty, "timed out after 1s: the server keeps hanging up before its greeting")
	if n := dials.Load(); n < 2 || n > 30 {
		t.Errorf("dialled %d times", n)
	}
}

func TestProxyCommand(t *testing.T) {
	t.Parallel()
	s, gateway := sshtest.Start(t), sshtest.Start(t, "MaxStartups 2")
	proxy := "ProxyCommand " + sshtest.Need(t, "ssh") + " -F " + gateway.ClientConfig(t, "KexAlgorithms curve25519-sha256") + " -W %h:%p gw"
	c := connector(t, s.ClientConfig(t, proxy))
	works(t, direct(t, c, node))
	wantAllReached(t, c, 8)

	for command, want := range map[string]string{
		`sh -c 'echo first >&2; echo no route to %n >&2; exit 1'`: "ProxyCommand: no route to n1",
		"false": "ProxyCommand: ended with status 1",
	} {
		refused(t, connector(t, s.ClientConfig(t, "ProxyCommand "+command)), node, want)
	}
}
