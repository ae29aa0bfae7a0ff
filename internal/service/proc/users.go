package proc

import (
	"os"
	"path/filepath"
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
	processes := t.read(slices.DeleteFunc(pids, func(pid int) bool {
		info, err := os.Stat(filepath.Join(t.Root, strconv.Itoa(pid))) // far cheaper than its files
		return err != nil || !isPerson(info.Sys().(*syscall.Stat_t).Uid)
	}))
	f := familyOf(processes)
	for _, p := range processes {
		if isAgent(p) {
			for _, ancestor := range f.line(p.PID) {
				delete(f, ancestor.PID)
			}
		}
	}
	processes = slices.DeleteFunc(processes, func(p Process) bool {
		_, counts := f[p.PID]
		return !counts || p.UID < 0 || p.Name == "systemd" || p.Name == "(sd-pam)" // any login starts those
	})
	t.accounts.name(processes)
	var users []string
	for _, p := range processes {
		users = append(users, p.User)
	}
	slices.Sort(users)
	return slices.Compact(users), err
}
