// Package boot is what the initrd and the head say to each other, and the node's end of that.
package boot

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"

	"github.com/huddle-hpc/huddle/internal/bundle"
)

// The head's ports on the boot network, beside the standard ones.
const (
	HTTPPort  = 9870 // iPXE's script, the kernel and the initrd: nothing secret
	AdmitPort = 9871 // this protocol
	LogPort   = 9872 // syslog, by TCP and UDP
)

// Where the initrd leaves the node's own ssh key and the head's signature of it.
const (
	HostKeyPath  = "/etc/ssh/ssh_host_ed25519_key"
	HostCertPath = HostKeyPath + "-cert.pub"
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

// String returns the words for the kernel.
func (l Line) String() string { return "" }

// ParseLine reads /proc/cmdline.
func ParseLine(text string) (Line, error) { return Line{}, errors.ErrUnsupported }

// WriteManifest writes the hashes of an image's pieces.
func WriteManifest(w io.Writer, image *os.File) error { return errors.ErrUnsupported }

// A Plan is what the head tells a node that it admits.
type Plan struct {
	Name      string
	Shared    bool
	Overlay   string // the size, as tmpfs takes it
	ImageSize int64
	MTU       int
	Files     bundle.Bundle
	// HostKey, which never left the node, and HostCert are the contents of their files.
	HostKey, HostCert []byte
}

// A Session is a node's dealings with the head during one boot. Every call waits for an
// absent head, and carries on with one that was restarted.
type Session struct{ Plan Plan }

// Join makes the node's keys and has it admitted. say tells the console what it waits for.
func Join(ctx context.Context, line Line, say func(string)) (*Session, error) {
	return nil, errors.ErrUnsupported
}

// Fetch fills a file with the verified image, from other booting nodes where it can.
// It returns when it is whole and no other node needs this one.
func (s *Session) Fetch(ctx context.Context, into *os.File) error { return errors.ErrUnsupported }

// Remote returns what OpenRemote needs, for another process. It holds no secret of the node's files.
func (s *Session) Remote() []byte { return nil }

// OpenRemote reads an image on demand. Reads are verified, may be concurrent, and wait for an absent head.
func OpenRemote(remote []byte, say func(string)) (io.ReaderAt, error) {
	return nil, errors.ErrUnsupported
}

// Finish tells the head that the system is about to start, or why it will not.
func (s *Session) Finish(ctx context.Context, failure error) {}
