package sntp

import (
	"encoding/binary"
	"time"
)

// Port is NTP's.
const Port = 123

// A packet is a request or a reply.
type packet struct {
	Flags, Stratum                          uint8 // the flags are the leap warning, the version and the mode
	Poll, Precision                         int8
	RootDelay, RootDispersion               uint32
	Reference                               [4]byte
	Updated, Originated, Received, Transmit timestamp
}

const (
	modeBits, client, server = 7, 3, 4
	versionBits, version4    = 7 << 3, 4 << 3
	unsynchronised           = 3 << 6
	lastStratum              = 15
)

// decode returns an empty packet for a datagram that is too short.
func decode(datagram []byte) (p packet) {
	_, _ = binary.Decode(datagram, binary.BigEndian, &p)
	return p
}

func (p packet) encode() []byte {
	datagram, _ := binary.Append(nil, binary.BigEndian, p) // its size is fixed
	return datagram
}

// A timestamp is seconds since 1900, with 32 bits of fraction.
type timestamp uint64

const unixEpoch = 2208988800

func stamp(t time.Time) timestamp {
	return timestamp(t.Unix()+unixEpoch)<<32 | timestamp(t.Nanosecond())<<32/1e9
}

// time counts from 1970, so that it holds past 2036, when the seconds wrap.
func (t timestamp) time() time.Time {
	return time.Unix(int64(uint32(t>>32)-unixEpoch), int64(uint32(t))*1e9>>32)
}

// Reply tells the time to a request. It returns nil for any other datagram.
func Reply(datagram []byte, now time.Time) []byte {
	request, at := decode(datagram), stamp(now)
	if request.Flags&modeBits != client {
		return nil
	}
	return packet{
		Flags: request.Flags&versionBits | server, Poll: request.Poll, Precision: -20,
		Stratum: 10, Reference: [4]byte{127, 127, 1, 1}, // by custom, a local clock of unknown quality, so any real source wins
		Updated: at, Originated: request.Transmit, Received: at, Transmit: at,
	}.encode()
}
