package report

import (
	"fmt"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/job/check"
	"github.com/huddle-hpc/huddle/nodeset"
)

// PrintChecks prints each finding once, with its nodes folded, and accounts for the other nodes.
func (c *Console) PrintChecks(reports []check.Report, asJSON bool) {
	if asJSON {
		for _, r := range reports {
			c.printCheckJSON(r)
		}
		return
	}
	var checks, passed tally
	var silent []cluster.Result
	findings := map[string]*tally{}
	for _, r := range reports {
		for _, f := range r.Findings {
			// The sides of a split belong together.
			if about := f.Check + " " + f.Item; checks.add(about, r.Node) {
				findings[about] = &tally{}
			}
			findings[f.Check+" "+f.Item].add(f.String(), r.Node)
		}
		if r.State == cluster.OK {
			passed.add(basis(r), r.Node)
		} else if len(r.Findings) == 0 {
			silent = append(silent, r.Result)
		}
	}
	for _, about := range checks.keys {
		for _, text := range findings[about].keys {
			c.Out.Printf("%s: %s", nodeset.Of(findings[about].nodes[text]...), Plain(text))
		}
	}
	for _, text := range passed.keys {
		c.Out.Printf("%s: %s", nodeset.Of(passed.nodes[text]...), text)
	}
	c.ListCauses(silent)
}

func basis(r check.Report) string {
	if r.Expected || r.Compared {
		return "ok"
	}
	return "ok, but with no expectations to meet and no other node to compare with"
}

func (c *Console) printCheckJSON(r check.Report) {
	record := struct {
		Node string `json:"node"`
		ending
		Seconds  float64         `json:"seconds"`
		Expected bool            `json:"expected"`
		Compared bool            `json:"compared"`
		Findings []check.Finding `json:"findings"`
	}{r.Node, endingOf(r.State, fmt.Sprint(r.Err)), seconds(r.Result), r.Expected, r.Compared, append([]check.Finding{}, r.Findings...)}
	c.Out.PrintJSON(record)
}
