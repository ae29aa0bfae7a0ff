package config

import (
	"errors"
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/yamlfile"
)

// A check returns a scalar's usual spelling, or an error that follows the quoted text. Between
// them they keep out whatever could leave its place in a script, a unit, fstab or ssh_config.
type check func(text string) (string, error)

const longestText = 4096

func matching(pattern, otherwise string) check {
	whole := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) }) // or every command would wait for all
	return func(text string) (string, error) {
		if len(text) > longestText || !whole().MatchString(text) {
			return "", errors.New(otherwise)
		}
		return text, nil
	}
}

const labelPattern = `[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?`

var (
	hostLabel     = matching(labelPattern, "must be at most 63 letters, digits and inner dashes")
	hostLabels    = matching(labelPattern+`(\.`+labelPattern+`)*`, "is not a host name, which has only letters, digits and inner dashes, and at most 63 between dots")
	label         = matching(`\w[\w.-]{0,63}`, "must be at most 64 letters, digits and . _ -, and start with a letter or digit")
	variable      = matching(`[A-Za-z_]\w*`, "must be letters, digits and _, so that a template can name it")
	interfaceName = matching(`\w[\w.-]{0,14}`, "is not an interface's name, which has at most 15 letters, digits and . _ -")
	unit          = matching(`\w[\w.:@-]{0,200}`, "is not a service's name, such as slurmd or getty@tty2.service")
	account       = matching(`\w[\w.-]{0,31}`, "is not an account's name or number")
	packageName   = matching(`[\w@][\w.+:~=/@^-]*`, "is not a package's name")
	mountWord     = matching(`[\w/\[][\w./:@=,+~\[\]-]*`, "may hold only letters, digits and . _ - / : @ = , + ~ [ ]")
	plainPath     = matching(`/[\w./:@+=,-]*`, "must start with /, and hold only letters, digits and . _ - / : @ + = ,")
	argument      = matching(`[^\pC-][^\pC]*`, "must be one line of text that does not start with a dash")
	kernelWord    = matching(`\w[\w.,:=/@+!*%()\[\]~^-]*`, "may hold only letters, digits and . , : = / @ + ! * % ( ) [ ] ~ ^ _ -")
	mode          = matching(`(0o?)?[0-7]{3,4}`, "is not a mode in octal, such as 0644")
	mtu           = number(68, 65520)
)

func oneLine(text string) (string, error) { return lineOf(text, isHidden) }

// prose is a line for people to read, whose script or emoji may need signs that join others.
func prose(text string) (string, error) {
	return lineOf(text, func(r rune) bool {
		isEmoji := r >= 0x1f000 && r <= 0x1faff || r >= 0xe0020 && r <= 0xe007f // also those newer than Go's tables; the tags of flags
		return isHidden(r) && !unicode.Is(unicode.Join_Control, r) && !isEmoji
	})
}

func isHidden(r rune) bool { return !unicode.IsGraphic(r) }

func lineOf(text string, refused func(rune) bool) (string, error) {
	switch at := strings.IndexFunc(text, refused); {
	case text == "" || strings.ContainsFunc(text, yamlfile.IsLineBreak):
		return "", errors.New("must be one line of text, and not empty")
	case len(text) > longestText:
		return "", fmt.Errorf("is longer than %d bytes", longestText)
	case !utf8.ValidString(text):
		return "", errors.New("is not UTF-8 text")
	case at >= 0:
		r, _ := utf8.DecodeRuneInString(text[at:])
		return "", fmt.Errorf("holds the character %U, which does not print", r)
	}
	return text, nil
}

func roleName(text string) (string, error) {
	if text == EveryNode {
		return "", errors.New("is the group of every node; what they all have goes under defaults")
	}
	return label(text)
}

func anyText(text string) (string, error) {
	if strings.ContainsRune(text, 0) {
		return "", errors.New("holds a NUL")
	}
	return text, nil
}

func choice[T ~string](choices ...T) check {
	var known []string
	for _, c := range choices {
		known = append(known, string(c))
	}
	return func(text string) (string, error) {
		if lower := strings.ToLower(text); slices.Contains(known, lower) {
			return lower, nil
		}
		return "", errors.New("is not known" + nearest(text, known))
	}
}

