package stacks

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/service/proc"
	"github.com/huddle-hpc/huddle/internal/unwind"
)

// readLimit is how long a process's files may take: they hang while its memory is locked.
const readLimit = 2 * time.Second

var (
	table = proc.Table{Root: "/proc"}

	// launchers have a rank's environment when srun starts them, or a script of its.
	launchers = []string{"srun", "mpirun", "mpiexec", "mpiexec.hydra", "orterun", "prterun", "orted", "prted",
		"hydra_pmi_proxy", "hydra_bstrap_proxy", "pmi_proxy", "huddle"}
	// wrappers start a program and stay beside it.
	wrappers = []string{"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "busybox",
		"time", "timeout", "flock", "tee", "cat", "strace", "ltrace", "perf", "gdb"}
)

// A candidate is a process and what its files say.
type candidate struct {
	proc.Process
	Identity
	node, executable string
	usesMPI          bool
}

// A census is the processes of a node, by pid.
type census map[int]*candidate

func find(search Search) (Found, error) {
	listing, err := table.List(proc.Query{})
	if err != nil {
		return Found{}, err
	}
	all := census{}
	for _, p := range listing.Processes {
		if p.State != "Z" || p.Threads > 1 {
			all[p.PID] = &candidate{Process: p}
		}
	}
	all.inspect()
	found, ranks := Found{Space: listing.Space}, all.ranks()
	for _, p := range listing.Processes {
		c := all[p.PID]
		aliases, isRank := ranks[p.PID]
		if c != nil && (isRank || slices.Contains(search.PIDs, p.PID) || p.Name == search.Program && mayTrace(p)) {
			found.Processes = append(found.Processes, Process{c.Identity, isRank, proc.Target{PID: p.PID, Start: p.Start},
				clip(p.Name), clip(p.User), aliases, c.node, listing.Age(p)})
		}
	}
	return found, nil
}

func mayTrace(p proc.Process) bool { return os.Geteuid() == 0 || int64(os.Geteuid()) == p.UID }

// inspect reads the processes' files. One whose files hang is taken for no rank, and
// so shows as missing from its job.
func (all census) inspect() {
	results, pending := make(chan candidate, len(all)), 0
	for _, c := range all {
		if mayTrace(c.Process) && c.Resident > 0 {
			pending++
			go func(c candidate) { results <- all.read(c) }(*c)
		}
	}
	read := make([]candidate, 0, pending)
	for late := time.After(readLimit); len(read) < pending; {
		select {
		case c := <-results:
			read = append(read, c)
		case <-late:
			pending = 0
		}
	}
	for _, c := range read { // field by field, since a late reader still looks at the others
		known := all[c.PID]
		known.Identity, known.node, known.executable, known.usesMPI = c.Identity, c.node, c.executable, c.usesMPI
	}
}

func (all census) read(c candidate) candidate {
	folder := fmt.Sprintf("/proc/%d/", c.PID)
	text, _ := os.ReadFile(folder + "environ")
	env := map[string]string{}
	for entry := range bytes.SplitSeq(text, []byte{0}) {
		name, value, _ := strings.Cut(string(entry), "=")
		env[name] = value
	}
	c.node = clip(env["HUDDLE_NODE"])
	c.Identity = identify(env, func() (commands string) {
		for _, ancestor := range all.ancestors(c.Parent) {
			commands += string(ancestor.Command) + "\n"
		}
		return commands
	})
	if c.Launcher != "" {
		executable, _ := os.Readlink(folder + "exe")
		c.executable = path.Base(executable)
		c.usesMPI = slices.ContainsFunc(unwind.Mappings(c.PID), func(m unwind.Mapping) bool { return IsMPI(m.Path) })
	}
	return c
}

// IsMPI tells whether a file is one of an MPI's own libraries.
func IsMPI(file string) bool {
	name, _, _ := strings.Cut(path.Base(file), ".")
	return strings.HasPrefix(name, "libmpi_") || strings.HasPrefix(name, "libmpich") || strings.HasPrefix(name, "libmpifort") ||
		slices.Contains([]string{"libmpi", "libmpicxx", "libfmpich"}, name)
}

// ancestors returns a process and those above it.
func (all census) ancestors(pid int) (line []*candidate) {
	// A table is not read in one instant, so it may hold a loop.
	for c := all[pid]; c != nil && len(line) < len(all); c = all[c.Parent] {
		line = append(line, c)
	}
	return line
}

// ranks returns the pid of each rank, with the names of its other processes.
func (all census) ranks() map[int][]string {
	type family struct {
		Identity
		// Only PMI may leave two jobs with one id, and then their eldest processes differ.
		eldest int
	}
	families, launching := map[family][]*candidate{}, map[Identity]bool{}
	for _, c := range all {
		if c.Launcher == "" {
			continue
		}
		f := family{Identity: c.Identity}
		for _, above := range all.ancestors(c.PID) {
			if above.Identity != c.Identity {
				launching[above.Identity] = true
			} else if c.Launcher == "pmi" {
				f.eldest = above.PID
			}
		}
		if families[f] = append(families[f], c); c.isLauncher() {
			launching[c.Identity] = true
		}
	}
	ranks := map[int][]string{}
	for f, members := range families {
		slices.SortFunc(members, all.likelier)
		if launching[f.Identity] && f.Launcher == "srun" && !members[0].usesMPI {
			continue
		}
		var aliases []string
		for _, other := range members[1:min(len(members), 1+maxAliases)] {
			aliases = append(aliases, clip(other.Name))
		}
		ranks[members[0].PID] = aliases
	}
	return ranks
}

func (c *candidate) isLauncher() bool {
	return slices.Contains(launchers, c.executable) || slices.Contains(launchers, c.Name) ||
		bytes.HasSuffix(c.Command, []byte(" "+connect.AgentArgument)) && strings.HasPrefix(c.Name, "agent-")
}

// likelier orders the processes that have one rank's environment: the program before
// the scripts around it, and before what it has forked.
func (all census) likelier(a, b *candidate) int {
	grade := func(c *candidate) int {
		switch {
		case c.isLauncher():
			return 3
		case c.usesMPI && !slices.Contains(wrappers, c.executable): // LD_PRELOAD reaches a shell too
			return 0
		case !slices.Contains(wrappers, c.executable):
			return 1
		}
		return 2
	}
	elder := cmp.Compare(len(all.ancestors(a.PID)), len(all.ancestors(b.PID)))
	if grade(a) == 0 && grade(b) == 0 {
		return cmp.Or(elder, cmp.Compare(a.PID, b.PID))
	}
	return cmp.Or(cmp.Compare(grade(a), grade(b)), cmp.Compare(b.CPUTicks, a.CPUTicks), -elder, cmp.Compare(a.PID, b.PID))
}
