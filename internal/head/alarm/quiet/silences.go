package quiet

import (
	"errors"
	"fmt"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/nodeset"
)

const (
	mostSilences   = 1000
	longestSilence = 366 * 24 * time.Hour
	longestReason  = 500
)

// A Silence holds back the actions for some nodes.
type Silence struct {
	ID    int    `json:"id"`
	Nodes string `json:"nodes"`
	// Rule is empty for all.
	Rule   string    `json:"rule,omitempty"`
	Until  time.Time `json:"until"`
	Reason string    `json:"reason,omitempty"`

	set nodeset.Set
}

func (s *Silence) parse() (err error) {
	s.set, err = nodeset.Parse(s.Nodes)
	return err
}

// Silenced says whether a rule's actions are held back for a node.
func (r *Reasons) Silenced(rule, node string, now time.Time) bool {
	if len(r.Silences) == 0 {
		return false
	}
	until, known := r.until[[2]string{rule, node}]
	if !known {
		for _, s := range r.Silences {
			if (s.Rule == "" || s.Rule == rule) && s.Until.After(until) && s.set.Contains(node) {
				until = s.Until
			}
		}
		r.until[[2]string{rule, node}] = until
	}
	return now.Before(until)
}

// AddSilence begins one, for one rule or with none named for all.
func AddSilence(p paths.Paths, nodes nodeset.Set, rule string, length time.Duration, reason string) (s Silence, _ error) {
	if length < time.Second || length > longestSilence {
		return s, errors.New("a silence lasts from 1s to 366d")
	} else if len(reason) > longestReason {
		return s, fmt.Errorf("a reason has at most %d bytes", longestReason)
	}
	err := edit(p, func(r *Reasons) error {
		if len(r.Silences) >= mostSilences {
			return fmt.Errorf("there are %d silences already", mostSilences)
		}
		r.LastSilence++
		s = Silence{ID: r.LastSilence, Nodes: nodes.String(), Rule: rule, Until: time.Now().Add(length).Round(time.Second), Reason: reason}
		r.Silences = append(r.Silences, s)
		return nil
	})
	return s, err
}

// Unsilence takes nodes out of the silences for one rule, or with none named out of
// all. It returns what it took out of each.
func Unsilence(p paths.Paths, nodes nodeset.Set, rule string) (ended []Silence, _ error) {
	err := edit(p, func(r *Reasons) error {
		var kept []Silence
		for _, s := range r.Silences {
			if part := s; (rule == "" || s.Rule == rule) && s.set.Intersection(nodes).Len() > 0 {
				part.Nodes, part.Until = s.set.Intersection(nodes).String(), time.Now().Round(time.Second)
				ended, s.Nodes = append(ended, part), s.set.Difference(nodes).String()
			}
			if s.Nodes != "" {
				kept = append(kept, s)
			}
		}
		if r.Silences = kept; ended == nil && rule != "" {
			return fmt.Errorf("%.200s has no silence for %s alone", nodes, rule)
		} else if ended == nil {
			return fmt.Errorf("%.200s has no silence", nodes)
		}
		return nil
	})
	return ended, err
}
