// Package status says how each node stands, from the board and what can be inferred
// from it. A node is ready only on the word of a running serve.
package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/discovery"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/packages"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// Call is the control call that takes the names of nodes, and replies with Live.
const Call = "status"

// Live is what serve knows.
type Live struct {
	Records   map[string]board.Record
	Strangers []discovery.Stranger
}

// Handle has serve answer Call.
func Handle(calls control.Calls, b *board.Board, strangers func() []discovery.Stranger) {
	control.Handle(calls, Call, func(_ context.Context, nodes []string, reply func(Live) error) error {
		records := make(map[string]board.Record, len(nodes))
		for _, node := range nodes {
			records[node] = b.Get(node)
		}
		return reply(Live{records, strangers()})
	})
}

// Stages that are shown beside the board's.
const (
	Unseen board.Stage = "unseen"
	// Unknown stands for ready and lost while serve is not running.
	Unknown board.Stage = "unknown"
)

// A Node is how one stands.
type Node struct {
	Node    string      `json:"node"`
	Role    string      `json:"role,omitempty"`
	MAC     string      `json:"mac,omitempty"`
	Address netip.Addr  `json:"address,omitzero"`
	Stage   board.Stage `json:"stage"`
	Since   time.Time   `json:"since,omitzero"`
	// Image and Version are what it runs, or else the image that it is to boot.
	Image   string `json:"image,omitempty"`
	Version int    `json:"version,omitempty"`
	// Trouble says why it has stopped, or has not begun.
	Trouble string `json:"trouble,omitempty"`
	// Stale says why it lacks what was applied, and Reboot what waits for a reboot.
	Stale  string   `json:"stale,omitempty"`
	Reboot []string `json:"reboot,omitempty"`
}

// Notes returns all that needs attention.
func (n Node) Notes() string {
	var notes []string
	for _, note := range [][2]string{{"", n.Trouble}, {"not up to date: ", n.Stale}, {"needs a reboot: ", strings.Join(n.Reboot, ", ")}} {
		if note[1] != "" {
			notes = append(notes, note[0]+note[1])
		}
	}
	return strings.Join(notes, "; ")
}

// A Report is for some nodes.
type Report struct {
	Serving   bool
	Nodes     []Node
	Strangers []discovery.Stranger
}

// Read asks serve, or without it reads what it last stored.
func Read(ctx context.Context, p paths.Paths, nodes []*config.Node) (Report, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("huddle-head serve is running, but does not answer"))
	defer cancel()
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name
	}
	var live Live
	err := control.Call(ctx, p, Call, names, func(l Live) error { live = l; return nil })
	report := Report{Serving: err == nil, Strangers: live.Strangers}
	if errors.Is(err, control.ErrNotServing) {
		live.Records, err = board.Read(p)
	}
	if err != nil {
		return report, err
	}
	report.Nodes = Describe(p, nodes, live.Records, report.Serving)
	return report, nil
}

// Describe is for a caller that has the board's records already.
func Describe(p paths.Paths, nodes []*config.Node, records map[string]board.Record, serving bool) []Node {
	described, images := make([]Node, 0, len(nodes)), map[string]current{}
	for _, n := range nodes {
		latest, known := images[n.Image]
		if !known && n.Image != "" {
			latest.version, latest.err = image.Store{Paths: p}.Current(n.Image)
			latest.levels = packages.ReadLevels(p, n.Image)
			images[n.Image] = latest
		}
		described = append(described, describe(n, records[n.Name], latest, serving))
	}
	return described
}

// current is an image's version of the moment. All is nil for a node that has no image.
type current struct {
	version *image.Version
	err     error
	levels  packages.Levels
}

// stalls says how long a stage may take, and what it means if it takes longer.
var stalls = map[board.Stage]struct {
	after time.Duration
	cause string
}{
	board.Address:  {time.Minute, "it was offered an address but never ran iPXE: does the head's firewall let TFTP in, and is Secure Boot off?"},
	board.Loader:   {2 * time.Minute, fmt.Sprintf("it has iPXE but never asked for its script: does its switch port forward at once, does the head's firewall let port %d in, and is Secure Boot off?", boot.HTTPPort)},
	board.Script:   {5 * time.Minute, "it has its script but never got the kernel and initrd: has it too little memory, or a bad link?"},
	board.Kernel:   {3 * time.Minute, fmt.Sprintf("it has the kernel but never called the head: does the image have its card's driver, and the head's firewall let port %d in? See its console", boot.AdmitPort)},
	board.Image:    {10 * time.Minute, "it has not finished getting its image: see its console"},
	board.Starting: {5 * time.Minute, "its system has not let the head log in by ssh: see its log and its console"},
}

func describe(n *config.Node, r board.Record, latest current, serving bool) Node {
	d := Node{Node: n.Name, Role: n.Role, Address: n.Address, Stage: r.Stage, Since: r.Since, Image: n.Image, Trouble: r.Trouble}
	if n.MAC != (config.MAC{}) {
		d.MAC = n.MAC.String()
	}
	switch r.Stage {
	case board.Unseen:
		d.Stage, d.Since = Unseen, time.Time{}
	case board.Image, board.Starting, board.Ready, board.Lost:
		if r.Image != "" {
			d.Image, d.Version = r.Image, r.Version
		}
	}
	if r.Stage == board.Ready {
		d.Stale, d.Reboot = r.Stale, r.Reboot
		if v := latest.version; v != nil && d.Version != 0 && d.Image == v.Image && latest.levels.Version(n.Name, r) != v.Number {
			d.Reboot = append([]string{fmt.Sprintf("the image is now at version %d", v.Number)}, d.Reboot...)
		}
	}
	wasReady := r.Stage == board.Ready || r.Stage == board.Lost
	if wasReady && !serving {
		d.Stage, d.Since = Unknown, time.Time{}
	}
	switch stall, can := stalls[r.Stage]; {
	case n.Image != "" && d.MAC == "" && (r.Stage == board.Unseen || r.Stage == board.Lost):
		d.Trouble = `no MAC yet: run "huddle-head node discover"`
	case d.Trouble != "" || wasReady:
	case latest.err != nil && d.Version == 0:
		d.Trouble = latest.err.Error()
	case can && serving && time.Since(r.Since) > stall.after:
		d.Trouble = stall.cause
	case can && r.Stopped != board.Unseen:
		d.Trouble = fmt.Sprintf("its last try stopped at %s: %s", r.Stopped, cmp.Or(r.StoppedBy, stalls[r.Stopped].cause))
	}
	return d
}
