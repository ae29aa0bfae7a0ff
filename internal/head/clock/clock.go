// Package clock tells nodes the head's time by SNTP (RFC 4330), so that they agree with
// it even where the head has no time server and no way out.
package clock

import (
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/listen"
)

// Port is NTP's.
const Port = 123

const (
	client, server = 3, 4
	// stratum is the customary one for a clock of unknown quality, so any real source wins.
	stratum = 10
	// unixEpoch is in seconds since 1900.
	unixEpoch = 2208988800
)

type packet struct {
	Mode, Stratum                           uint8 // Mode has the leap warning and the version too
	Poll, Precision                         int8
	RootDelay, RootDispersion               uint32
	Reference                               [4]byte
	Updated, Originated, Received, Transmit uint64
}

func timestamp(t time.Time) uint64 {
	return uint64(t.Unix()+unixEpoch)<<32 | uint64(t.Nanosecond())<<32/1e9
}

// Serve answers the machines of a network until ctx ends.
func Serve(ctx context.Context, conn *net.UDPConn, network netip.Prefix) error {
	return listen.Datagrams(ctx, conn, func(datagram []byte, from netip.AddrPort) {
		received := timestamp(time.Now())
		var query packet
		if _, err := binary.Decode(datagram, binary.BigEndian, &query); err != nil || query.Mode&7 != client || !network.Contains(from.Addr()) {
			return
		}
		const version = 7 << 3
		answer, _ := binary.Append(nil, binary.BigEndian, packet{
			Mode: query.Mode&version | server, Stratum: stratum, Poll: query.Poll, Precision: -20,
			Reference: [4]byte{127, 127, 1, 1}, // by custom, the local clock
			Updated:   received, Originated: query.Transmit, Received: received, Transmit: timestamp(time.Now())})
		_, _ = conn.WriteToUDPAddrPort(answer, from) // the node asks again
	})
}
