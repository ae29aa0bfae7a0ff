package connect

import (
	"net"
	"syscall"
)

// AckPromptly returns a connection that acknowledges small reads at once. sshd and bash leave
// Nagle's algorithm on, so whenever they write twice in a row a delayed ACK would cost 40 ms.
func AckPromptly(conn *net.TCPConn) net.Conn {
	raw, err := conn.SyscallConn()
	if err != nil {
		return conn
	}
	return promptAcker{conn, raw}
}

// A promptAcker hides all but net.Conn's methods, so that no copy can pass Read by.
type promptAcker struct {
	net.Conn
	raw syscall.RawConn
}

func (c promptAcker) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err == nil && n < len(p) {
		_ = c.raw.Control(func(fd uintptr) { // failing costs only time
			_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1)
		})
	}
	return n, err
}
