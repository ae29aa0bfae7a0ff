package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/accounts"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

// ownRoutes are for the caller's own account.
func (c *Console) ownRoutes() []api.Route {
	return []api.Route{
		{Pattern: "GET /api/me", Role: api.Guest, Handler: api.Get(c.me)},
		{Pattern: "PUT /api/me/password", Role: api.Guest, Handler: api.JSON(c.changePassword)},
		{Pattern: "GET /api/me/tokens", Role: api.Guest, Handler: api.Get(c.tokens)},
		{Pattern: "POST /api/me/tokens", Role: api.Guest, Handler: api.JSON(c.addToken)},
		{Pattern: "DELETE /api/me/tokens/{id}", Role: api.Guest, Handler: api.Get(c.revokeToken)},
	}
}

type identity struct {
	api.Caller
	Cluster string `json:"cluster"`
	AppsURL string `json:"apps_url"`
	Vouched bool   `json:"vouched"`
	Demo    bool   `json:"demo"`
}

// hostOf is the browser's name for the head.
func hostOf(r *http.Request) string { return (&url.URL{Host: r.Host}).Hostname() }

func (c *Console) me(r *http.Request) (identity, error) {
	o := c.open.Load()
	if o == nil {
		return identity{}, errStopping
	}
	a, _ := c.accounts.Get(api.Who(r).Name)
	return identity{api.Who(r), c.head.Served().Name, cmp.Or(o.AppsURL, o.origin(hostOf(r), o.appsPort)), a.Vouched, c.head.Demo}, nil
}

type passwordChange struct {
	Old string `json:"old"`
	New string `json:"new"`
}

func (c *Console) changePassword(r *http.Request, change passwordChange) (none api.None, _ error) {
	errOld := api.Errorf(http.StatusForbidden, "the current password is wrong")
	matched, err := c.checkPassword(r, api.Who(r).Name, change.Old)
	if errors.Is(err, errWrong) {
		return none, errOld
	} else if err != nil {
		return none, err
	}
	hash, err := accounts.NewHash(change.New)
	if err != nil {
		return none, err
	}
	return none, c.accounts.Change(api.Who(r).Name, func(a *accounts.Account) error {
		if a.Password != matched {
			return errOld
		}
		a.Password = hash
		a.Revoke(func(s accounts.Secret) bool { return s.Kind != accounts.Token && !s.Is(c.cookieOf(r)) })
		return nil
	})
}

type token struct {
	ID      string    `json:"id"`
	Label   string    `json:"label"`
	Made    time.Time `json:"made"`
	Expires time.Time `json:"expires"`
	// Token is given once.
	Token string `json:"token,omitempty"`
}

func tokensOf(a accounts.Account) []token {
	listed := []token{}
	for _, s := range a.Of(accounts.Token) {
		listed = append(listed, token{ID: s.ID(), Label: s.Label, Made: s.Made, Expires: s.Expires})
	}
	return listed
}

func (c *Console) tokens(r *http.Request) ([]token, error) {
	a, _ := c.accounts.Get(api.Who(r).Name)
	return tokensOf(a), nil
}

type tokenWish struct {
	Label string `json:"label"`
	Days  int    `json:"days"`
}

func (c *Console) addToken(r *http.Request, wish tokenWish) (made token, _ error) {
	if tokenOf(r) != "" { // or one that leaked could outlive its revoking
		return made, api.Errorf(http.StatusForbidden, "a token cannot make another: sign in to do that")
	}
	err := c.accounts.Change(api.Who(r).Name, func(a *accounts.Account) error {
		mostDays, days, label := 366, cmp.Or(wish.Days, 30), strings.TrimSpace(wish.Label)
		if a.Vouched { // the directory is not asked when a token is used
			mostDays = 30
		}
		switch {
		case label == "" || len([]rune(label)) > 80:
			return errors.New("a token needs a label of 1 to 80 characters")
		case days < 1 || days > mostDays:
			return fmt.Errorf("a token can last 1 to %d days", mostDays)
		case len(a.Of(accounts.Token)) >= accounts.MostSecrets:
			return fmt.Errorf("you have %d tokens, which is the most: revoke one", accounts.MostSecrets)
		}
		secret := a.Issue(accounts.Token, label, time.Duration(days)*day)
		all := tokensOf(*a)
		made = all[len(all)-1]
		made.Token = secret
		return nil
	})
	return made, err
}

func (c *Console) revokeToken(r *http.Request) (api.None, error) {
	return api.None{}, c.accounts.Change(api.Who(r).Name, func(a *accounts.Account) error {
		if !a.Revoke(func(s accounts.Secret) bool { return s.Kind == accounts.Token && s.ID() == r.PathValue("id") }) {
			return api.Errorf(http.StatusNotFound, "you have no such token")
		}
		return nil
	})
}
