package wire

import (
	"bytes"
	"os"
	"syscall"
)

// unpaced takes a socket off BBR, which spreads a long message over time and so halves its
// rate on a cluster's own network. Any other algorithm stays. Every user may choose Reno.
func unpaced(_, _ string, socket syscall.RawConn) error {
	if usual, _ := os.ReadFile("/proc/sys/net/ipv4/tcp_congestion_control"); !bytes.HasPrefix(usual, []byte("bbr")) {
		return nil
	}
	return socket.Control(func(fd uintptr) {
		_ = syscall.SetsockoptString(int(fd), syscall.IPPROTO_TCP, syscall.TCP_CONGESTION, "reno") // it is only slower without
	})
}
