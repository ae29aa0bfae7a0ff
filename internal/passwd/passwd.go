// Package passwd looks up users. A static program cannot see LDAP or SSSD, and os/user
// would answer for their users from the environment, so getent is asked.
package passwd

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// A User is a line of the passwd database.
type User struct {
	Name        string
	UID, GID    uint32
	Home, Shell string
}

// Find takes names or uids, and leaves out those that nobody has. It spares the
// directory those that /etc/passwd holds, and returns these even with an error.
func Find(ctx context.Context, keys ...string) ([]User, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	text, _ := os.ReadFile("/etc/passwd") // getent then says
	local := map[string]User{}
	for _, u := range parse(text) {
		for _, key := range []string{u.Name, strconv.FormatUint(uint64(u.UID), 10)} {
			if _, taken := local[key]; !taken {
				local[key] = u
			}
		}
	}
	var found []User
	var others []string
	for _, key := range keys {
		if u, ok := local[key]; ok {
			found = append(found, u)
		} else {
			others = append(others, key)
		}
	}
	far, err := Ask(ctx, others...)
	return append(found, far...), err
}

// Ask is Find by getent alone, and so in the order that the system gives its sources.
// Its only error is that the context ended first.
func Ask(ctx context.Context, keys ...string) ([]User, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	getent := exec.CommandContext(ctx, "getent", append([]string{"--", "passwd"}, keys...)...)
	getent.WaitDelay = time.Second
	text, _ := getent.Output() // it fails if any key is unknown
	if ctx.Err() != nil {
		return parse(text), fmt.Errorf("getent gave no answer about %q in time", keys[0])
	}
	return parse(text), nil
}

func parse(text []byte) (users []User) {
	for line := range strings.Lines(string(text)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), ":")
		if len(fields) != 7 {
			continue
		}
		uid, badUID := strconv.ParseUint(fields[2], 10, 32)
		gid, badGID := strconv.ParseUint(fields[3], 10, 32)
		if badUID == nil && badGID == nil {
			users = append(users, User{Name: fields[0], UID: uint32(uid), GID: uint32(gid), Home: fields[5], Shell: fields[6]})
		}
	}
	return users
}
