package config

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/huddle-hpc/huddle/internal/yamlfile"
)

const (
	// FirstUID is the lowest that a person can have. Those below are each system's own.
	FirstUID = 1000
	// MostUsers counts those that were removed too.
	MostUsers = 20_000
	// UsualShell is a user's unless the file names another.
	UsualShell = "/bin/bash"
)

// A User has an account on the head and on every node.
type User struct {
	Name     string
	UID, GID int
	// Group is the name of GID.
	Group       string
	FullName    string
	Home, Shell string
	// Groups are UserGroups, or else each machine's own.
	Groups []string
	// Key has lines for authorized_keys.
	Key string
	// Removed is for one who has no account any more, and keeps the uid from others.
	Removed bool
}

var (
	loginPattern = matching(`[a-z_]([a-z0-9_.-]{0,30}[a-z0-9_])?`, "must be at most 32 small letters, digits and inner . _ -, and start with a letter")

	usersShape = named(userName, "ann: {uid: 10000}", record(fields{
		"uid":       one(idNumber(FirstUID)),
		"gid":       one(idNumber(1)),
		"group":     one(groupName),
		"full_name": one(fullName),
		"home":      one(mountPoint),
		"shell":     one(mountPoint),
		"groups":    words(groupName),
		"key":       one(publicKeys),
		"removed":   one(boolean),
	}))
	userGroupsShape = named(groupName, "physics: {gid: 20000}", record(fields{"gid": one(idNumber(FirstUID))}))
)

func fullName(text string) (string, error) {
	if strings.Contains(text, ":") || strings.ContainsFunc(text, yamlfile.IsLineBreak) || utf8.RuneCountInString(text) > 200 {
		return "", errors.New("must be one line of at most 200 characters, with no colon")
	} else if text == "none" {
		return "", errors.New("stands for no name in cluster.yaml: leave it out, or write None")
	}
	return prose(text)
}

func groupName(text string) (string, error) {
	if text == "none" {
		return "", errors.New("is a word of this file's own")
	}
	return loginPattern(text)
}

func userName(text string) (string, error) {
	if slices.Contains([]string{"root", "nobody", "sshd", "munge", "slurm"}, text) {
		return "", errors.New("is an account of the system's own")
	}
	return groupName(text)
}

func idNumber(least int) check {
	return func(text string) (string, error) {
		text, err := number(least, 1<<31-1)(text)
		if text == "65534" || text == "65535" {
			return "", errors.New("stands for nobody")
		}
		return text, err
	}
}

func publicKeys(text string) (string, error) {
	var keys []string
	if strings.Contains(text, "PRIVATE KEY") {
		return "", errors.New("is a private key; give the public one, from the file that ends in .pub")
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			key, err := publicKey(line)
			if err != nil {
				return "", err
			}
			keys = append(keys, key)
		}
	}
	if keys == nil {
		return "", errors.New("holds no public key")
	}
	return strings.Join(keys, "\n"), nil
}

// SpellUser checks a user's "name" or one of the keys under it. The error follows the quoted text.
func SpellUser(key, text string) (string, error) {
	if key == "name" {
		return userName(text)
	}
	return usersShape.each.fields[key].check(text)
}

// User returns the user of a name, also one that was removed, or nil.
func (c *Cluster) User(name string) *User {
	if at, found := slices.BinarySearchFunc(c.Users, name, func(u User, name string) int { return strings.Compare(u.Name, name) }); found {
		return &c.Users[at]
	}
	return nil
}

// NewUser returns a user with all the defaults.
func (c *Cluster) NewUser(name string, uid int) User {
	return User{Name: name, UID: uid, GID: uid, Group: name, Home: path.Join(c.HomesFolder(), name), Shell: UsualShell}
}

// HomesFolder holds the homes, whoever serves it.
func (c *Cluster) HomesFolder() string { return cmp.Or(c.homes, "/home") }

// SetUser returns the edits that make a user as given.
func (c *Cluster) SetUser(u User) (edits []Edit) {
	old := c.User(u.Name)
	if old == nil {
		old = new(c.NewUser(u.Name, 0))
	}
	was, now := c.said(*old), c.said(u)
	for i, pair := range now {
		if pair != was[i] {
			edits = append(edits, Edit{Path: []string{"users", u.Name, pair[0]}, Set: pair[1]})
		}
	}
	groups := Edit{Path: []string{"users", u.Name, "groups"}, Add: without(u.Groups, old.Groups...), Remove: without(old.Groups, u.Groups...)}
	if groups.isList() {
		edits = append(edits, groups)
	}
	return edits
}

// said returns a user's scalars as keys and values, with none for a default.
func (c *Cluster) said(u User) [][2]string {
	usual := c.NewUser(u.Name, u.UID)
	unless := func(key, text, usual string) [2]string {
		if text == usual {
			text = "none"
		}
		return [2]string{key, text}
	}
	return [][2]string{{"uid", strconv.Itoa(u.UID)}, unless("gid", strconv.Itoa(u.GID), strconv.Itoa(u.UID)), unless("group", u.Group, u.Name),
		unless("full_name", u.FullName, ""), unless("home", u.Home, usual.Home), unless("shell", u.Shell, usual.Shell),
		unless("key", u.Key, ""), {"removed", strconv.FormatBool(u.Removed)}}
}

type (
	uidClaim  int
	homeClaim string
)

func (l *loader) users() {
	c := l.cluster
	c.homes, c.Head.Accounts = l.text(l.get(l.top, "head"), "homes", ""), l.text(l.get(l.top, "head"), "accounts", "")
	type group struct {
		name string
		gid  int
		said *value
	}
	groups := map[any]group{}
	define := func(g group) {
		for _, key := range []any{g.name, g.gid} {
			if first, known := groups[key]; !known {
				groups[key] = g
			} else if first.name != g.name || first.gid != g.gid {
				l.fail(g.said, "this makes a group %s with the gid %d, but %s has %d at %s", g.name, g.gid, first.name, first.gid, first.said.place)
			}
		}
	}
	gids := map[string]int{}
	for name, w := range l.each(l.get(l.top, "user_groups")) {
		if gids[name] = l.number(w, "gid"); gids[name] == 0 {
			l.fail(w.last(), "the group %s needs a gid, such as 20000", name)
			continue
		}
		define(group{name, gids[name], w.last()})
		c.UserGroups = gids
	}
	for name, w := range l.each(l.get(l.top, "users")) {
		u := c.NewUser(name, l.number(w, "uid"))
		if u.UID == 0 {
			l.fail(w.last(), "the user %s needs a uid; huddle-head user add picks a free one", name)
			continue
		} else if len(c.Users) == MostUsers {
			l.fail(w.last(), "there can be at most %d users", MostUsers)
			return
		}
		u.GID, u.Group = cmp.Or(l.number(w, "gid"), u.GID), cmp.Or(l.text(w, "group", ""), u.Group)
		u.Home, u.Shell = cmp.Or(l.text(w, "home", ""), u.Home), cmp.Or(l.text(w, "shell", ""), u.Shell)
		u.FullName, u.Key, u.Groups, u.Removed = l.text(w, "full_name", ""), l.text(w, "key", ""), l.list(l.get(w, "groups")), l.flag(w, "removed")
		l.claim(w.last(), uidClaim(u.UID), name, "uid")
		l.claim(w.last(), homeClaim(u.Home), name, "home")
		define(group{u.Group, u.GID, w.last()})
		c.Users = append(c.Users, u)
	}
}