func number(least, most int) check {
	return func(text string) (string, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return "", fmt.Errorf("is not a whole number from %d to %d", least, most)
		}
		return strconv.Itoa(n), nil
	}
}

func boolean(text string) (string, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return "true", nil
	case "false", "no", "off":
		return "false", nil
	}
	return "", errors.New("is neither true nor false")
}

func architecture(text string) (string, error) {
	return choice("amd64", "arm64")(strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(text))
}

var sizePattern = regexp.MustCompile(`^([1-9]\d{0,6}) ?(?:([kmgt])(?:i?b)?|(%))$`)

func size(text string) (string, error) {
	parts := sizePattern.FindStringSubmatch(strings.ToLower(text))
	if parts == nil || parts[3] != "" && len(parts[1]) > 2 && parts[1] != "100" {
		return "", errors.New("is not a size, such as 512m or 2g, or a share of memory up to 100%")
	}
	return parts[1] + parts[2] + parts[3], nil
}

func hostName(text string) (string, error) {
	last := text[strings.LastIndexByte(text, '.')+1:]
	if len(text) > 253 || strings.EqualFold(text, "localhost") || last != "" && strings.TrimFunc(last, unicode.IsDigit) == "" {
		return "", errors.New("cannot be a host's name: it is a number, localhost or too long")
	}
	return hostLabels(text)
}

func domain(text string) (string, error) {
	if len(text) > 180 {
		return "", errors.New("leaves no room for the nodes' names")
	}
	return hostName(strings.ToLower(strings.TrimSuffix(text, ".")))
}

func kernelArg(text string) (string, error) {
	if name, _, _ := strings.Cut(text, "="); name == "initrd" || name == "rdinit" || name == "huddle" || strings.HasPrefix(name, "huddle.") {
		return "", errors.New("is set by Huddle itself")
	}
	return kernelWord(text)
}

func filePath(text string) (string, error) {
	if _, err := oneLine(text); err != nil || text == "/" || !path.IsAbs(text) || path.Clean(text) != text {
		return "", errors.New("must be a path from /, with no .. or doubled or final slash")
	}
	return text, nil
}

func mountPoint(text string) (string, error) {
	if _, err := plainPath(text); err != nil {
		return "", err
	}
	return filePath(strings.TrimSuffix(text, "/"))
}

func device(text string) (string, error) {
	if !strings.HasPrefix(text, "/dev/") {
		return "", errors.New("is not a device, such as /dev/disk/by-path/pci-0000:00:17.0-ata-1")
	}
	return mountPoint(text)
}

func macText(text string) (string, error) {
	mac, err := ParseMAC(text)
	return mac.String(), err
}

func macPrefix(text string) (string, error) {
	prefix, err := ParseMACPrefix(text)
	return prefix.String(), err
}

func addressText(text string) (string, error) {
	if a, err := netip.ParseAddr(text); err != nil || !a.Is4() || a.IsUnspecified() || a.IsMulticast() {
		return "", errors.New("is not a machine's IPv4 address, such as 10.0.1.1")
	}
	return text, nil
}

func addressOrPrefix(text string) (string, error) {
	if p, err := netip.ParsePrefix(text); err == nil && p.Addr().Is4() && p.Bits() > 0 {
		return text, nil
	}
	return addressText(text)
}

func networkRange(text string) (string, error) {
	p, err := netip.ParsePrefix(text)
	if err != nil || !p.Addr().Is4() || p.Bits() == 0 {
		return "", errors.New("is not an IPv4 network, such as 10.0.0.0/16")
	}
	return p.Masked().String(), nil
}

func resolver(text string) (string, error) {
	if a, err := netip.ParseAddr(text); err == nil {
		return netip.AddrPortFrom(a, 53).String(), nil
	} else if _, err := netip.ParseAddrPort(text); err != nil {
		return "", errors.New("is not an address, such as 192.0.2.53 or 192.0.2.53:5353")
	}
	return text, nil
}

func publicKey(text string) (string, error) {
	text = strings.TrimSpace(text)
	if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text)); err != nil {
		return "", errors.New("is not a public key, as a line of authorized_keys has it")
	}
	return oneLine(text)
}

// CheckName returns an error, to follow the quoted text, unless that is fit to name a host.
func CheckName(text string) error {
	_, err := hostName(text)
	return err
}
