// Package accounts brings a machine's users and groups to a Roster, and says how users stand there.
//
// It merges, and never replaces: a record, written before each change, says which accounts,
// groups and memberships Huddle made, and no other is changed or removed. A name or number
// that is somebody else's is reported and left alone. No password passes through here.
package accounts

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/huddle-hpc/huddle/internal/stored"
)

const (
	// Path is where a node is given its roster.
	Path = "/etc/huddle/accounts.json"
	// HostsPath is read by every user's ssh without being told, and hardly any site uses it.
	HostsPath = "/etc/ssh/ssh_known_hosts2"

	format = 1
)

// A Roster is what a machine is to have.
type Roster struct {
	Format int     `json:"format,omitempty"`
	Groups []Group `json:"groups,omitempty"`
	Users  []User  `json:"users,omitempty"`
	// Hosts are lines of known_hosts.
	Hosts []string `json:"hosts,omitempty"`
}

// A Group has the same number everywhere.
type Group struct {
	Name string `json:"name"`
	GID  int    `json:"gid"`
}

// A User joins those of Groups that the machine has.
type User struct {
	Name     string   `json:"name"`
	UID      int      `json:"uid"`
	GID      int      `json:"gid"`
	Group    string   `json:"group"`
	FullName string   `json:"full_name,omitempty"`
	Home     string   `json:"home"`
	Shell    string   `json:"shell"`
	Groups   []string `json:"groups,omitempty"`
}

// Encode writes a roster of one item on each line, so that a diff shows who changed.
func (r Roster) Encode() []byte {
	parts := []Roster{{Format: format}}
	for i := range r.Groups {
		parts = append(parts, Roster{Groups: r.Groups[i : i+1]})
	}
	for i := range r.Users {
		parts = append(parts, Roster{Users: r.Users[i : i+1]})
	}
	for i := range r.Hosts {
		parts = append(parts, Roster{Hosts: r.Hosts[i : i+1]})
	}
	var text bytes.Buffer
	for _, part := range parts {
		_ = json.NewEncoder(&text).Encode(part) // it has nothing that JSON cannot hold
	}
	return text.Bytes()
}

func decode(text []byte) (r Roster, _ error) {
	first, rest, _ := bytes.Cut(text, []byte("\n"))
	if err := stored.Decode(Path, first, format, &r); err != nil && text != nil {
		return r, err
	}
	for line := range bytes.Lines(rest) {
		var part Roster
		if json.Unmarshal(line, &part) != nil {
			return r, fmt.Errorf("%s %w", Path, stored.ErrDamaged)
		}
		r.Groups, r.Users, r.Hosts = append(r.Groups, part.Groups...), append(r.Users, part.Users...), append(r.Hosts, part.Hosts...)
	}
	return r, nil
}
