package headcli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/fleet"
	"github.com/huddle-hpc/huddle/internal/head/preview"
	"github.com/huddle-hpc/huddle/internal/head/rollout"
	"github.com/huddle-hpc/huddle/nodeset"
)

func (f *applyFlags) printChange(change *applied.Change, p *preview.Preview) {
	notes := f.notesOn(change, p)
	if f.JSON() {
		f.printJSON(struct {
			Change *preview.Preview `json:"change"`
			Trial  string           `json:"trial,omitempty"`
			Notes  []string         `json:"notes,omitempty"`
		}{p, change.Trial.String(), notes})
		return
	}
	f.Console().Out.Print(func(out *bufio.Writer) error {
		line := func(format string, args ...any) { fmt.Fprintln(out, report.Plain(fmt.Sprintf(format, args...))) }
		tell := func(s preview.Scope, subject, what string) {
			if s.Others > 0 {
				what = fmt.Sprintf("changes in %d other ways", s.Others)
			}
			if s.Reboot {
				what += " (needs a reboot)"
			}
			line("%s: %s %s", cmp.Or(s.Nodes, "cluster"), subject, what)
		}
		if p.IsEmpty() {
			line("nothing changes")
		}
		if p.Added != "" {
			line("%s: added", p.Added)
		}
		if p.Removed != "" {
			line("%s: removed", p.Removed)
		}
		for _, v := range p.Values {
			tell(v.Scope, v.Key+":", cmp.Or(v.Old, "none")+" -> "+cmp.Or(v.New, "none"))
		}
		for _, file := range p.Files {
			tell(file.Scope, file.Path, file.Change)
			for _, note := range file.Notes {
				line("    %s", note)
			}
			for text := range strings.Lines(file.Diff) {
				line("    %s", strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\t", "    "))
			}
			if file.Then != "" {
				line("    runs: %s", file.Then)
			}
		}
		for _, note := range notes {
			line("note: %s", note)
		}
		return nil
	})
}

func (a *app) printUpdates(results []fleet.Result, concerned []string) {
	isConcerned, nodes := nodeset.Of(concerned...).Contains, map[string][]string{}
	var failures []cluster.Result
	for _, r := range results {
		say := func(text string) { nodes[text] = append(nodes[text], r.Node) }
		switch r.State {
		case fleet.Updated:
			say("updated")
		case fleet.Current:
			if isConcerned(r.Node) && r.Reboot == nil {
				say("up to date")
			}
		case fleet.Away:
			say(rollout.Away)
		default: // the other states are named as a command's are
			failures = append(failures, cluster.Result{Node: r.Node, State: cluster.State(r.State), Err: errors.New(r.Error)})
		}
		if r.Reboot != nil {
			say("waiting for a reboot: " + strings.Join(r.Reboot, ", "))
		}
	}
	for _, text := range slices.Sorted(maps.Keys(nodes)) {
		a.Console().Out.Printf("%s: %s", nodeset.Of(nodes[text]...), report.Plain(text))
	}
	slices.SortFunc(failures, func(a, b cluster.Result) int { return strings.Compare(a.Node, b.Node) })
	a.Console().ListCauses(failures)
}
