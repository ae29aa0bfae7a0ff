package accounts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// An edit changes some lines of passwd, group or a shadow of theirs, and leaves every other as it is.
type edit struct {
	path string
	// password is the field for new lines. In a shadow it is *, which no password
	// matches; sshd without PAM takes a ! for a locked account, and refuses keys too.
	password string
	gone     []string
	// added are names with their fields after the password. changed has the same for lines that exist.
	added   [][2]string
	changed map[string]string
	// members are for the last field.
	members map[string][]string
}

func (c Changes) userEdits() [2]*edit {
	shadow := &edit{path: "/etc/shadow", gone: c.RemoveUsers}
	public := &edit{path: "/etc/passwd", gone: c.RemoveUsers, changed: map[string]string{}}
	fields := func(u User) string { return fmt.Sprintf("%d:%d:%s:%s:%s", u.UID, u.GID, u.FullName, u.Home, u.Shell) }
	for _, u := range c.AddUsers {
		shadow.added, public.added = append(shadow.added, [2]string{u.Name, "::::::"}), append(public.added, [2]string{u.Name, fields(u)})
	}
	for _, u := range c.ChangeUsers {
		public.changed[u.Name] = fields(u)
	}
	return [2]*edit{shadow, public}
}

func (c Changes) groupEdits() [2]*edit {
	shadow := &edit{path: "/etc/gshadow", gone: c.RemoveGroups, members: c.Members}
	public := &edit{path: "/etc/group", gone: c.RemoveGroups, members: c.Members}
	for _, g := range c.AddGroups {
		members := ":" + strings.Join(c.Members[g.Name], ",")
		shadow.added, public.added = append(shadow.added, [2]string{g.Name, members}), append(public.added, [2]string{g.Name, fmt.Sprint(g.GID, members)})
	}
	return [2]*edit{shadow, public}
}

func (e *edit) apply(text string) string {
	gone := setOf(e.gone)
	var added, lines []string
	for _, a := range e.added {
		gone[a[0]] = true // a line that somebody left in a shadow may hold a hash
		added = append(added, a[0]+":"+cmp.Or(e.password, "*")+":"+a[1]+"\n")
	}
	for line := range strings.Lines(text) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), ":")
		if members, isSet := e.members[fields[0]]; isSet && len(fields) == 4 {
			fields[3] = strings.Join(members, ",")
		} else if rest, isSet := e.changed[fields[0]]; isSet && len(fields) > 2 {
			fields = append(fields[:2], rest)
		}
		if !gone[fields[0]] {
			lines = append(lines, strings.Join(fields, ":")+"\n")
		}
	}
	at := slices.IndexFunc(lines, func(line string) bool { return line[0] == '+' }) // NIS comes last
	if at < 0 {
		at = len(lines)
	}
	return strings.Join(slices.Insert(lines, at, added...), "")
}
