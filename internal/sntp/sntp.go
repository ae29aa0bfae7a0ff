// Package sntp is both ends of SNTP (RFC 4330). The head tells its time, so that nodes agree
// with it even where it has no time server. The minimal image asks, since Debian's busybox has no ntpd.
package sntp

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Argument makes huddle set the clock. The server's address follows.
const Argument = "minimal-clock"

const tolerance = 50 * time.Millisecond

// Set asks a server once, and steps a clock that is off.
func Set(server string) error {
	off, err := offset(net.JoinHostPort(server, strconv.Itoa(Port)))
	if err != nil || off.Abs() < tolerance {
		return err
	}
	now := unix.NsecToTimeval(time.Now().Add(off).UnixNano())
	return unix.Settimeofday(&now)
}

// offset returns how far the server is ahead.
func offset(address string) (time.Duration, error) {
	conn, err := net.Dial("udp", address)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	request := packet{Flags: version4 | client, Transmit: timestamp(rand.Uint64())} // the reply repeats that
	sent, datagram := time.Now(), request.encode()
	_, err = conn.Write(datagram)
	if err = errors.Join(err, conn.SetDeadline(sent.Add(5*time.Second))); err != nil {
		return 0, err
	}
	n, err := conn.Read(datagram)
	back := time.Now()
	if err != nil {
		return 0, err
	}
	reply := decode(datagram[:n])
	if !reply.answers(request) {
		return 0, errors.New("the answer holds no time")
	}
	return reply.Received.time().Sub(sent)/2 + reply.Transmit.time().Sub(back)/2, nil
}

func (p packet) answers(request packet) bool {
	return p.Flags&modeBits == server && p.Flags&unsynchronised != unsynchronised && 0 < p.Stratum && p.Stratum <= lastStratum &&
		p.Originated == request.Transmit && p.Transmit != 0
}
