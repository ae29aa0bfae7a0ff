package report

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/job/ps"
	"github.com/huddle-hpc/huddle/nodeset"
)

// ProcessTable returns the table of processes, sorted by id.
func ProcessTable() *Table[ps.Row] {
	tenths := func(value float64) string { return fmt.Sprintf("%.1f", value) }
	figure := func(key, title string, width int, value func(ps.Row) float64, text func(float64) string) Column[ps.Row] {
		return Column[ps.Row]{key, title, true, width,
			func(r ps.Row) string {
				if r.State == "?" {
					return "-"
				}
				return text(value(r))
			},
			func(a, b ps.Row) int { return cmp.Compare(value(a), value(b)) }}
	}
	word := func(key, title string, width int, text func(ps.Row) string) Column[ps.Row] {
		return Column[ps.Row]{key, title, false, width, text, func(a, b ps.Row) int { return cmp.Compare(text(a), text(b)) }}
	}
	return &Table[ps.Row]{Columns: []Column[ps.Row]{
		{Key: "id", Title: "NODE:PID", Text: func(r ps.Row) string { return r.ID().String() },
			Compare: func(a, b ps.Row) int { return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.PID, b.PID)) }},
		word("user", "USER", 8, func(r ps.Row) string { return r.User }),
		word("state", "S", 1, func(r ps.Row) string { return r.State }),
		figure("cpu", "%CPU", 5, func(r ps.Row) float64 { return r.CPU }, tenths),
		figure("mem", "%MEM", 4, func(r ps.Row) float64 { return r.Memory }, tenths),
		figure("rss", "RSS", 5, func(r ps.Row) float64 { return float64(r.Resident) }, InUnits),
		figure("time", "TIME", 5, func(r ps.Row) float64 { return r.CPUSeconds() }, clock),
		figure("elapsed", "ELAPSED", 8, func(r ps.Row) float64 { return r.Age }, clock),
		{Key: "command", Title: "COMMAND", Text: func(r ps.Row) string { return string(r.Command) },
			Compare: func(a, b ps.Row) int { return bytes.Compare(a.Command, b.Command) }},
	}}
}

// An ending is how a node's or a signal's object says what became of it.
type ending struct {
	State cluster.State `json:"state"`
	Error *string       `json:"error"`
}

func endingOf(state cluster.State, cause string) ending {
	if state == cluster.OK {
		return ending{State: state}
	}
	return ending{state, &cause}
}

func hundredths(value float64) float64 {
	if value > 1e15 { // it has no fraction, and might overflow
		return value
	}
	return math.Round(value*100) / 100
}

// ProcessesJSON prints a node's processes as one object.
func (c *Console) ProcessesJSON(node ps.Node) {
	type process struct {
		ID       string  `json:"id"`
		PID      int     `json:"pid"`
		Parent   int     `json:"ppid"`
		User     string  `json:"user"`
		UID      int64   `json:"uid"`
		Name     string  `json:"name"`
		State    string  `json:"state"`
		Threads  int     `json:"threads"`
		CPU      float64 `json:"cpu_percent"`
		Memory   float64 `json:"memory_percent"`
		Resident uint64  `json:"rss_bytes"`
		Time     float64 `json:"cpu_seconds"`
		Age      float64 `json:"elapsed_seconds"`
		Command  string  `json:"command,omitempty"`
		Binary   []byte  `json:"command_base64,omitempty"`
	}
	processes := make([]process, len(node.Rows))
	for i, r := range node.Rows {
		processes[i] = process{r.ID().String(), r.PID, r.Parent, r.User, r.UID, r.Name, r.State, r.Threads,
			hundredths(r.CPU), hundredths(r.Memory), r.Resident, r.CPUSeconds(), r.Age, string(r.Command), nil}
		if !utf8.Valid(r.Command) {
			processes[i].Command, processes[i].Binary = "", r.Command
		}
	}
	c.Out.PrintJSON(struct {
		Node string `json:"node"`
		ending
		Processes []process `json:"processes"`
	}{node.Node, endingOf(node.State, node.Cause()), processes})
}

// SignalsJSON prints what became of a node's signals as one object.
func (c *Console) SignalsJSON(signal string, report ps.Report) {
	type process struct {
		ID  string `json:"id"`
		PID int    `json:"pid"`
		ending
	}
	processes := make([]process, len(report.Fates))
	for i, fate := range report.Fates {
		processes[i] = process{fate.ID.String(), fate.ID.PID, endingOf(fate.State, fate.Cause)}
	}
	c.Out.PrintJSON(struct {
		Node string `json:"node"`
		ending
		Signal    string    `json:"signal"`
		Processes []process `json:"processes"`
	}{report.Node, endingOf(report.State, report.Cause()), signal, processes})
}

// SummarizeSignals names each process that may not have got its signal. On a terminal,
// a last line counts those that did.
func (c *Console) SummarizeSignals(signal string, reports []ps.Report) {
	var sent []string
	total := 0
	for _, report := range reports {
		for _, fate := range report.Fates {
			if total++; fate.State == cluster.OK {
				sent = append(sent, fate.ID.Node)
			} else {
				c.Note("%s: %s: %s", fate.ID, fate.State, OneLine(fate.Cause))
			}
		}
	}
	if c.Err.terminal && len(sent) > 0 {
		c.Note("sent %s to %d of %d, on %s", signal, len(sent), total, nodeset.Of(sent...))
	}
}
