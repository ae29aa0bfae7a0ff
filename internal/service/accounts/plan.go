package accounts

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// Made is the record of what Huddle made on a machine.
type Made struct {
	// Users and Groups have their numbers, and Members has the users that were put in each group.
	Users, Groups map[string]int
	Members       map[string][]string
}

// Changes are to be made in the order of their fields.
type Changes struct {
	RemoveUsers, RemoveGroups []string
	AddGroups                 []Group
	AddUsers, ChangeUsers     []User
	// Members has all of them, for each group in which they change.
	Members map[string][]string
}

// IsEmpty says that the machine is as it should be.
func (c Changes) IsEmpty() bool {
	return len(c.RemoveUsers)+len(c.RemoveGroups)+len(c.AddGroups)+len(c.AddUsers)+len(c.ChangeUsers)+len(c.Members) == 0
}

// A Plan leads from a machine's accounts to a roster.
type Plan struct {
	Changes
	// During is the record to store before the changes are made, and After the one for afterwards.
	During, After Made
	// Present are the users who then have their accounts, and Conflicts say why others do not.
	Present   []User
	Conflicts []error

	users, groups *Table
	made          Made
}

// NewPlan reads the system at root. If that is the running one, its directory counts too.
func NewPlan(ctx context.Context, root string, made Made, r Roster) (*Plan, error) {
	users, usersErr := ReadTable(root, "passwd")
	groups, groupsErr := ReadTable(root, "group")
	if err := cmp.Or(usersErr, groupsErr); err != nil {
		return nil, err
	}
	wantedUsers, wantedGroups := map[string]int{}, map[string]int{}
	for _, g := range r.Groups {
		wantedGroups[g.Name] = g.GID
	}
	for _, u := range r.Users {
		wantedUsers[u.Name], wantedGroups[u.Group] = u.UID, u.GID
	}
	if root == "/" {
		if err := cmp.Or(users.Consult(ctx, keysOf(wantedUsers)...), groups.Consult(ctx, keysOf(wantedGroups)...)); err != nil {
			return nil, err
		}
	}
	p := &Plan{users: users, groups: groups, made: made, After: Made{Members: map[string][]string{}}}
	p.After.Users, p.RemoveUsers = prune(users, made.Users, wantedUsers)
	for _, row := range users.ByName { // a group stays while it is somebody's own
		if g := groups.ByID[row.GID]; g != nil && wantedGroups[g.Name] == 0 && p.After.Users[row.Name] == 0 {
			wantedGroups[g.Name] = g.ID
		}
	}
	p.After.Groups, p.RemoveGroups = prune(groups, made.Groups, wantedGroups)
	for _, g := range r.Groups {
		if err := p.group(g); err != nil {
			p.Conflicts = append(p.Conflicts, err)
			delete(groups.ByName, g.Name) // nobody joins a namesake
		}
	}
	for _, u := range r.Users {
		if err := p.user(u); err != nil {
			p.Conflicts = append(p.Conflicts, fmt.Errorf("%s is not set up: %w", u.Name, err))
		}
	}
	p.members()
	p.During = Made{joined(made.Users, p.After.Users), joined(made.Groups, p.After.Groups), joined(made.Members, p.After.Members)}
	for group, members := range made.Members {
		p.During.Members[group] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(members, p.After.Members[group]))))
	}
	return p, nil
}

func keysOf(ids map[string]int) (keys []string) {
	for name, id := range ids {
		keys = append(keys, name, strconv.Itoa(id))
	}
	return keys
}

func joined[T any](under, over map[string]T) map[string]T {
	both := map[string]T{}
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}

// prune drops what Huddle made and no longer wants. What was made anew by hand is no longer Huddle's.
func prune(t *Table, made, wanted map[string]int) (kept map[string]int, removed []string) {
	kept = map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(made)) {
		switch row := t.ByName[name]; {
		case row == nil || row.Remote || row.ID != made[name]:
		case wanted[name] == row.ID:
			kept[name] = row.ID
		default:
			t.drop(row)
			removed = append(removed, name)
		}
	}
	return kept, removed
}

func (p *Plan) group(g Group) error {
	err := p.groups.Clash(g.Name, g.GID)
	if err == nil && p.groups.ByName[g.Name] == nil {
		p.groups.add(&Row{Name: g.Name, ID: g.GID})
		p.AddGroups, p.After.Groups[g.Name] = append(p.AddGroups, g), g.GID
	}
	return err
}

func (p *Plan) user(u User) error {
	row, ours := p.users.ByName[u.Name], p.After.Users[u.Name] != 0
	if err := p.users.Clash(u.Name, u.UID); err != nil {
		return err
	} else if row != nil && !ours && row.GID != u.GID {
		return fmt.Errorf("the user %s exists with the gid %d, not %d", u.Name, row.GID, u.GID)
	} else if err := p.group(Group{u.Group, u.GID}); err != nil {
		return err
	}
	if p.Present = append(p.Present, u); row == nil {
		p.AddUsers, p.After.Users[u.Name] = append(p.AddUsers, u), u.UID
	} else if ours && (row.GID != u.GID || row.FullName != u.FullName || row.Home != u.Home || row.Shell != u.Shell) {
		p.ChangeUsers = append(p.ChangeUsers, u)
	}
	return nil
}

func (p *Plan) members() {
	wanted := map[string][]string{}
	for _, u := range p.Present {
		for _, group := range u.Groups {
			wanted[group] = append(wanted[group], u.Name)
		}
	}
	p.Members = map[string][]string{}
	removed := setOf(p.RemoveUsers)
	for name, row := range p.groups.ByName {
		if row.Remote || len(row.Members)+len(wanted[name]) == 0 {
			continue
		}
		ours, wants, has := setOf(p.made.Members[name]), setOf(wanted[name]), setOf(row.Members)
		members := slices.DeleteFunc(slices.Clone(row.Members), func(user string) bool { return removed[user] || ours[user] && !wants[user] })
		for _, user := range wanted[name] {
			joins := !has[user] || removed[user]
			if joins {
				members = append(members, user)
			}
			if joins || ours[user] {
				p.After.Members[name] = append(p.After.Members[name], user)
			}
		}
		// Removing a user takes it out of every group, so one that comes back must join again.
		if !slices.Equal(members, row.Members) || slices.ContainsFunc(members, func(user string) bool { return removed[user] }) {
			p.Members[name] = members
		}
	}
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
