package console

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

// A systemUser is an account of the head's, or of its directory.
type systemUser struct {
	name, home, shell string
	ids               syscall.Credential
}

// findUser refuses one under which nobody may work. Only getent and id see a directory.
func findUser(name string) (systemUser, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	entry, err := exec.CommandContext(ctx, "getent", "--", "passwd", name).Output()
	if ctx.Err() != nil {
		return systemUser{}, api.Errorf(http.StatusServiceUnavailable, "the head's directory of users does not answer")
	}
	fields := strings.Split(strings.TrimSpace(string(entry)), ":")
	if err != nil || len(fields) != 7 || fields[0] != name { // getent takes a number for a uid
		return systemUser{}, api.Errorf(http.StatusForbidden, "the head has no user %.100q: an admin can add one under Users", name)
	}
	groups, err := exec.CommandContext(ctx, "id", "-G", "--", name).Output()
	if err != nil && len(groups) == 0 { // it also fails on a group that has no name
		return systemUser{}, api.Errorf(http.StatusServiceUnavailable, "the groups of %s cannot be listed: %w", name, err)
	}
	var ids []uint32
	for _, text := range append(fields[2:4:4], strings.Fields(string(groups))...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return systemUser{}, fmt.Errorf("the user %s has an id that is no number: %w", name, err)
		}
		ids = append(ids, uint32(id))
	}
	u := systemUser{name: name, home: fields[5], shell: fields[6], ids: syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}}
	const nobody, noID = 65534, 1<<32 - 1
	if uid := u.ids.Uid; uid < config.FirstUID || uid == nobody || uid == frontID || uid == noID {
		return u, api.Errorf(http.StatusForbidden, "%s is an account of the system's own, and nobody works as that in the console", name)
	} else if shell := path.Base(u.shell); shell == "nologin" || shell == "false" {
		return u, api.Errorf(http.StatusForbidden, "%s may not log in to the head: its shell is %s", name, u.shell)
	}
	return u, nil
}
