package proc

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/connect"
)

// isHuddle goes by the names that the program has as a command and in a node's cache.
func isHuddle(p Process) bool {
	if len(p.args) == 0 {
		return false
	}
	name := path.Base(p.args[0])
	hash, cached := strings.CutPrefix(name, "agent-")
	return name == "huddle" || name == path.Base(os.Args[0]) || cached && len(hash) >= 16 && strings.Trim(hash, "0123456789abcdef") == ""
}

func isAgent(p Process) bool {
	return isHuddle(p) && slices.Equal(p.args[1:], []string{connect.AgentArgument})
}

// family links a table's processes to their parents.
type family map[int]*Process

func familyOf(processes []Process) family {
	f := make(family, len(processes))
	for i := range processes {
		f[processes[i].PID] = &processes[i]
	}
	return f
}

// markLine marks a process and its ancestors, up to one that is marked. A table is not
// read in one instant, so it may hold a loop.
func (f family) markLine(pid int, marked map[int]bool) {
	for p := f[pid]; p != nil && !marked[p.PID]; p = f[p.Parent] {
		marked[p.PID] = true
	}
}

// own finds what Huddle needs in order to work: its processes, the logins that carry
// agents, and whatever started the asker, which is 0 if it is not on this machine.
func (t *Table) own(processes []Process, asker int) map[int]bool {
	f, own := familyOf(processes), map[int]bool{}
	f.markLine(os.Getpid(), own)
	f.markLine(asker, own)
	// Any other user could hide a process by calling it huddle.
	trusted := map[int64]bool{int64(os.Geteuid()): true}
	for pid := range own {
		trusted[f[pid].UID] = true
	}
	ours := func(p Process) bool { return p.PID == asker || trusted[p.UID] && isHuddle(p) }
	children := map[int][]*Process{}
	for _, p := range processes {
		if !ours(p) {
			children[p.Parent] = append(children[p.Parent], f[p.PID])
		} else if isAgent(p) {
			f.markLine(p.PID, own)
		}
	}
	for _, p := range processes {
		if !ours(p) {
			continue
		}
		own[p.PID] = true
		below := slices.DeleteFunc(children[p.PID], func(child *Process) bool { return !t.isConnector(*child, p) })
		for ; len(below) > 0; below = append(below[1:], children[below[0].PID]...) {
			own[below[0].PID] = true
		}
	}
	return own
}

// isConnector tells a child that leads to another node, such as ssh, from a command
// that an agent runs, and from a job that a shell left to huddle with exec.
func (t *Table) isConnector(child, parent Process) bool {
	if isAgent(parent) {
		return len(child.args) > 1 && child.args[len(child.args)-1] == "/bin/sh" // all that deploy ever runs
	}
	stdin, _ := os.Readlink(filepath.Join(t.Root, strconv.Itoa(child.PID), "fd/0"))
	return child.session == child.PID && strings.HasPrefix(stdin, "pipe:")
}
