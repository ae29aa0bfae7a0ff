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
)

const (
	// Path is where a node is given its roster.
	Path = "/etc/huddle/accounts.json"
	// HostsPath is read by every user's ssh without being told, and hardly any site uses it.
	HostsPath = "/etc/ssh/ssh_known_hosts2"

	version = 1
)

// A Roster is what a machine is to have.
type Roster struct {
	Version int     `json:"version,omitempty"`
	Groups  []Group `json:"groups,omitempty"`
	Users   []User  `json:"users,omitempty"`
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
	parts := []Roster{{Version: version}}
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
	for line := range bytes.Lines(text) {
		var part Roster
		if err := Unmarshal(Path, line, &part); err != nil {
			return r, err
		}
		r.Groups, r.Users, r.Hosts = append(r.Groups, part.Groups...), append(r.Users, part.Users...), append(r.Hosts, part.Hosts...)
	}
	return r, nil
}

// Unmarshal reads JSON from a file of that name, unless its Version is a later one than 1.
func Unmarshal(name string, text []byte, into any) error {
	var head struct{ Version int }
	if _ = json.Unmarshal(text, &head); head.Version > version {
		return fmt.Errorf("%s has format %d, and this version of Huddle knows only %d", name, head.Version, version)
	} else if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s is damaged: %w", name, err)
	}
	return nil
}
