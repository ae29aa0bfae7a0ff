package console

import (
	"context"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"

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
	for path, vouch := range map[string]voucher{front.DeskPath: c.vouch, front.AgainPath: c.vouchAgain} {
		mux.Handle("GET "+path, api.Get(func(r *http.Request) (string, error) {
			a, err := c.admit(r, api.Member, vouch)
			if err != nil {
				return "", err
			}
			return c.desks.open(a)
		}))
	}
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
		a, err := c.admit(r, route.Role, c.vouch)
		if err != nil {
			return err
		}
		handler := route.Handler
		if route.Role == api.Admin && r.Method != http.MethodGet && r.Method != http.MethodHead {
			handler = c.actions.around(handler)
		}
		api.While(w, api.As(r, a.Caller, func(string) {}), handler, func(context.Context) bool {
			now, err := c.admit(r, route.Role, c.vouchAgain)
			return err == nil && now.Caller == a.Caller
		})
		return nil
	}
}

func (c *Console) admit(r *http.Request, needed api.Role, vouch voucher) (accounts.Account, error) {
	a, err := c.identify(r, vouch)
	if err == nil && !a.Role.Covers(needed) {
		err = api.Errorf(http.StatusForbidden, "this needs the role %s, and yours is %s", needed, a.Role)
	}
	return a, err
}

func (c *Console) identify(r *http.Request, vouch voucher) (accounts.Account, error) {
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
	secret := r.Header.Get(front.SecretHeader)
	if secret == "" {
		return accounts.Account{}, errSignIn
	} else if subtle.ConstantTimeCompare([]byte(secret), o.proxySecret) != 1 {
		return accounts.Account{}, api.Errorf(http.StatusUnauthorized, "the sign-on proxy's secret is wrong, or sign-on is off")
	}
	named, err := namedByProxy(c.head.Served().Console.SignOn, r.Header)
	if err != nil {
		return accounts.Account{}, err
	}
	return vouch(named)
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
