// Package ranks runs one node's share of a parallel job, and serves it PMI.
//
// The root sends the [Plan]. The node checks it and starts nothing until it is told to.
// Each rank has a session of its own, which is ended once the rank has exited. Ranks that
// outnumber the CPUs share the agent's, which is cleared after the last. When the root
// says stop or goes away, all of their processes get SIGTERM and, a second later, SIGKILL.
// The stream ends without an error only once the job's processes and files are gone.
//
// The node reports and the root judges: no rank's end stops another by itself.
package ranks

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/cores"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/pmi"
)

// Name is the name of the service.
const Name = "ranks"

const (
	// Either way. A long message is pieces, and then its last part under its own kind.
	kindPiece link.Kind = iota
	kindFence           // long: a node's part, or all the parts

	// From the root.
	kindPlan // long: the node's index, then the plan
	kindStart
	kindStdin
	kindStdinEnd
	kindSignal
	kindStop

	// From the node.
	kindReadiness
	kindStarted // the pids
	kindStdout  // the rank, then the bytes
	kindStderr
	kindTaken // one piece of input
	kindJoined
	kindAbort
	kindExit
	kindDone // the rank, whose output is over
)

const (
	// MaxRanks is the most that one node runs.
	MaxRanks = 4096
	// MaxGathered is the most that all nodes together give to one fence.
	MaxGathered = 1 << 30
	// maxPlan is more than Linux lets a command line and its environment hold.
	maxPlan = 64 << 20
)

// A Plan is the whole job, and is the same for every node.
type Plan struct {
	Name     string // as in pmi.Job
	Nodes    []string
	Ranks    []Run
	Programs []Program
	// Environment and Folder are the user's, of which a node takes what suits it.
	Environment Words
	Folder      []byte
	Binding     cores.Policy
	Hold        bool
}

// A Run is some ranks in a row that have the same program: Count on Node, and as many on
// each of the More nodes after it. So a regular placement stays short, as every node is sent it.
type Run struct {
	Node    int `json:"n,omitempty"`
	More    int `json:"m,omitempty"`
	Program int `json:"p,omitempty"`
	Count   int `json:"c"`
}

// Runs folds ranks.
func Runs(ranks []pmi.Rank) (runs []Run) {
	for len(ranks) > 0 {
		first, count := ranks[0], 1
		for count < len(ranks) && ranks[count] == first {
			count++
		}
		ranks = ranks[count:]
		if last := len(runs) - 1; last >= 0 && runs[last] == (Run{first.Node - runs[last].More - 1, runs[last].More, first.Program, count}) {
			runs[last].More++
		} else {
			runs = append(runs, Run{Node: first.Node, Program: first.Program, Count: count})
		}
	}
	return runs
}

func unfold(runs []Run) (ranks []pmi.Rank) {
	for _, run := range runs {
		for i := range (1 + run.More) * run.Count {
			ranks = append(ranks, pmi.Rank{Node: run.Node + i/run.Count, Program: run.Program})
		}
	}
	return ranks
}

// A Program is what some ranks run.
type Program struct {
	Args, Env Words
	Folder    []byte
}

// Words hold no NUL, and travel byte for byte, where JSON would force them into UTF-8.
type Words []string

// MarshalJSON implements json.Marshaler.
func (w Words) MarshalJSON() ([]byte, error) {
	var joined []byte
	for _, word := range w {
		joined = append(append(joined, word...), 0)
	}
	return json.Marshal(joined)
}

// UnmarshalJSON implements json.Unmarshaler.
func (w *Words) UnmarshalJSON(data []byte) error {
	var joined []byte
	err := json.Unmarshal(data, &joined)
	words := strings.Split(string(joined), "\x00")
	*w = words[:len(words)-1]
	return err
}

// Readiness is a node's answer to the plan.
type Readiness struct {
	Refusal string `json:",omitempty"` // why no rank can start
	Missing bool   `json:",omitempty"` // the refusal is over a program or folder
	// Elsewhere says that ranks start in the agent's folder, for want of the user's.
	Elsewhere bool `json:",omitempty"`
}

// An Abort is a rank's wish that the job end.
type Abort struct {
	Rank, Code int
	Message    string
}

// An Exit is the end of a rank's process. Some of its output may be yet to come.
type Exit struct {
	Rank int
	connect.Exit
	Stage  pmi.Stage
	NotRun string `json:",omitempty"` // why it could not be started
}

func sendLong(stream *link.Stream, kind link.Kind, data []byte) error {
	const piece = 64 << 10
	for ; len(data) > piece; data = data[piece:] {
		if err := stream.Send(kindPiece, data[:piece]); err != nil {
			return err
		}
	}
	return stream.Send(kind, data)
}

// A receiver puts long messages together. Others may come between their pieces.
type receiver struct {
	stream *link.Stream
	begun  []byte
}

func (r *receiver) next(limit int) (link.Message, error) {
	for {
		m, err := r.stream.Recv()
		if err != nil || m.Kind > kindPlan {
			return m, err
		}
		if len(r.begun)+len(m.Data) > limit {
			return m, fmt.Errorf("%w: a message is longer than %d MiB", link.ErrProtocol, limit>>20)
		}
		if r.begun = append(r.begun, m.Data...); m.Kind != kindPiece {
			m.Data, r.begun = r.begun, nil
			return m, nil
		}
	}
}

func clip(text string) string { return text[:min(len(text), link.MaxReason)] }
