package sshconfig

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"strings"
	"syscall"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/passwd"
)

// An account is the local user.
type account struct {
	name, uid, home string
	machine         string
	origin          connect.Origin
}

// currentAccount trusts the passwd entry over $HOME, as ssh does.
func currentAccount(origin connect.Origin) account {
	uid := strconv.Itoa(os.Getuid())
	a, found := findAccount(uid)
	if !found {
		a = account{name: origin.Getenv("USER"), uid: uid, home: origin.Getenv("HOME")}
	}
	a.machine, _ = os.Hostname()
	a.origin = origin
	return a
}

// findAccount looks up a name or uid.
func findAccount(key string) (account, bool) {
	found, _ := passwd.Find(context.Background(), key)
	if len(found) == 0 {
		return account{}, false
	}
	return account{name: found[0].Name, uid: fmt.Sprint(found[0].UID), home: found[0].Home}, true
}

// expandTilde replaces a leading ~ or ~user with that home folder.
func (a account) expandTilde(path string) (string, error) {
	if !strings.HasPrefix(path, "~") {
		return path, nil
	}
	name, rest, _ := strings.Cut(path[1:], "/")
	if name != "" {
		var found bool
		if a, found = findAccount(name); !found {
			return "", fmt.Errorf("there is no user %q", name)
		}
	}
	return strings.TrimSuffix(a.home, "/") + "/" + rest, nil
}

// controls reports whether only this user and root can change a file. Debian's
// ssh lets the user's own private group write too.
func (a account) controls(info fs.FileInfo) bool {
	stat := info.Sys().(*syscall.Stat_t)
	if stat.Uid != 0 && fmt.Sprint(stat.Uid) != a.uid || info.Mode()&0o002 != 0 {
		return false
	}
	if info.Mode()&0o020 == 0 {
		return true
	}
	group, err := user.LookupGroupId(fmt.Sprint(stat.Gid))
	return err == nil && group.Name == a.name
}
