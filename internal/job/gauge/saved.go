package gauge

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

const (
	format   = 1
	maxSaved = 64 << 20
)

// Encode returns the run as it is stored, without the one that it was compared with.
func (r *Run) Encode() ([]byte, error) {
	own := *r
	own.Earlier = nil
	text, err := json.MarshalIndent(own, "", " ")
	return append(text, '\n'), err
}

// Decode reads a stored run, which must be of that kind.
func Decode(from io.Reader, kind Kind) (*Run, error) {
	text, err := io.ReadAll(io.LimitReader(from, maxSaved+1))
	if err != nil {
		return nil, err
	}
	var r Run
	err = json.Unmarshal(text, &r) // a field of another type does not keep it from reading the format
	switch {
	case len(text) > maxSaved:
		return nil, fmt.Errorf("it is larger than %d MiB, and so no saved run", maxSaved>>20)
	case r.Format > format:
		return nil, fmt.Errorf("it has format %d, and this Huddle reads up to %d; use a newer one", r.Format, format)
	case err != nil:
		return nil, fmt.Errorf("it is not a saved run: %w", err)
	case r.Format < 1 || r.Kind == "":
		return nil, errors.New("it is not a saved run")
	case r.Kind != kind:
		return nil, fmt.Errorf("it is a run of %.40q, not of %q", r.Kind, kind)
	case !r.Measured():
		return nil, errors.New("nothing was measured in that run")
	case !r.valid():
		return nil, errImplausible
	}
	r.Earlier = nil
	return &r, nil
}

func (r *Run) valid() bool {
	figures := slices.Collect(maps.Values(r.Medians))
	for _, n := range r.Nodes {
		figures = slices.AppendSeq(figures, maps.Values(n.Values))
	}
	if r.Linpack != nil {
		figures = append(figures, r.Linpack.Flops)
	}
	return (r.Sweep == nil || r.Sweep.valid()) && !slices.ContainsFunc(figures, func(f float64) bool { return !plausible(f) })
}

// Before returns the figures of the earlier run that can be compared, by node.
func (r *Run) Before() map[string]map[string]float64 {
	before := map[string]map[string]float64{}
	if r.Earlier != nil {
		for _, n := range r.Earlier.Nodes {
			if n.comparable() {
				before[n.Name] = n.Values
			}
		}
	}
	return before
}

// Compare judges each node against what it did in an earlier run too, which finds what
// no median can: that all have become slower.
func (r *Run) Compare(earlier *Run) {
	r.Earlier = earlier
	if r.Setting != earlier.Setting && r.Measured() {
		r.note("the saved run was made with %q, and this one with %q", clip(earlier.Setting), r.Setting)
	}
	if r.Kind == HPL {
		r.compareHPL()
		return
	}
	before, odd := r.Before(), map[string][]string{}
	for i := range r.Nodes {
		n := &r.Nodes[i]
		if old := before[n.Name]; n.comparable() && old == nil {
			odd["no figures in the saved run"] = append(odd["no figures in the saved run"], n.Name)
		} else if n.comparable() {
			r.compareNode(n, old)
		}
		delete(before, n.Name)
	}
	for name := range before {
		odd["only in the saved run"] = append(odd["only in the saved run"], clip(name))
	}
	r.Notes = append(r.Notes, folded(odd)...)
}

func (r *Run) compareNode(n *Node, old map[string]float64) {
	// Unless some link is as fast as before, its two ends cannot be told apart.
	worse := Slow
	if r.Kind == Net && (n.Verdict == Unjudged || n.Verdict == Suspect || r.Below(r.Medians["send"], r.Earlier.Medians["send"])) {
		worse = Suspect
	}
	if n.Verdict == Unjudged {
		n.Verdict = OK
	}
	for _, m := range r.Kind.Metrics() {
		if value, has := n.Values[m.Key]; has && m.Judged && r.Below(value, old[m.Key]) {
			if n.Verdict != Slow {
				n.Verdict = worse
			}
			r.find("%s was faster before: %s", n.Name, m.against(value, old[m.Key], "the saved"))
		}
	}
}

// compareHPL leaves the nodes' verdicts alone: the rate is that of all together.
func (r *Run) compareHPL() {
	if now, old := r.Linpack, r.Earlier.Linpack; now != nil && old != nil && r.Below(now.Flops, old.Flops) {
		r.find("HPL was faster before: %s", Metric{Title: "rate", Unit: "flop/s"}.against(now.Flops, old.Flops, "the saved"))
	}
}
