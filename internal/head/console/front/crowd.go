package front

import (
	"net"
	"net/http"
	"net/netip"
	"sync"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

// These hold for connections, and again for requests, of which HTTP/2 carries many on one.
// Each request costs serve a descriptor. A class may share an address.
const mostOpen, mostFromOne = 8192, 1024

var errCrowded = api.Errorf(http.StatusTooManyRequests, "the console has too many requests open, from your address or in all; try again shortly")

// A crowd counts what is open, so that neither the head's memory nor all of the room goes to one stranger.
type crowd struct {
	most, mostEach int

	mu    sync.Mutex
	total int
	from  map[netip.Prefix]int
}

// newCrowd takes whether a proxy stands before the front, whose address is then everybody's.
func newCrowd(proxied bool) *crowd {
	c := &crowd{most: mostOpen, mostEach: mostFromOne, from: map[netip.Prefix]int{}}
	if proxied {
		c.mostEach = c.most
	}
	return c
}

// enter returns nil if there is no room. Loopback is everybody's address too, through ssh's tunnels.
func (c *crowd) enter(remote string) (leave func()) {
	peer, _ := netip.ParseAddrPort(remote) // it is the kernel's word
	client := api.Network(peer.Addr())
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total >= c.most || c.from[client] >= c.mostEach && !peer.Addr().IsLoopback() {
		return nil
	}
	c.total++
	c.from[client]++
	return sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.total--
		if c.from[client]--; c.from[client] == 0 {
			delete(c.from, client)
		}
	})
}

func (c *crowd) limitRequests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		leave := c.enter(r.RemoteAddr)
		if leave == nil {
			api.Fail(w, errCrowded)
			return
		}
		defer leave()
		next.ServeHTTP(w, r)
	})
}

// A limitedListener closes at once a connection for which there is no room.
type limitedListener struct {
	net.Listener
	crowd *crowd
}

func (l limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		} else if leave := l.crowd.enter(conn.RemoteAddr().String()); leave != nil {
			return &countedConn{conn.(*net.TCPConn), leave}, nil
		}
		conn.Close()
	}
}

// A countedConn keeps CloseWrite, by which the server gets a refusal to one who is still sending.
type countedConn struct {
	*net.TCPConn
	leave func()
}

func (c *countedConn) Close() error {
	c.leave()
	return c.TCPConn.Close()
}
