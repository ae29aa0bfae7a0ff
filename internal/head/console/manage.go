package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/accounts"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/control"
)

const linkLife = 7 * day

// A Listed account is what an admin sees of one.
type Listed struct {
	api.Caller
	// SignsIn is password, proxy, or link for one that has no password yet.
	SignsIn    string    `json:"signs_in"`
	LastSignIn time.Time `json:"last_sign_in,omitzero"`
	// Link sets a password. It is given only when it has just been made.
	Link string `json:"link,omitempty"`
}

// A Wish describes an account. A change leaves what is not given as it is.
type Wish struct {
	Name string   `json:"name"`
	Role api.Role `json:"role"`
	User *string  `json:"user"`
}

// An Order is for one account.
type Order struct {
	// Verb is add, change, link or remove.
	Verb string
	Wish
}

// The control calls: one takes an Order, and both reply with Listed accounts.
const (
	OrderCall = "account"
	ListCall  = "accounts"
)

// Handle adds the calls, which are root's.
func (c *Console) Handle(calls control.Calls) {
	control.Handle(calls, ListCall, func(_ context.Context, _ struct{}, reply func([]Listed) error) error { return reply(c.list()) })
	control.Handle(calls, OrderCall, func(_ context.Context, order Order, reply func(Listed) error) error {
		done, err := c.obey(order, "", func() error { return nil })
		if err != nil {
			return err
		}
		c.actions.add(action{Account: "command line", Action: order.String()})
		return reply(done)
	})
}

func (c *Console) accountRoutes() []api.Route {
	order := func(verb string) api.Handler {
		return api.JSON(func(r *http.Request, wanted Wish) (Listed, error) {
			wanted.Name = cmp.Or(r.PathValue("name"), wanted.Name)
			api.Note(r, "%s", Order{verb, wanted})
			return c.obey(Order{verb, wanted}, hostOf(r), func() error {
				if c.accounts.Any(func(a accounts.Account) bool { return isAdmin(a) && a.Name != accounts.Spell(wanted.Name) }) {
					return nil
				}
				return api.Errorf(http.StatusConflict, "this is the only admin: make another first")
			})
		})
	}
	return []api.Route{
		{Pattern: "GET /api/admin/accounts", Role: api.Admin, Handler: api.Get(func(*http.Request) ([]Listed, error) { return c.list(), nil })},
		{Pattern: "POST /api/admin/accounts", Role: api.Admin, Handler: order("add")},
		{Pattern: "PUT /api/admin/accounts/{name}", Role: api.Admin, Handler: order("change")},
		{Pattern: "POST /api/admin/accounts/{name}/link", Role: api.Admin, Handler: order("link")},
		{Pattern: "DELETE /api/admin/accounts/{name}", Role: api.Admin, Handler: order("remove")},
		{Pattern: "GET /api/admin/log", Role: api.Admin, Handler: api.Get(c.actions.latest)},
	}
}

func (o Order) String() string {
	switch o.Verb {
	case "link":
		return "make a password link for the account " + o.Name
	case "remove":
		return "remove the account " + o.Name
	}
	text := o.Verb + " the account " + o.Name
	if o.Role != "" {
		text += ": " + string(o.Role)
	}
	if o.User != nil && *o.User != "" {
		text += ", as " + *o.User
	}
	return text
}

func listed(a accounts.Account) Listed {
	way := "link"
	if a.Vouched {
		way = "proxy"
	} else if a.Password != nil {
		way = "password"
	}
	return Listed{Caller: a.Caller, SignsIn: way, LastSignIn: a.LastSignIn}
}

func (c *Console) list() []Listed {
	all := []Listed{}
	for _, a := range c.accounts.All() {
		all = append(all, listed(a))
	}
	return all
}

// obey asks mayLoseAdmin before an admin is removed or made less.
func (c *Console) obey(order Order, host string, mayLoseAdmin func() error) (done Listed, err error) {
	if c.head.Demo {
		return done, errDemo
	} else if order.Verb == "remove" {
		defer c.Reloaded() // which stops a desk that is needed no more
		err = c.accounts.Remove(order.Name, func(a accounts.Account) error {
			if done = listed(a); isAdmin(a) {
				return mayLoseAdmin()
			}
			return nil
		})
		return done, err
	}
	o, wanted := c.open.Load(), accounts.Account{}
	if o == nil {
		return done, errors.New("the console is not served: serve's output says why, unless cluster.yaml has it off")
	} else if order.Verb != "link" {
		if wanted, err = c.vet(order); err != nil {
			return done, err
		}
	}
	if order.Verb == "add" {
		secret := wanted.Issue(accounts.Link, "", linkLife)
		done = listed(wanted)
		done.Link = o.link(host, secret)
		return done, c.accounts.Add(wanted, func() error { return nil })
	}
	err = c.accounts.Change(order.Name, func(a *accounts.Account) error {
		switch {
		case a.Vouched:
			return fmt.Errorf("%s comes from the sign-on proxy: change its groups in the directory", a.Name)
		case order.Verb == "link":
			a.Revoke(func(s accounts.Secret) bool { return s.Kind == accounts.Link })
			done = listed(*a)
			done.Link = o.link(host, a.Issue(accounts.Link, "", linkLife))
			return nil
		case isAdmin(*a) && !isAdmin(wanted):
			if err := mayLoseAdmin(); err != nil {
				return err
			}
		}
		a.Caller = wanted.Caller
		done = listed(*a)
		return nil
	})
	return done, err
}

// vet returns the account that an order describes.
func (c *Console) vet(order Order) (a accounts.Account, err error) {
	var old accounts.Account
	if order.Verb == "change" {
		if old, err = c.accounts.Find(order.Name); err != nil {
			return a, err
		} else if order.Role == "" && order.User == nil {
			return a, errors.New("give the role or the user that it is to have")
		}
	}
	a.Name, a.Role = accounts.Spell(order.Name), cmp.Or(api.Role(accounts.Spell(string(order.Role))), old.Role, api.Member)
	if order.User != nil {
		a.User = strings.TrimSpace(*order.User)
	}
	switch {
	case !slices.Contains(api.Roles, a.Role):
		return a, fmt.Errorf("the role must be guest, member or admin, and not %.40q", order.Role)
	case a.Role == api.Guest && a.User != "":
		return a, errors.New("a guest does no work, and so has no system account")
	case a.Role != api.Guest && order.User == nil && old.User != "":
		a.User, a.UID = old.User, old.UID
		return a, nil
	case a.Role == api.Member:
		a.User = cmp.Or(a.User, a.Name)
	}
	if a.UID, err = uidOf(a.User); err != nil {
		return a, api.Errorf(http.StatusUnprocessableEntity, "%w", err)
	}
	return a, nil
}
