package console

import (
	"crypto/subtle"
	"net/http"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/accounts"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

const signInLife = 14 * day

var (
	errWrong = api.Errorf(http.StatusUnauthorized, "the name or the password is wrong")
	errLink  = api.Errorf(http.StatusForbidden, "this link was used, has expired or was replaced: ask for a new one")
)

type credentials struct {
	Name     string `json:"name"`
	Password string `json:"password"`
}

type linkUse struct {
	Secret string `json:"secret"`
	credentials
}

type linkPurpose struct {
	Kind string `json:"kind"`
	Name string `json:"name,omitempty"`
}

func (c *Console) signInRoutes() []api.Route {
	return []api.Route{
		{Pattern: "POST /api/sign-in", Role: api.Anyone, Handler: settingCookie(c, c.signIn)},
		{Pattern: "POST /api/sign-out", Role: api.Guest, Handler: settingCookie(c, c.signOut)},
		{Pattern: "POST /api/link/check", Role: api.Anyone, Handler: api.JSON(c.checkLink)},
		{Pattern: "POST /api/link/use", Role: api.Anyone, Handler: settingCookie(c, c.useLink)},
	}
}

// settingCookie makes a handler of what returns a sign-in's secret, or none to end one.
func settingCookie[In any](c *Console, decide func(*http.Request, In) (string, error)) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		return api.JSON(func(r *http.Request, in In) (api.None, error) {
			secret, err := decide(r, in)
			if o := c.open.Load(); err == nil && o != nil {
				cookie := &http.Cookie{Name: o.Cookie, Value: secret, Path: "/", MaxAge: int(signInLife.Seconds()),
					HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: r.Header.Get("X-Forwarded-Proto") == "https"}
				if secret == "" {
					cookie.MaxAge = -1
				}
				http.SetCookie(w, cookie)
			}
			return api.None{}, err
		})(w, r)
	}
}

func clientOf(r *http.Request) string { return r.Header.Get("X-Forwarded-For") }

// checkPassword returns the hash that matched, which must still be the account's when that is changed.
func (c *Console) checkPassword(r *http.Request, name, password string) (*accounts.Hash, error) {
	a, _ := c.accounts.Get(name)
	right, err := c.attempts.Try(name, clientOf(r), func() bool { return a.Password.Matches(password) })
	if err == nil && !right {
		err = errWrong
	}
	return a.Password, err
}

func (c *Console) signIn(r *http.Request, given credentials) (string, error) {
	matched, err := c.checkPassword(r, given.Name, given.Password)
	if err != nil {
		return "", err
	}
	return c.begin(given.Name, func(a *accounts.Account) error {
		if a.Password != matched {
			return errWrong
		}
		return nil
	})
}

// begin signs an account in, after a last check or change.
func (c *Console) begin(name string, first func(*accounts.Account) error) (secret string, err error) {
	err = c.accounts.Change(name, func(a *accounts.Account) error {
		if err := first(a); err != nil {
			return err
		}
		a.LastSignIn, secret = time.Now(), a.Issue(accounts.SignIn, "", signInLife)
		return nil
	})
	return secret, err
}

func (c *Console) signOut(r *http.Request, _ api.None) (string, error) {
	return "", c.accounts.Change(api.Who(r).Name, func(a *accounts.Account) error {
		a.Revoke(func(s accounts.Secret) bool { return s.Is(c.cookieOf(r)) })
		return nil
	})
}

func isAdmin(a accounts.Account) bool { return a.Role == api.Admin }

func (c *Console) lacksAdmin() bool {
	return !c.firstUsed.Load() && !c.accounts.Any(isAdmin) && c.head.Served().Console.SignOn.Admins == nil
}

func (c *Console) checkLink(_ *http.Request, link linkUse) (linkPurpose, error) {
	if a, found := c.accounts.Holder(accounts.Link, link.Secret); found {
		return linkPurpose{"password", a.Name}, nil
	} else if a, found := c.accounts.Holder(accounts.Demo, link.Secret); found && c.head.Demo {
		return linkPurpose{"demo", a.Name}, nil
	} else if subtle.ConstantTimeCompare([]byte(link.Secret), []byte(c.firstLink)) == 1 && c.lacksAdmin() {
		return linkPurpose{Kind: "first"}, nil
	}
	return linkPurpose{}, errLink
}

func (c *Console) useLink(r *http.Request, link linkUse) (string, error) {
	purpose, err := c.checkLink(r, link)
	asItIs := func(*accounts.Account) error { return nil }
	if err != nil {
		return "", err
	} else if purpose.Kind == "demo" {
		return c.begin(purpose.Name, asItIs)
	}
	hash, err := accounts.NewHash(link.Password)
	if err != nil {
		return "", err
	}
	if purpose.Kind == "password" {
		return c.begin(purpose.Name, func(a *accounts.Account) error {
			if !a.Revoke(func(s accounts.Secret) bool { return s.Is(link.Secret) }) {
				return errLink
			}
			a.Password, a.Secrets = hash, nil // whoever had the old password may have made tokens
			return nil
		})
	}
	err = c.accounts.Add(accounts.Account{Caller: api.Caller{Name: link.Name, Role: api.Admin}, Password: hash}, func() error {
		if !c.lacksAdmin() {
			return errLink
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	c.firstUsed.Store(true)
	c.actions.add(action{Account: accounts.Spell(link.Name), From: clientOf(r), Action: "become the first admin"})
	return c.begin(link.Name, asItIs)
}
