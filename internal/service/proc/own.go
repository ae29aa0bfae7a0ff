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
type family map[int]Process

func familyOf(processes []Process) family {
	f := make(family, len(processes))
	for _, p := range processes {
		f[p.PID] = p
	}
	return f
}

// line returns a process and its ancestors.
func (f family) line(pid int) (line []Process) {
	// A table is not read in one instant, so it may hold a loop.
	for p, found := f[pid]; found && len(line) < len(f); p, found = f[p.Parent] {
		line = append(line, p)
	}
	return line
}

// own finds what Huddle needs in order to work: its processes, the logins that carry
// agents, and whatever started the asker, which is 0 if it is not on this machine.
func (t *Table) own(processes []Process, asker int) map[int]bool {
	f, own := familyOf(processes), map[int]bool{}
	// Any other user could hide a process by calling it huddle.
	trusted := map[int64]bool{int64(os.Geteuid()): true}
	for _, p := range slices.Concat(f.line(os.Getpid()), f.line(asker)) {
		own[p.PID], trusted[p.UID] = true, true
	}
	ours := func(p Process) bool { return p.PID == asker || trusted[p.UID] && isHuddle(p) }
	for _, p := range processes {
		line := f.line(p.PID)
		switch nearest := slices.IndexFunc(line, ours); {
		case nearest == 0 && isAgent(p):
			for _, ancestor := range line {
				own[ancestor.PID] = true
			}
		case nearest == 0, nearest > 0 && t.isConnector(line[nearest-1], line[nearest]):
			own[p.PID] = true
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
