package console

import (
	"cmp"
	"errors"
	"net/http"
	"os"
	"os/user"
	"strconv"

	"github.com/huddle-hpc/huddle/internal/head/console/accounts"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

const demoAccount = "demo"

var errDemo = api.Errorf(http.StatusForbidden, "a demo is for one user, and has no other accounts or passwords; huddle-head serve has")

// demoUser is whoever has started the demo.
func demoUser() systemUser {
	u := systemUser{name: strconv.Itoa(os.Getuid()), home: os.Getenv("HOME"), shell: cmp.Or(os.Getenv("SHELL"), "/bin/sh")}
	u.ids.Uid = uint32(os.Getuid())
	if current, err := user.Current(); err == nil {
		u.name = current.Username
	}
	return u
}

// admitDemo returns the secret of a demo's link. Those of earlier demos work no more.
func (c *Console) admitDemo() (secret string, err error) {
	caller := api.Caller{Name: demoAccount, Role: api.Admin, User: demoUser().name, UID: os.Getuid()}
	if _, found := c.accounts.Get(demoAccount); !found {
		err = c.accounts.Add(accounts.Account{Caller: caller}, func() error { return nil })
	}
	err = errors.Join(err, c.accounts.Change(demoAccount, func(a *accounts.Account) error {
		a.Revoke(func(s accounts.Secret) bool { return s.Kind == accounts.Demo })
		a.Caller, secret = caller, a.Issue(accounts.Demo, "", 365*day)
		return nil
	}))
	return secret, err
}
