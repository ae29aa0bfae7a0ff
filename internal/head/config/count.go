package config

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/nodeset"
)

// A count gives each node of an entry its own address.
type count struct {
	// of is nil until the text is read.
	of func(position int, node string) string
}

// textOf returns what a scalar says of the node being made.
func (l *loader) textOf(v *value) string {
	if v.count == nil {
		return v.text
	}
	return v.count.of(v.layer.position, l.node)
}

// readCounts reads the addresses under a layer's value.
func (l *loader) readCounts(v *value, parent string) {
	for _, inner := range v.inner {
		l.readCounts(inner, v.key)
	}
	if v.count == nil {
		return
	}
	var err error
	if parent == "bmc" && !isNumeric(v.text) {
		v.count.of, err = controllerName(v.text)
	} else if size := v.layer.set.Len(); size == 0 {
		err = errors.New("would be that of many nodes: give addresses under nodes, where they count up through a set")
	} else {
		v.count.of, err = addresses(v.text, size, parent == "bmc")
	}
	if err != nil {
		l.fail(v, "%s: %.80q %v", v.key, hideUser(v.text), err)
	}
}

// hideUser keeps the password in a URL out of messages.
func hideUser(text string) string { return text[strings.LastIndexByte(text, '@')+1:] }

func controllerName(text string) (func(int, string) string, error) {
	host := strings.ReplaceAll(text, "%h", "n")
	var err error
	if name, port, split := net.SplitHostPort(host); split == nil {
		host = name
		_, err = number(1, math.MaxUint16)(port)
	}
	if _, bad := hostLabels(host); bad != nil || err != nil {
		return nil, errors.New("is not a host's name or address, with a port or without")
	}
	return func(_ int, node string) string { return strings.ReplaceAll(text, "%h", node) }, nil
}

// addresses reads FIRST, FIRST-LAST or a set such as 10.0.1.[1-64], with a port or a length after it.
func addresses(text string, size int, controller bool) (func(int, string) string, error) {
	sign, most := "/", 32
	if controller {
		sign, most = ":", math.MaxUint16
	}
	suffix := ""
	if at := strings.LastIndex(text, sign); at > strings.LastIndexByte(text, ']') {
		n, err := number(1, most)(text[at+1:])
		if err != nil {
			return nil, fmt.Errorf("ends in what %w", err)
		}
		text, suffix = text[:at], sign+n
	}
	mismatch := func(have int) error { return fmt.Errorf("has %d addresses, for %d nodes", have, size) }
	if strings.Contains(text, "[") {
		set, err := nodeset.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("is not a set: %w", err)
		} else if set.Len() != size {
			return nil, mismatch(set.Len())
		}
		all := slices.Collect(set.All())
		for _, one := range all {
			if _, err := addressText(one); err != nil {
				return nil, fmt.Errorf("holds %.40s, which %w", one, err)
			}
		}
		return func(i int, _ string) string { return all[i] + suffix }, nil
	}
	from, to, isRange := strings.Cut(strings.ReplaceAll(text, " ", ""), "-")
	if _, err := addressText(from); err != nil {
		return nil, err
	}
	first := toNumber(netip.MustParseAddr(from))
	if isRange {
		if !strings.Contains(to, ".") {
			to = from[:strings.LastIndexByte(from, '.')+1] + to
		}
		if _, err := addressText(to); err != nil {
			return nil, fmt.Errorf("ends in what %w", err)
		} else if have := toNumber(netip.MustParseAddr(to)) - first + 1; have != int64(size) {
			return nil, mismatch(int(max(have, 0)))
		}
	}
	if first+int64(size) > math.MaxUint32 {
		return nil, fmt.Errorf("leaves no room for %d nodes", size)
	}
	return func(i int, _ string) string { return toAddress(first+int64(i)).String() + suffix }, nil
}

func toNumber(a netip.Addr) int64 { return int64(binary.BigEndian.Uint32(a.AsSlice())) }

func toAddress(n int64) netip.Addr {
	return netip.AddrFrom4([4]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)})
}

// splitAddress reads a checked address, or none. The prefix is valid only if a length was given.
func splitAddress(text string) (netip.Addr, netip.Prefix) {
	if text == "" {
		return netip.Addr{}, netip.Prefix{}
	} else if strings.Contains(text, "/") {
		p, _ := netip.ParsePrefix(text)
		return p.Addr(), p
	}
	a, _ := netip.ParseAddr(text)
	return a, netip.Prefix{}
}

// CheckController is CheckName for one BMC's address.
func CheckController(text string) (err error) {
	if isNumeric(text) {
		_, err = addresses(text, 1, true)
	} else {
		_, err = controllerName(text)
	}
	return err
}

func isNumeric(text string) bool { return strings.Trim(text, "0123456789.:-[], ") == "" }
