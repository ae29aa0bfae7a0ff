package sshd

import (
	"net"
	"slices"
	"sync"
)

// A lobby holds the connections that have not logged in yet, the oldest first.
type lobby struct {
	mu      sync.Mutex
	waiting []net.Conn
}

// enter makes room at the cost of the address that has the most, so that no other machine can keep the head out.
func (l *lobby) enter(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting = append(l.waiting, conn); len(l.waiting) <= loginsAtOnce {
		return
	}
	counts, most := map[string]int{}, 0
	for _, c := range l.waiting {
		counts[origin(c)]++
		most = max(most, counts[origin(c)])
	}
	oldest := slices.IndexFunc(l.waiting, func(c net.Conn) bool { return counts[origin(c)] == most })
	l.waiting[oldest].Close()
	l.waiting = slices.Delete(l.waiting, oldest, oldest+1)
}

func (l *lobby) leave(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = slices.DeleteFunc(l.waiting, func(c net.Conn) bool { return c == conn })
}

func origin(conn net.Conn) string {
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	return host
}
