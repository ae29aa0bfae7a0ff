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

// The reason of a node that is held reads "huddle: OWNER: WHY | OWNER: WHY". If it was down
// with one before, that follows as " | was: REASON". It is given back with the node still drained,
// since undraining has the node register, which under ReturnToService=2 ends its being down.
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

func reasonFor(holds map[string]string, earlier string) string {
	if len(holds) == 0 {
		return earlier
	}
	var list []string
	for _, owner := range slices.Sorted(maps.Keys(holds)) {
		list = append(list, strings.TrimSpace(owner+": "+holds[owner]))
	}
	if earlier != "" {
		earlier = earlierMark + earlier
	}
	return heldMark + strings.Join(list, holdGap) + earlier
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
		for reason, names := range changes {
			if err := c.update(ctx, names, reason); err != nil {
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

// plan returns the nodes that are to get each new reason.
func plan(nodes []Node, edit func(holds map[string]string)) map[string][]string {
	changes := map[string][]string{}
	for _, n := range nodes {
		if n.Holds() == nil && n.isWithheld() {
			continue
		}
		holds, earlier := n.parseReason()
		if len(holds) == 0 && !strings.HasPrefix(n.State, "down") {
			earlier = "" // it is in service, so that is only left over
		}
		before := reasonFor(holds, earlier)
		edit(holds)
		if after := reasonFor(holds, earlier); after != before || len(holds) > 0 && !n.isWithheld() {
			changes[after] = append(changes[after], n.Name)
		}
	}
	return changes
}

// update drains nodes, or with no reason resumes them.
func (c Client) update(ctx context.Context, names []string, reason string) error {
	change := []string{"State=RESUME"}
	if reason != "" {
		change = []string{"State=DRAIN", "Reason=" + reason}
	}
	for some := range slices.Chunk(names, namesAtOnce) {
		if _, err := c.run(ctx, "scontrol", append([]string{"update", "NodeName=" + strings.Join(some, ",")}, change...)...); err != nil {
			return err
		}
	}
	return nil
}
