package config

import (
	"encoding/hex"
	"errors"
	"net"
	"strings"
)

// A MAC is an Ethernet address. The zero value is none.
type MAC [6]byte

func (m MAC) String() string { return net.HardwareAddr(m[:]).String() }

// ParseMAC reads a card's address in either case: with colons, dashes, Cisco's dots or no separator.
func ParseMAC(text string) (MAC, error) {
	bytes := macBytes(text)
	switch {
	case len(bytes) != len(MAC{}):
		return MAC{}, errors.New("is not a MAC, such as 52:54:00:12:34:56")
	case MAC(bytes) == MAC{} || bytes[0]&1 != 0:
		return MAC{}, errors.New("cannot be a card's MAC: it is all zeros, or a multicast address")
	}
	return MAC(bytes), nil
}

// ParseMACPrefix reads a MAC or its first bytes.
func ParseMACPrefix(text string) (net.HardwareAddr, error) {
	bytes := macBytes(strings.TrimRight(text, ":-*"))
	if len(bytes) == 0 || len(bytes) > len(MAC{}) {
		return nil, errors.New("is not a MAC or the start of one, such as 00:1b:21")
	}
	return bytes, nil
}

func macBytes(text string) []byte {
	groups := strings.Split(strings.Map(func(r rune) rune {
		if r == '-' || r == '.' {
			return ':'
		}
		return r
	}, text), ":")
	var bytes []byte
	for _, group := range groups {
		if len(group) == 1 && len(groups) == len(MAC{}) {
			group = "0" + group // as BSD's arp prints it
		}
		part, err := hex.DecodeString(group)
		if err != nil || len(part) == 0 {
			return nil
		}
		bytes = append(bytes, part...)
	}
	return bytes
}
