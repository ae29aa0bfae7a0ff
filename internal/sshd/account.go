package sshd

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/service/accounts"
)

const (
	// firstPerson is the lowest uid, but for root's, that may log in.
	firstPerson = 1000
	// homePatience is how long a server of homes may take.
	homePatience = 10 * time.Second
)

var errNotAuthorized = errors.New("not authorized")

// An account is whom a login is for.
type account struct {
	name, home, shell string
	// credential is nil for root.
	credential *syscall.Credential
}

// account is read anew at each login, so that users come and go at once.
func (s Server) account(name string) (account, error) {
	if name == "root" {
		return account{name: name, home: s.Home, shell: "/bin/sh"}, nil
	}
	users, usersErr := accounts.ReadTable(s.Root, "passwd")
	groups, groupsErr := accounts.ReadTable(s.Root, "group")
	row := users.ByName[name]
	if usersErr != nil || groupsErr != nil || row == nil || row.ID < firstPerson {
		return account{}, errNotAuthorized
	}
	credential := &syscall.Credential{Uid: uint32(row.ID), Gid: uint32(row.GID)}
	for _, group := range groups.ByName {
		if slices.Contains(group.Members, name) {
			credential.Groups = append(credential.Groups, uint32(group.ID))
		}
	}
	return account{name, row.Home, row.Shell, credential}, nil
}

// keys returns lines of authorized_keys. A file that is missing lets nobody in.
func (s Server) keys(a account) (lines []byte) {
	if a.credential == nil {
		for _, path := range s.AuthorizedKeys {
			content, _ := os.ReadFile(path)
			lines = append(append(lines, content...), '\n')
		}
		return lines
	}
	// As the user, since root cannot read a home over NFS, and must not follow its links.
	ctx, cancel := context.WithTimeout(context.Background(), homePatience)
	defer cancel()
	read := exec.CommandContext(ctx, "/bin/sh", "-c", `exec head -c 1048576 <"$0"`, a.home+"/.ssh/authorized_keys")
	read.SysProcAttr = &syscall.SysProcAttr{Credential: a.credential}
	lines, _ = read.Output()
	return lines
}
