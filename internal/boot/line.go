package boot

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// A Line is Huddle's part of the kernel's command line. Every user of the node can read it.
type Line struct {
	Head netip.AddrPort
	// HeadKey identifies the head's TLS key.
	HeadKey string
	MAC     net.HardwareAddr
	Address netip.Prefix
	// Image and Version are those that the kernel came from.
	Image   string
	Version int
	// Settings stands for all that was fixed when the script was fetched, such as the kernel's arguments.
	Settings string
}

// KeyName is a public key as one word.
func KeyName(key ed25519.PublicKey) string { return base64.RawURLEncoding.EncodeToString(key) }

// String returns the words for the kernel, which passes none with a dot on to init.
func (l Line) String() string {
	return fmt.Sprintf("huddle.head=%s huddle.key=%s huddle.mac=%s huddle.address=%s huddle.image=%s huddle.version=%d huddle.settings=%s",
		l.Head, l.HeadKey, l.MAC, l.Address, l.Image, l.Version, l.Settings)
}

// KernelArgs splits /proc/cmdline as the kernel does. Spaces between quotes part nothing, the
// quotes around an argument or its value go, and what follows "--" is init's.
func KernelArgs(text string) (args []string) {
	quoted := false
	for arg := range strings.FieldsFuncSeq(text, func(r rune) bool {
		quoted = quoted != (r == '"')
		return !quoted && r <= ' '
	}) {
		arg, opened := strings.CutPrefix(arg, `"`)
		if name, value, _ := strings.Cut(arg, "="); strings.HasPrefix(value, `"`) {
			arg, opened = name+"="+value[1:], true
		}
		if opened {
			arg = strings.TrimSuffix(arg, `"`)
		}
		if arg == "--" {
			break
		}
		args = append(args, arg)
	}
	return args
}

// ParseLine reads /proc/cmdline.
func ParseLine(text string) (l Line, err error) {
	values := map[string]string{}
	for _, arg := range KernelArgs(text) {
		name, value, _ := strings.Cut(arg, "=")
		values[name] = value
	}
	word := func(text string) (string, error) { return text, nil }
	parse(values, "huddle.head", &l.Head, netip.ParseAddrPort, &err)
	parse(values, "huddle.key", &l.HeadKey, word, &err)
	parse(values, "huddle.mac", &l.MAC, net.ParseMAC, &err)
	parse(values, "huddle.address", &l.Address, netip.ParsePrefix, &err)
	parse(values, "huddle.image", &l.Image, word, &err)
	parse(values, "huddle.version", &l.Version, strconv.Atoi, &err)
	parse(values, "huddle.settings", &l.Settings, word, &err)
	return l, err
}

// parse leaves the first error in failure.
func parse[T any](values map[string]string, name string, into *T, read func(string) (T, error), failure *error) {
	text, given := values[name]
	value, err := read(text)
	switch {
	case *failure != nil:
	case !given:
		*failure = fmt.Errorf("the kernel's command line lacks %s", name)
	case err != nil:
		*failure = fmt.Errorf("%s on the kernel's command line: %w", name, err)
	default:
		*into = value
	}
}
