// Package api is what every route of the console is made of: who calls, JSON in and out,
// and errors. A handler that returns an error before it has written gets {"error": text}.
package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
)

// A Role says what an account may do. Each may do all that those before it may.
type Role string

// The roles. Anyone is for routes that need no sign-in.
const (
	Anyone Role = "anyone"
	Guest  Role = "guest"
	Member Role = "member"
	Admin  Role = "admin"
)

// Roles are those that an account can have.
var Roles = []Role{Guest, Member, Admin}

// Covers says whether r may do what needs another role.
func (r Role) Covers(needed Role) bool {
	return needed == Anyone || slices.Contains(Roles, needed) && slices.Index(Roles, r) >= slices.Index(Roles, needed)
}

// A Caller is who sent a request.
type Caller struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// User is the system account under which the caller works, if there is one.
	User string `json:"user,omitempty"`
	// UID is that which User had when it was named, and 0 for none. It says what is the caller's,
	// since a name may be given again, or mean somebody else on a node.
	UID int `json:"uid,omitempty"`
}

// Network is what limits count as one client: an address, or in IPv6 the /64, all of which one machine may have.
func Network(address netip.Addr) netip.Prefix {
	address = address.Unmap()
	return netip.PrefixFrom(address, min(address.BitLen(), 64)).Masked()
}

// A Route is one entry of the API.
type Route struct {
	// Pattern is ServeMux's, with a method. Only a change is anything but GET.
	Pattern string
	Role    Role
	Handler Handler
}

// A Handler answers a request, or returns why not.
type Handler func(http.ResponseWriter, *http.Request) error

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	tracked := &trackedWriter{ResponseWriter: w}
	err := h(tracked, r)
	switch _, told := errors.AsType[Told](err); {
	case err == nil || told:
	case tracked.begun:
		panic(http.ErrAbortHandler) // so that half an answer does not pass for a whole one
	default:
		Fail(w, err)
	}
}

type trackedWriter struct {
	http.ResponseWriter
	begun bool
}

func (w *trackedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *trackedWriter) WriteHeader(status int) {
	w.begun = true
	w.ResponseWriter.WriteHeader(status)
}

func (w *trackedWriter) Write(p []byte) (int, error) {
	w.begun = true
	return w.ResponseWriter.Write(p)
}

type visit struct {
	caller Caller
	note   func(string)
}

type visitKey struct{}

// As returns a request that is known to come from a caller. note takes what Note is given.
func As(r *http.Request, caller Caller, note func(string)) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), visitKey{}, visit{caller, note}))
}

// Who returns the caller, in a route of the head.
func Who(r *http.Request) Caller {
	v, _ := r.Context().Value(visitKey{}).(visit)
	return v.caller
}

// Note puts a line such as "drain n[1-4]" in the log of actions. Call it just before acting;
// a failure is added by itself. An empty line keeps a request that changes nothing out of the log.
func Note(r *http.Request, format string, args ...any) {
	if v, found := r.Context().Value(visitKey{}).(visit); found {
		v.note(fmt.Sprintf(format, args...))
	}
}
