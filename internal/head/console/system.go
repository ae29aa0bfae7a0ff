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
	"github.com/huddle-hpc/huddle/internal/passwd"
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
	found, err := passwd.Ask(ctx, name)
	if err != nil {
		return systemUser{}, api.Errorf(http.StatusServiceUnavailable, "the head's directory of users does not answer")
	}
	if len(found) != 1 || found[0].Name != name { // getent takes a number for a uid
		return systemUser{}, api.Errorf(http.StatusForbidden, "the head has no user %.100q: an admin can add one under Users", name)
	}
	groups, err := exec.CommandContext(ctx, "id", "-G", "--", name).Output()
	if err != nil && len(groups) == 0 { // it also fails on a group that has no name
		return systemUser{}, api.Errorf(http.StatusServiceUnavailable, "the groups of %s cannot be listed: %w", name, err)
	}
	u := systemUser{name: name, home: found[0].Home, shell: found[0].Shell, ids: syscall.Credential{Uid: found[0].UID, Gid: found[0].GID}}
	for text := range strings.FieldsSeq(string(groups)) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return systemUser{}, fmt.Errorf("the user %s has a group id that is no number: %w", name, err)
		}
		u.ids.Groups = append(u.ids.Groups, uint32(id))
	}
	const nobody, noID = 65534, 1<<32 - 1
	if uid := u.ids.Uid; uid < config.FirstUID || uid == nobody || uid == frontID || uid == noID {
		return u, api.Errorf(http.StatusForbidden, "%s is an account of the system's own, and nobody works as that in the console", name)
	} else if shell := path.Base(u.shell); shell == "nologin" || shell == "false" {
		return u, api.Errorf(http.StatusForbidden, "%s may not log in to the head: its shell is %s", name, u.shell)
	}
	return u, nil
}
