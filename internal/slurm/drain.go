package slurm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
)

// The reason of a node that is held reads "huddle: OWNER: WHY | OWNER: WHY". If it had one
// before, without being drained, that follows as " | was: REASON", and is given back.
const (
	heldMark, holdGap = "huddle: ", " | "
	earlierMark       = holdGap + "was: "
	longestWhy        = 200
	// notResponding is the one reason that Slurm gives and takes back by itself.
	notResponding = "Not responding"
	// settling is the least time that another owner is given to write what it has planned.
	settling = 300 * time.Millisecond
)

// Holds returns why each owner holds the node. It is nil if a person, or Slurm
// for a fault that it has found, took the node out of service.
func (n Node) Holds() map[string]string {
	holds, earlier := n.parseReason()
	if len(holds) == 0 && earlier != "" {
		return nil
	}
	return holds
}

// parseReason also returns the part that is not Huddle's.
func (n Node) parseReason() (holds map[string]string, earlier string) {
	holds = map[string]string{}
	list, ours := strings.CutPrefix(n.Reason, heldMark)
	if !ours && n.Reason == notResponding && !n.Drained() {
		return holds, ""
	} else if !ours {
		return holds, n.Reason
	}
	list, earlier, _ = strings.Cut(list, earlierMark)
	for hold := range strings.SplitSeq(list, holdGap) {
		owner, why, _ := strings.Cut(hold, ": ")
		holds[strings.TrimSuffix(owner, ":")] = why
	}
	return holds, earlier
}

// isWithheld says that it takes no jobs until somebody acts. One that is only down may return by itself.
func (n Node) isWithheld() bool {
	return n.Drained() || strings.HasPrefix(n.State, "fail") || strings.HasPrefix(n.State, "reboot")
}

// A change is what scontrol is told of a node.
type change struct{ state, reason string }

func changeTo(holds map[string]string, earlier string) change {
	if len(holds) == 0 && earlier == "" {
		return change{state: "RESUME"}
	} else if len(holds) == 0 {
		return change{"UNDRAIN", earlier} // RESUME would also end its being down
	}
	var list []string
	for _, owner := range slices.Sorted(maps.Keys(holds)) {
		list = append(list, strings.TrimSpace(owner+": "+holds[owner]))
	}
	if earlier != "" {
		earlier = earlierMark + earlier
	}
	return change{"DRAIN", heldMark + strings.Join(list, holdGap) + earlier}
}

// plain makes one short line with none of the banned characters.
func plain(text, banned string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return r == ' ' || !unicode.IsPrint(r) || strings.ContainsRune(banned, r)
	})
	return strings.TrimSpace(fmt.Sprintf("%.*s", longestWhy, strings.Join(words, " ")))
}

// Drain keeps new jobs off some nodes, such as n[1-4], until the owner releases them.
// It passes over those that Slurm does not have, and those that a person has drained.
func (c Client) Drain(ctx context.Context, nodes, owner, reason string) error {
	return c.hold(ctx, nodes, func(holds map[string]string) { holds[plain(owner, `|":`)] = plain(reason, `|"`) })
}

// Release takes back an owner's Drain, and resumes the nodes that nobody else holds.
func (c Client) Release(ctx context.Context, nodes, owner string) error {
	return c.hold(ctx, nodes, func(holds map[string]string) { delete(holds, plain(owner, `|":`)) })
}

// hold cannot lock a reason: owners are on different machines, and Slurm has no such call. So after a
// change it looks again at once, and again when an owner that read the old reason must have written.
func (c Client) hold(ctx context.Context, nodes string, edit func(holds map[string]string)) error {
	if nodes == "" {
		return errors.New("no nodes are named")
	}
	var unsettled time.Duration
	for range 12 {
		began := time.Now()
		found, err := c.Nodes(ctx, nodes)
		if err != nil {
			return err
		}
		changes := plan(found, edit)
		for change, names := range changes {
			if err := c.update(ctx, names, change); err != nil {
				return err
			}
		}
		if len(changes) > 0 {
			unsettled = settling + min(time.Since(began), 10*settling) // a slow controller is slow for the others too
			continue
		} else if unsettled == 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil // the change was made, and seen
		case <-time.After(unsettled):
			unsettled = 0
		}
	}
	return fmt.Errorf("something else keeps changing the reason of %.200s", nodes)
}

func plan(nodes []Node, edit func(holds map[string]string)) map[change][]string {
	changes := map[change][]string{}
	for _, n := range nodes {
		if n.Holds() == nil && n.isWithheld() {
			continue
		}
		holds, earlier := n.parseReason()
		before := changeTo(holds, earlier)
		edit(holds)
		if after := changeTo(holds, earlier); after != before || len(holds) > 0 && !n.isWithheld() {
			changes[after] = append(changes[after], n.Name)
		}
	}
	return changes
}

func (c Client) update(ctx context.Context, names []string, to change) error {
	args := []string{"State=" + to.state}
	if to.reason != "" {
		args = append(args, "Reason="+to.reason)
	}
	for some := range slices.Chunk(names, 500) { // an argument's length is limited
		if _, err := c.run(ctx, "", "scontrol", append([]string{"update", "NodeName=" + strings.Join(some, ",")}, args...)...); err != nil {
			return err
		}
	}
	return nil
}
