package standing

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// protocol is the version of what follows, and of what goes into an identity.
const protocol = 2

// A request heads each stream from a command to the daemon.
type request struct {
	Verb    string
	Service string `json:",omitempty"`
	Wish    wish   `json:",omitzero"`
}

const (
	// verbVisit is answered with a grant, after which the stream leads to the service.
	verbVisit = "visit"
	// verbJoin sends a joining, and is answered with prompts and an arrival for each node.
	verbJoin = "join"
	// verbLeave sends a list of names.
	verbLeave = "leave"
	// verbStatus is answered with a Status.
	verbStatus = "status"
)

const (
	kindGrant link.Kind = iota
	kindPiece           // of a large value
	kindEnd
	kindArrival
	kindPrompt
	kindSecret
	kindNoSecret
)

// A wish describes a login.
type wish struct {
	Node     string // as in the roster
	Identity string
	Agent    string // empty: any
	Sudo     bool
	Silence  time.Duration // zero: any
}

// isMetBy reports whether a login that was made for another wish will do. One made
// with sudo still has the agent that ran sudo.
func (w wish) isMetBy(login wish) bool {
	return w.Identity == login.Identity && (w.Agent == "" || w.Agent == login.Agent) && (login.Sudo || !w.Sudo) &&
		(w.Silence == 0 || w.Silence == cmp.Or(login.Silence, tree.DefaultSilence))
}

// A grant describes the login that a visit was lent.
type grant struct {
	Via     []string `json:",omitempty"`
	Through []string `json:",omitempty"` // the same, named as in the roster
	Silence time.Duration
}

type joining struct {
	Plan  roster.Plan
	Env   [][]byte // not strings, which JSON would force into UTF-8
	Idle  time.Duration
	Limit int
}

type arrival struct {
	Index int // among the plan's nodes
	Via   []string
	Login time.Duration
	Error string
}

func open(daemon *link.Link, r request) (*link.Stream, error) {
	header, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	return daemon.Open(header)
}

// sendLarge sends a value that may not fit in one message.
func sendLarge(stream *link.Stream, value any) error {
	if err := json.NewEncoder(stream.Writer(kindPiece)).Encode(value); err != nil {
		return err
	}
	return stream.Send(kindEnd, nil)
}

func recvLarge(stream *link.Stream, value any) error {
	for whole := (link.Message{}); ; {
		m, err := stream.Recv()
		if err != nil {
			return err
		}
		if m.Kind == kindEnd {
			return whole.Decode(value)
		}
		whole.Data = append(whole.Data, m.Data...)
	}
}
