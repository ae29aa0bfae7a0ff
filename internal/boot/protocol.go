package boot

import (
	"crypto/ed25519"
	"encoding/binary"
	"encoding/json"
	"io"
	"time"

	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/swarm"
)

const (
	// Protocol is the version of the calls. Both ends must have the same.
	Protocol = 1
	// PiecesProtocol is that of connections for pieces. Nodes with a shared root speak it
	// for as long as they run, through upgrades of the head.
	PiecesProtocol = 1
	// Silence is how long either end of a link may send nothing.
	Silence = 15 * time.Second
	// PrivilegedPorts are those below this, which only root can bind.
	PrivilegedPorts = 1024
)

// A Call is the header of a stream. It has one of Join, Fetch and Finish.
type Call struct {
	Protocol int
	Line     Line
	// Join is answered with an Offer, the files, and KindDone.
	Join *JoinCall `json:",omitempty"`
	// Fetch is answered with orders, and with KindDone once nobody needs the node.
	Fetch *FetchCall `json:",omitempty"`
	// Finish is answered with KindDone.
	Finish *FinishCall `json:",omitempty"`
}

// A JoinCall asks for admission.
type JoinCall struct{ HostKey ed25519.PublicKey }

// A FetchCall asks for a place among the nodes that fetch an image.
type FetchCall struct {
	// Port is where the node serves others.
	Port uint16
	swarm.Progress
}

// A FinishCall ends a boot's dealings.
type FinishCall struct{ Failure string }

// The messages. A stream that ends without KindDone or KindRefusal is tried again.
const (
	KindRefusal   link.Kind = iota // text: why this boot cannot go on
	KindDone                       // nothing
	KindWait                       // text: why the answer will take a while
	KindOffer                      // an Offer
	KindFile                       // a bundle.File, without its data
	KindData                       // more data of that file
	KindInterval                   // the time.Duration between reports
	KindOrder                      // a swarm.Order
	KindReport                     // from the node: a swarm.Report
	KindComplaint                  // from the node: a Complaint
)

// A Refusal is the head's last word. The node's best course is to boot again.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// A Plan is what the head tells a node that it admits.
type Plan struct {
	Name      string
	Shared    bool
	Overlay   string // the size, as tmpfs takes it
	ImageSize int64
	MTU       int
	Files     bundle.Bundle `json:"-"`
	// HostKey, which never left the node, HostPublic and HostCert are the contents of their files.
	HostKey, HostPublic []byte `json:"-"`
	HostCert            []byte
}

// An Offer admits a node.
type Offer struct {
	Plan Plan
	// Token opens this version's pieces, at the head and at peers.
	Token swarm.Token
	// Index describes the Hashes of the image's manifest.
	Index Manifest
}

// A Complaint says that an order failed.
type Complaint struct {
	Serial int
	// Piece was wrong or missing. It is negative if the connection failed.
	Piece int
}

// PiecesMark begins a connection for pieces, as no TLS record does. A length of two bytes
// and a PiecesCall follow, and the head answers with a line that is empty unless it refuses.
const PiecesMark = 'P'

// A PiecesCall asks for one version's pieces.
type PiecesCall struct {
	Protocol int
	Image    string
	Version  int
	Proof    []byte
	// Swarm says that a swarm's request follows. Otherwise any number of Spans do.
	Swarm bool
}

// MaxSpan is the most that one Span asks for.
const MaxSpan = 8 * PieceSize

// A Span asks for bytes, which are sent bare, and as zeros if they cannot be read.
type Span struct {
	// OfHashes is false for the image itself.
	OfHashes bool
	Offset   int64
	Length   uint32
}

func (c PiecesCall) write(w io.Writer) error {
	text, err := json.Marshal(c)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint16([]byte{PiecesMark}, uint16(len(text))), text...))
	}
	return err
}

// ReadPiecesCall reads the beginning of a connection for pieces.
func ReadPiecesCall(r io.Reader) (c PiecesCall, err error) {
	var start [3]byte
	if _, err := io.ReadFull(r, start[:]); err != nil {
		return c, err
	}
	text := make([]byte, binary.BigEndian.Uint16(start[1:]))
	if _, err := io.ReadFull(r, text); err != nil {
		return c, err
	}
	return c, json.Unmarshal(text, &c)
}
