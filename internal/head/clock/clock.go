// Package clock tells nodes the head's time.
package clock

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/listen"
	"github.com/huddle-hpc/huddle/internal/sntp"
)

// Serve answers the machines of a network until ctx ends.
func Serve(ctx context.Context, conn *net.UDPConn, network netip.Prefix) error {
	return listen.Datagrams(ctx, conn, func(datagram []byte, from netip.AddrPort) {
		if reply := sntp.Reply(datagram, time.Now()); reply != nil && network.Contains(from.Addr()) {
			_, _ = conn.WriteToUDPAddrPort(reply, from) // the node asks again
		}
	})
}
