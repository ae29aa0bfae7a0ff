package sshlogin

import (
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// listen serves loopback connections until the test ends, and gives a Port line.
func listen(t *testing.T, serve func(net.Conn)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return fmt.Sprint("Port ", listener.Addr().(*net.TCPAddr).Port)
}

// A cable leads to a server, and can fail.
type cable struct {
	port  string
	dials atomic.Int32
	// limit is how many more pieces of the server's data get through before the
	// cable goes dead in both directions. A negative one never runs out.
	limit atomic.Int32

	mu    sync.Mutex
	conns []net.Conn
}

func newCable(t *testing.T, s *sshtest.Server) *cable {
	c := new(cable)
	c.limit.Store(-1)
	t.Cleanup(c.cut)
	c.port = listen(t, func(client net.Conn) {
		c.dials.Add(1)
		server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", s.Port))
		if err != nil {
			return
		}
		defer server.Close()
		c.mu.Lock()
		c.conns = append(c.conns, client, server)
		c.mu.Unlock()
		go c.carry(t, server, client, 0)
		c.carry(t, client, server, 1)
	})
	// The cable has a port of its own, on which the bare address stands in.
	sshtest.WriteTo(t, s.KnownHosts, "127.0.0.1 "+s.HostKey.Public)
	return c
}

func (c *cable) carry(t *testing.T, dst io.WriteCloser, src io.Reader, cost int32) {
	defer dst.Close()
	_ = connect.Pump(writerFunc(func(p []byte) (int, error) {
		if c.limit.Load() == 0 {
			<-t.Context().Done()
		}
		c.limit.Add(-cost)
		return dst.Write(p)
	}), src)
}

func (c *cable) freeze() { c.limit.Store(0) }

func (c *cable) cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		conn.Close()
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// offline has a server's keys and files, and nothing listening.
func offline(t *testing.T) *sshtest.Server {
	s := &sshtest.Server{Port: 1, HostKey: sshtest.NewKey(t), UserKey: sshtest.NewKey(t)}
	s.KnownHosts = sshtest.Write(t, s.Name()+",127.0.0.1 "+s.HostKey.Public)
	return s
}

// scripted is for what a real sshd cannot be made to do: check a password without
// an account, or break the protocol. It gives a client configuration.
func scripted(t *testing.T, config *ssh.ServerConfig, exec func(ssh.Conn, ssh.Channel, *ssh.Request), lines ...string) string {
	t.Helper()
	s := offline(t)
	hostKey, err := ssh.ParsePrivateKey([]byte(sshtest.Read(t, s.HostKey.Path)))
	if err != nil {
		t.Fatal(err)
	}
	config.AddHostKey(hostKey)
	port := listen(t, func(tcp net.Conn) {
		conn, channels, requests, err := ssh.NewServerConn(tcp, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for offered := range channels {
			if session, requests, err := offered.Accept(); err == nil {
				exec(conn, session, <-requests)
			}
		}
	})
	return s.ClientConfig(t, append(lines, port)...)
}
