// Package sntp sets the clock of the minimal image, since Debian's busybox has no ntpd.
// It asks once, as RFC 4330 describes, and steps a clock that is off.
package sntp

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// Argument makes huddle set the clock. The server's address follows.
const Argument = "minimal-clock"

const (
	tolerance  = 50 * time.Millisecond
	since1900  = 2208988800
	packetSize = 48
)

// Set corrects the clock from a server on the usual port.
func Set(server string) error {
	off, err := offset(net.JoinHostPort(server, "123"))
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
	request, reply := make([]byte, packetSize), make([]byte, packetSize)
	request[0] = 4<<3 | 3   // version 4, from a client
	rand.Read(request[40:]) // the reply repeats this
	sent := time.Now()
	_, err = conn.Write(request)
	if err = errors.Join(err, conn.SetDeadline(sent.Add(5*time.Second))); err != nil {
		return 0, err
	}
	n, err := conn.Read(reply)
	back := time.Now()
	if err != nil {
		return 0, err
	}
	leap, mode, stratum := reply[0]>>6, reply[0]&7, reply[1]
	if n < packetSize || mode != 4 || leap == 3 || stratum == 0 || !bytes.Equal(reply[24:32], request[40:]) {
		return 0, errors.New("the answer holds no time")
	}
	return timestamp(reply[32:]).Sub(sent)/2 + timestamp(reply[40:]).Sub(back)/2, nil
}

// timestamp counts from 1970, so that it holds past 2036, when the seconds wrap.
func timestamp(b []byte) time.Time {
	return time.Unix(int64(binary.BigEndian.Uint32(b)-since1900), int64(binary.BigEndian.Uint32(b[4:]))*1e9>>32)
}
