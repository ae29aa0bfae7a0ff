package proc

import (
	"slices"
	"strconv"
	"syscall"
)

// isPerson leaves out system accounts, nobody, and systemd's dynamic users.
func isPerson(uid uint32) bool { return uid >= 1000 && (uid < 61184 || uid > 65535) }

// Users names the people who have a process, in order. Unlike utmp this sees batch
// jobs. An agent and its login do not count, or the asker would be on every node.
func (t *Table) Users() ([]string, error) {
	pids, err := t.pids()
	byOwner := map[uint32][]int{}
	for _, pid := range pids {
		var folder syscall.Stat_t // far cheaper than its files
		if syscall.Stat(t.Root+"/"+strconv.Itoa(pid), &folder) == nil && isPerson(folder.Uid) {
			byOwner[folder.Uid] = append(byOwner[folder.Uid], pid)
		}
	}
	// A person's newest processes nearly always tell, and there may be tens of thousands.
	const newest = 32
	var some, more []int
	for _, own := range byOwner {
		some = append(some, own[max(0, len(own)-newest):]...)
	}
	found := t.peoplesOwn(some)
	for uid, own := range byOwner {
		if len(own) > newest && !slices.ContainsFunc(found, func(p Process) bool { return p.UID == int64(uid) }) {
			more = append(more, own...)
		}
	}
	found = append(found, t.peoplesOwn(more)...)
	t.accounts.name(found)
	var users []string
	for _, p := range found {
		users = append(users, p.User)
	}
	slices.Sort(users)
	return slices.Compact(users), err
}

// peoplesOwn reads some processes, and returns those that are not only there for an agent.
func (t *Table) peoplesOwn(pids []int) []Process {
	processes := t.read(pids)
	f, logins := familyOf(processes), map[int]bool{}
	for _, p := range processes {
		if isAgent(p) {
			f.markLine(p.PID, logins)
		}
	}
	return slices.DeleteFunc(processes, func(p Process) bool {
		return logins[p.PID] || p.UID < 0 || p.Name == "systemd" || p.Name == "(sd-pam)" // any login starts those
	})
}
