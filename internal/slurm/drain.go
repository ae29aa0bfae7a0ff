package slurm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// The reason of a node that is held reads "huddle: OWNER: WHY | OWNER: WHY".
const (
	heldMark, holdGap = "huddle: ", " | "
	longestWhy        = 200
	// notResponding is the one reason that Slurm gives and takes back by itself.
	notResponding = "Not responding"
)

// Holds returns why each owner holds the node. It is nil if a person, or Slurm
// for a fault that it has found, took the node out of service.
func (n Node) Holds() map[string]string {
	holds := map[string]string{}
	list, ours := strings.CutPrefix(n.Reason, heldMark)
	if !ours {
		if n.Reason != "" && (n.Reason != notResponding || n.Drained()) {
			return nil
		}
		return holds
	}
	for hold := range strings.SplitSeq(list, holdGap) {
		owner, why, _ := strings.Cut(hold, ": ")
		holds[strings.TrimSuffix(owner, ":")] = why
	}
	return holds
}

func reasonFor(holds map[string]string) string {
	if len(holds) == 0 {
		return ""
	}
	var list []string
	for _, owner := range slices.Sorted(maps.Keys(holds)) {
		list = append(list, strings.TrimSpace(owner+": "+holds[owner]))
	}
	return heldMark + strings.Join(list, holdGap)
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

// hold looks again after each change, since Slurm has no way to keep two owners from writing at once.
func (c Client) hold(ctx context.Context, nodes string, edit func(holds map[string]string)) error {
	if nodes == "" {
		return errors.New("no nodes are named")
	}
	for range 5 {
		found, err := c.Nodes(ctx, nodes)
		if err != nil {
			return err
		}
		changes := map[string][]string{}
		for _, n := range found {
			if holds := n.Holds(); holds != nil {
				before := reasonFor(holds)
				if edit(holds); reasonFor(holds) != before || before != "" && !n.Drained() {
					changes[reasonFor(holds)] = append(changes[reasonFor(holds)], n.Name)
				}
			}
		}
		if len(changes) == 0 {
			return nil
		}
		for reason, names := range changes {
			if err := c.update(ctx, names, reason); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("something else keeps changing the reason of %.200s", nodes)
}

// update drains nodes, or with no reason resumes them.
func (c Client) update(ctx context.Context, names []string, reason string) error {
	change := []string{"State=RESUME"}
	if reason != "" {
		change = []string{"State=DRAIN", "Reason=" + reason}
	}
	for some := range slices.Chunk(names, 500) { // an argument's length is limited
		if _, err := c.run(ctx, "", "scontrol", append([]string{"update", "NodeName=" + strings.Join(some, ",")}, change...)...); err != nil {
			return err
		}
	}
	return nil
}
