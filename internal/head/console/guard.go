package console

import (
	"context"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/accounts"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/front"
)

var errSignIn = api.Errorf(http.StatusUnauthorized, "you are not signed in")

func (c *Console) handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range c.routes() {
		mux.Handle(route.Pattern, c.guard(route))
	}
	mux.Handle("GET "+front.DeskPath, api.Get(func(r *http.Request) (string, error) {
		a, err := c.admit(r, api.Member)
		if err != nil {
			return "", err
		}
		return c.desks.open(a)
	}))
	return api.WithErrors(mux)
}

func (c *Console) routes() []api.Route {
	return slices.Concat(c.signInRoutes(), c.ownRoutes(), c.accountRoutes(), headRoutes(c.head))
}

// guard lets only those through whose role is enough, and logs what admins change.
func (c *Console) guard(route api.Route) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if route.Role == api.Anyone {
			r.Body = http.MaxBytesReader(w, r.Body, 16<<10)
			return route.Handler(w, r)
		}
		a, err := c.admit(r, route.Role)
		if err != nil {
			return err
		}
		handler := route.Handler
		if route.Role == api.Admin && r.Method != http.MethodGet {
			handler = c.actions.around(handler)
		}
		api.While(w, api.As(r, a.Caller, func(string) {}), handler, func(context.Context) bool {
			now, err := c.admit(r, route.Role)
			return err == nil && now.Caller == a.Caller
		})
		return nil
	}
}

func (c *Console) admit(r *http.Request, needed api.Role) (accounts.Account, error) {
	a, err := c.identify(r)
	if err == nil && !a.Role.Covers(needed) {
		err = api.Errorf(http.StatusForbidden, "this needs the role %s, and yours is %s", needed, a.Role)
	}
	return a, err
}

func (c *Console) identify(r *http.Request) (accounts.Account, error) {
	o := c.open.Load()
	if o == nil {
		return accounts.Account{}, errStopping
	}
	if token := tokenOf(r); token != "" {
		if a, found := c.accounts.Holder(accounts.Token, token); found && (!a.Vouched || o.proxySecret != nil) {
			return a, nil
		}
		return accounts.Account{}, api.Errorf(http.StatusUnauthorized, "this token is wrong, has expired or was revoked")
	}
	if a, found := c.accounts.Holder(accounts.SignIn, c.cookieOf(r)); found {
		return a, nil
	}
	if secret := r.Header.Get(front.SecretHeader); o.proxySecret != nil && subtle.ConstantTimeCompare([]byte(secret), o.proxySecret) == 1 {
		return c.vouchedFor(r.Header)
	}
	return accounts.Account{}, errSignIn
}

// tokenOf passes over the tokens that a sign-on proxy has of its own.
func tokenOf(r *http.Request) string {
	if words := strings.Fields(r.Header.Get("Authorization")); len(words) == 2 && strings.EqualFold(words[0], "Bearer") && strings.HasPrefix(words[1], accounts.Prefix) {
		return words[1]
	}
	return ""
}

func (c *Console) cookieOf(r *http.Request) string {
	// Of two, one was planted by another page of this host, and there is no telling which.
	if o := c.open.Load(); o != nil && len(r.CookiesNamed(o.Cookie)) == 1 {
		return r.CookiesNamed(o.Cookie)[0].Value
	}
	return ""
}

// vouchedFor returns the account that a sign-on proxy names, with the role of its groups.
func (c *Console) vouchedFor(header http.Header) (accounts.Account, error) {
	settings := c.head.Served().Console.SignOn
	names := header.Values(settings.UserHeader)
	if len(names) != 1 || names[0] == "" {
		return accounts.Account{}, api.Errorf(http.StatusUnauthorized, "the sign-on proxy must name one user in %s", settings.UserHeader)
	}
	groups := strings.Split(strings.Join(header.Values(settings.GroupsHeader), ","), ",")
	wanted := api.Caller{Name: accounts.Spell(names[0]), Role: api.Anyone}
	for i, listed := range [][]string{settings.Guests, settings.Members, settings.Admins} {
		if slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(listed, strings.TrimSpace(group)) }) {
			wanted.Role = api.Roles[i]
		}
	}
	if wanted.Role.Covers(api.Member) {
		wanted.User = strings.TrimSpace(names[0])
	}
	a, known := c.accounts.Get(wanted.Name)
	switch {
	case known && !a.Vouched:
		return a, api.Errorf(http.StatusUnauthorized, "%s is an account with a password: sign in with that, or have an admin remove it", a.Name)
	case wanted.Role == api.Anyone:
		_ = c.accounts.Remove(wanted.Name, func(accounts.Account) error { return nil }) // with its tokens, if there is one
		return a, api.Errorf(http.StatusForbidden, "%.100q is in no group that may use the console", wanted.Name)
	case known && a.Caller == wanted && time.Since(a.LastSignIn) < time.Hour:
		return a, nil
	case !known:
		// A page's first requests come together, so another may have made it.
		if err := c.accounts.Add(accounts.Account{Caller: wanted, Vouched: true}, func() error { return nil }); err != nil && api.Status(err) != http.StatusConflict {
			return a, err
		}
	}
	err := c.accounts.Change(wanted.Name, func(now *accounts.Account) error {
		if !now.Vouched {
			return errSignIn
		}
		now.Caller, now.LastSignIn = wanted, time.Now()
		a = *now
		return nil
	})
	return a, err
}
