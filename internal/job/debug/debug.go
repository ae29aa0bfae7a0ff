// Package debug puts a gdb on every rank of a job, and lets them be used as one.
//
// A command goes to some ranks, and what they have to say comes back as [Answer]s, each
// for all the ranks that said the same. Everything is told once: by the call that waited
// for it, or else by the next call on that rank, or by [Session.News]. No call but Wait
// is held up for long by a rank that runs. Breakpoints have the same numbers on all ranks.
//
// A Session is safe for concurrent use. All text in the results came from the nodes, and
// is bounded: print it with care.
package debug

import (
	"fmt"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/job/stacks"
	"github.com/huddle-hpc/huddle/nodeset"
)

// Options apply to a whole session.
type Options struct {
	// GDB is the program's name or path on the nodes. The default is gdb.
	GDB string
	// Patience is how long a call goes on waiting for running ranks when none of them
	// stops. A gdb that is busy with a command gets five times as long.
	Patience time.Duration
	// Sources, if set, is the folder of the user's own code, without links in its path. Only
	// frames in it then count as the user's, and they name their files in full.
	Sources string
}

// A Process is a rank to debug.
type Process struct {
	Rank    int    `json:"rank"`
	Node    string `json:"node"`
	PID     int    `json:"pid"`
	Program string `json:"program"`
}

// A State is what a rank is doing.
type State string

// The states. The last three are final.
const (
	Stopped  State = "stopped"
	Running  State = "running"
	Busy     State = "busy" // its gdb has not answered yet
	Exited   State = "exited"
	Detached State = "detached"
	Lost     State = "lost" // its node or its gdb is gone
)

// Over tells whether the state is final.
func (s State) Over() bool { return s == Exited || s == Detached || s == Lost }

// An Answer is what some ranks said. Where they differ only in an address or an id, the
// text has a star in its place.
type Answer struct {
	Ranks []int `json:"ranks"`
	State State `json:"state"`
	// Stop is the zero Stop unless they have stopped or exited since the last answer.
	Stop Stop `json:"stop,omitzero"`
	// Text is what gdb printed, in whole lines.
	Text string `json:"text,omitempty"`
	// Name and Value are set for a variable, and for the expression of a print command.
	Name  string `json:"name,omitempty"`
	Value string `json:"value,omitempty"`
	Error string `json:"error,omitempty"`
}

// A Reason is why a rank stopped. Rare ones keep gdb's name, such as "fork".
type Reason string

// The usual reasons.
const (
	Started     Reason = "started"
	Attached    Reason = "attached"
	Stepped     Reason = "stepped"
	Breakpoint  Reason = "breakpoint"
	Watchpoint  Reason = "watchpoint"
	Interrupted Reason = "interrupted"
	Signalled   Reason = "signal"
	Trapped     Reason = "failing" // on its way to an abort
	Finished    Reason = "exit"    // with Code
	Killed      Reason = "killed"  // by Signal, if that is known
)

// A Stop says why and where a rank stopped.
type Stop struct {
	Reason Reason `json:"reason"`
	Number int    `json:"number,omitempty"` // of the breakpoint or watchpoint
	Signal string `json:"signal,omitempty"`
	Code   int    `json:"code,omitempty"`
	// Frame is the selected one. If the rank was stopped inside a library, that is the
	// caller which has source, and Inside is the function that it called.
	Frame  stacks.Frame `json:"frame,omitzero"`
	Inside string       `json:"inside,omitempty"`
}

// Failed tells whether a command or the program went wrong.
func (a Answer) Failed() bool {
	return a.Error != "" || a.Stop.Reason == Signalled || a.Stop.Reason == Killed || a.Stop.Code != 0
}

// Select reads a set of the session's ranks, such as "0-3,8", "[0-7/2]" or "all".
func (s *Session) Select(text string) (ranks []int, err error) {
	text = strings.Join(strings.Fields(text), "")
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	var set nodeset.Set
	if text != "all" {
		if set, err = nodeset.Parse("r[" + text + "]"); err != nil || strings.ContainsAny(text, "[]") {
			return nil, fmt.Errorf("%.40q is no set of ranks, such as 0-3,8 or all", text)
		}
	}
	var all []int
	for _, r := range s.ranks {
		if all = append(all, r.Rank); text == "all" || set.Contains(fmt.Sprint("r", r.Rank)) {
			ranks = append(ranks, r.Rank)
		}
	}
	if len(ranks) < set.Len() {
		return nil, fmt.Errorf("[%.40s] is not among the job's ranks, which are [%s]", text, stacks.FormatRanks(all))
	}
	return ranks, nil
}
