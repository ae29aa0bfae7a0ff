package users

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/keys"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/head/render"
	"github.com/huddle-hpc/huddle/internal/service/accounts"
)

// Settle brings the head to the applied configuration. A user who fails stops no other.
func Settle(ctx context.Context, p paths.Paths) error {
	c, held, err := hold(ctx, p)
	if err != nil {
		return err
	}
	defer held.Close()
	l, err := readLedger(p)
	if err != nil || len(c.Users)+len(c.UserGroups)+len(l.Given) == 0 {
		return err
	}
	for name, gid := range c.UserGroups {
		l.Given[gid] = name
	}
	for _, u := range c.Users {
		if l.Given[u.UID] = u.Name; u.Removed {
			delete(l.Furnished, u.Home) // it may be gone when the user is back
		}
	}
	var failures config.Mistakes
	if OnHead(p, c) {
		for _, err := range l.settle(ctx, p, c) {
			if err != nil {
				failures = append(failures, "on the head: "+err.Error())
			}
		}
	}
	if err := l.save(); err != nil || failures == nil {
		return err
	}
	return failures.Shortened()
}

func (l *ledger) settle(ctx context.Context, p paths.Paths, c *config.Cluster) []error {
	headKeys, err := keys.Open(p)
	if err != nil {
		return []error{err}
	}
	roster := render.New(c, headKeys).Roster()
	plan, err := accounts.NewPlan(ctx, "/", l.Made, roster)
	if err != nil {
		return []error{err}
	}
	l.Made = plan.During
	if err := l.save(); err != nil {
		return []error{err}
	}
	for _, u := range plan.AddUsers { // or useradd would hang with the system's accounts locked
		if _, err := owner(ctx, u.Home); err != nil {
			return append(change(ctx, accounts.Changes{RemoveUsers: plan.RemoveUsers}), err)
		}
	}
	failures := change(ctx, plan.Changes)
	if failures == nil {
		l.Made = plan.After
	}
	failures = append(failures, accounts.Trust(roster.Hosts))
	made, err := accounts.ReadTable("/", "passwd")
	if err != nil {
		return append(failures, err)
	}
	for _, u := range plan.Present {
		if made.ByName[u.Name] != nil && ctx.Err() == nil {
			err := l.furnish(ctx, c.User(u.Name))
			if failures = append(failures, err); errors.Is(err, errHung) {
				break
			}
		}
	}
	return append(failures, plan.Conflicts...)
}

// change uses the system's tools, which know its locks, its skeleton and its caches.
func change(ctx context.Context, c accounts.Changes) (failures []error) {
	// run says whether the tool ended with the code that is tolerated.
	run := func(tolerated int, name string, args ...string) bool {
		if err := ctx.Err(); err != nil { // between two tools, so that none leaves a lock behind
			failures = []error{errors.New("interrupted; huddle-head apply does the rest")}
			return false
		}
		cmd := exec.Command(tool(name), args...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of the terminal's Ctrl-C
		if out, err := cmd.CombinedOutput(); err != nil && cmd.ProcessState.ExitCode() != tolerated {
			failures = append(failures, fmt.Errorf("%s %s: %w: %s", name, args[len(args)-1], err, strings.Join(strings.Fields(string(out)), " ")))
		}
		return cmd.ProcessState.ExitCode() == tolerated
	}
	const noSuchGroup, noSubordinateUIDs = 6, 16
	for _, name := range c.RemoveUsers {
		run(0, "userdel", "--force", name) // also while the user has processes
	}
	left, _ := accounts.ReadTable("/", "group") // userdel takes a user's own group along
	for _, name := range c.RemoveGroups {
		if left.ByName[name] != nil {
			run(noSuchGroup, "groupdel", name)
		}
	}
	// useradd makes a user's own group too, which halves the time for a class.
	own := map[accounts.Group]bool{}
	for _, u := range c.AddUsers {
		own[accounts.Group{Name: u.Name, GID: u.UID}] = u.Group == u.Name && u.GID == u.UID
	}
	added := map[string]bool{}
	for _, g := range c.AddGroups {
		if added[g.Name] = own[g]; !own[g] {
			run(0, "groupadd", "--gid", strconv.Itoa(g.GID), g.Name)
		}
	}
	fields := func(u accounts.User) []string {
		return []string{"--comment", u.FullName, "--home", u.Home, "--shell", u.Shell, u.Name}
	}
	rangeIsFull := false
	for _, u := range c.AddUsers {
		id := strconv.Itoa(u.UID)
		group := []string{"--gid", strconv.Itoa(u.GID)}
		if added[u.Name] {
			group = []string{"--user-group", "--key", "GID_MIN=" + id, "--key", "GID_MAX=" + id}
		}
		// No password matches *. With useradd's own !, sshd without PAM refuses keys too.
		args := slices.Concat([]string{"--uid", id, "--password", "*", "--create-home", "--key", "UMASK=077"}, group, fields(u))
		// The usual range has room for 9,155 users. Numbers beyond it may be a directory's, so later users go without.
		if rangeIsFull = rangeIsFull || run(noSubordinateUIDs, "useradd", args...); rangeIsFull {
			run(0, "useradd", append([]string{"--key", "SUB_UID_COUNT=0", "--key", "SUB_GID_COUNT=0"}, args...)...)
		}
	}
	for _, u := range c.ChangeUsers {
		run(0, "usermod", append([]string{"--gid", strconv.Itoa(u.GID)}, fields(u)...)...)
	}
	for _, group := range slices.Sorted(maps.Keys(c.Members)) {
		var has []string
		if row := left.ByName[group]; row != nil {
			has = row.Members
		}
		for _, options := range membership(has, c.Members[group]) {
			run(0, "gpasswd", append(options, group)...)
		}
	}
	return failures
}

// longestArgument is Linux's limit for one, with its NUL.
const longestArgument = 128 << 10

// membership returns the options of each gpasswd that it takes to give a group its members.
func membership(has, wants []string) (steps [][]string) {
	if list := strings.Join(wants, ","); len(list) < longestArgument {
		return [][]string{{"--members", list}}
	}
	differ := func(option string, these, those []string) {
		those = slices.Sorted(slices.Values(those))
		for _, name := range these {
			if _, found := slices.BinarySearch(those, name); !found {
				steps = append(steps, []string{option, name})
			}
		}
	}
	differ("--delete", has, wants)
	differ("--add", wants, has)
	return steps
}

// tool finds a program also for a root whose PATH lacks sbin, as after su.
func tool(name string) string {
	if _, err := exec.LookPath(name); err != nil {
		if _, err := os.Stat("/usr/sbin/" + name); err == nil {
			return "/usr/sbin/" + name
		}
	}
	return name
}
