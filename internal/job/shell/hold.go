package shell

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/cluster"
)

// Held is the error of a node that was kept from running a line, and says why.
type Held string

func (h Held) Error() string { return "held, since " + string(h) }

// A place is where the user believes some nodes to be: where their latest move led.
type place struct {
	move    int
	folders map[string][]string // each with its nodes
}

func placeOf(nodes []*node) place {
	here := place{folders: map[string][]string{}}
	for _, n := range nodes {
		if n.behind != "" || n.move < here.move {
			continue
		}
		if n.move > here.move {
			here.move = n.move
			clear(here.folders)
		}
		here.folders[n.state.Folder] = append(here.folders[n.state.Folder], n.name)
	}
	return here
}

// goal is the folder that another node may be sent to, if any. That of a single node
// may be its own, as after "cd /scratch/$HUDDLE_NODE".
func (p place) goal() string {
	for folder, nodes := range p.folders {
		if len(p.folders) == 1 && (len(nodes) > 1 || !strings.Contains(folder, nodes[0])) {
			return folder
		}
	}
	return ""
}

// astray says why a node is not where the user has gone, and where it can catch up.
func (n *node) astray(here place) (why Held, goal string) {
	switch {
	case n.move >= here.move:
		return n.behind, n.goal
	case n.behind == "" && here.folders[n.state.Folder] != nil:
		return "", ""
	}
	return "the others changed folder while it was left out", ""
}

// admit settles how a node starts a line, or holds it.
func (s *Session) admit(t *turn, line text, here place) error {
	for _, name := range line.uses {
		if s.assigned[name] && !t.assigned[name] {
			return Held("it missed the line that set $" + name)
		}
	}
	why, goal := t.astray(here)
	if why != "" && goal == "" && !line.safeAnywhere {
		return why
	}
	t.start.Goal, t.start.Anywhere = goal, line.safeAnywhere
	return nil
}

func (t *turn) barred() Held { return Held("it cannot enter " + t.began()) }

// settle notes whether a node got into the folder in which it was to start.
func (t *turn) settle() {
	switch {
	case t.report.Barred && (t.behind == "" || t.start.Goal != ""):
		t.behind, t.goal = t.barred(), t.began()
	case t.report.Folder != "" && t.start.Goal != "":
		t.behind, t.goal = "", ""
	}
}

func (t *turn) began() string { return cmp.Or(t.start.Goal, t.start.Folder) }

// stayed tells whether a node ran a line and ended it where it began.
func (t *turn) stayed() bool {
	return t.report.Folder != "" && t.report.Folder == t.began() && !t.report.Barred && !t.report.Stumbled
}

// steps counts a line's changes of folder. "builtin cd" shows only in the outcome.
func (t *turn) steps() int {
	began, r := t.began(), t.report
	if began != "" && r.Folder != "" && r.Folder != began && !r.Barred {
		return max(r.Moves, 1)
	}
	return r.Moves
}

// noteMoves takes the nodes that got furthest through a line's changes of folder to be
// where the user meant to go. The others are behind, unless they are there anyway.
func (s *Session) noteMoves(turns []*turn, line text) {
	furthest := 0
	for _, t := range turns {
		furthest = max(furthest, t.steps())
	}
	if furthest > 0 {
		s.moves++
		var leaders []*node
		roundTrip := true // as in a loop over subfolders, of which some nodes have more
		for _, t := range turns {
			if t.move = s.moves; t.steps() == furthest {
				t.behind, t.goal, leaders = "", "", append(leaders, t.node)
				roundTrip = roundTrip && t.stayed()
			}
		}
		here := placeOf(leaders)
		for _, t := range turns {
			switch ran := t.report.Folder != "" && !t.report.Barred; {
			case here.folders[t.state.Folder] != nil:
				t.behind, t.goal = "", ""
			case roundTrip && t.stayed():
			case ran && t.report.Stumbled:
				t.behind, t.goal = "its cd failed", ""
			case ran || t.result.Started && t.result.State != cluster.Lost:
				t.behind, t.goal = "it did not change folder with the others", ""
			default:
				t.behind, t.goal = "it missed a cd", here.goal()
			}
		}
	}
	// If a cd fails everywhere no node stands out, so it matters only when nobody looks.
	if s.Watched != nil && s.Watched() {
		return
	}
	for _, t := range turns {
		switch {
		case t.behind != "":
		case line.changesFolder && t.result.Started && t.report.Folder == "":
			t.behind = "its cd was not kept"
		case t.result.State != cluster.OK && (t.report.Stumbled || line.changesFolder && furthest == 0):
			t.behind = "its cd failed"
		}
	}
}

// noteVariables tracks which nodes have run the latest line that set each variable.
func (s *Session) noteVariables(turns []*turn, line text) {
	for _, name := range line.sets {
		s.assigned[name] = true
		for _, t := range turns {
			t.assigned[name] = t.report.Script != nil && !t.report.Barred
		}
	}
}

// Release lets the held nodes of the set run lines again, as and where they are.
func (s *Session) Release() {
	latest := slices.MaxFunc(s.set, func(a, b *node) int { return a.move - b.move }).move
	for _, n := range s.set {
		n.move, n.behind, n.goal, n.assigned = latest, "", "", maps.Clone(s.assigned)
	}
}

// A Group is nodes of the set that are in the same situation.
type Group struct {
	Nodes []string
	Situation
}

// A Situation is what is known of a node between lines.
type Situation struct {
	Folder string // empty if it has never answered
	Held   Held
	Down   bool
}

// Groups describes the set.
func (s *Session) Groups() (groups []Group) {
	here, index := placeOf(s.set), map[Situation]int{}
	for _, n := range s.set {
		if n.exited {
			continue
		}
		situation := Situation{Folder: n.state.Folder, Down: n.down != nil}
		situation.Held, _ = n.astray(here)
		i, seen := index[situation]
		if !seen {
			i, groups = len(groups), append(groups, Group{Situation: situation})
			index[situation] = i
		}
		groups[i].Nodes = append(groups[i].Nodes, n.name)
	}
	return groups
}
