package render

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/knownhosts"
	"github.com/huddle-hpc/huddle/internal/connect/sshconfig"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/service/accounts"
)

func (all *files) accounts(s *site, family image.Family) {
	if booted := family != ""; len(s.Users)+len(s.UserGroups) > 0 {
		all.add(plain(accounts.Path, s.rosters.get(booted, func() []byte { return s.roster(booted).Encode() })))
	}
}

// Roster returns the accounts that the head itself is to have.
func (r *Renderer) Roster() accounts.Roster { return r.site(r.Cluster).roster(false) }

func (s *site) roster(booted bool) (r accounts.Roster) {
	for _, name := range slices.Sorted(maps.Keys(s.UserGroups)) {
		r.Groups = append(r.Groups, accounts.Group{Name: name, GID: s.UserGroups[name]})
	}
	for _, u := range s.Users {
		if !u.Removed {
			r.Users = append(r.Users, accounts.User{Name: u.Name, UID: u.UID, GID: u.GID, Group: u.Group,
				FullName: u.FullName, Home: u.Home, Shell: u.Shell, Groups: u.Groups})
		}
	}
	if r.Users == nil {
		return r
	}
	if r.Hosts = s.trustedHosts(); !booted { // a booted node has the authority already
		r.Hosts = append(r.Hosts, strings.FieldsFunc(string(s.knownHosts()[len(mark):]), func(r rune) bool { return r == '\n' })...)
	}
	return r
}

// trustedHosts passes on to the users the keys that no authority has signed: the head's
// own, and those by which the head knows the nodes with systems of their own.
func (s *site) trustedHosts() (lines []string) {
	var store knownhosts.Store
	usual, err := sshconfig.Load(connect.Origin{}, "", nil)
	onRecord := func(name string, names []string) {
		if err != nil { // each login says so
			return
		}
		if host, err := usual.Resolve(context.Background(), sshconfig.Destination{Host: name}); err == nil {
			ours := *host // or a key that was taken off the record would be kept by its copy
			ours.GlobalKnownHostsFiles = slices.DeleteFunc(slices.Clone(host.GlobalKnownHostsFiles), func(path string) bool { return path == accounts.HostsPath })
			lines = append(lines, store.Lookup(&ours).Lines(names)...)
		}
	}
	own, _ := os.Hostname() // it has its name in the cluster anyway
	head := append(namesOf(s.Cluster, s.Head.Name), strings.Fields(own)...)
	if s.Head.Address.IsValid() {
		head = append(head, s.Head.Address.Addr().String())
	}
	head = distinct(head)
	onRecord(s.Head.Name, head)
	keys, _ := filepath.Glob("/etc/ssh/ssh_host_*_key.pub") // the pattern is sound
	for _, path := range keys {
		text, _ := os.ReadFile(path) // a head need not run sshd
		if fields := strings.Fields(string(text)); len(fields) > 1 {
			lines = append(lines, strings.Join(head, ",")+" "+fields[0]+" "+fields[1])
		}
	}
	for _, n := range s.Nodes {
		if n.Image == "" {
			onRecord(n.Name, distinct(append(SSHNames(n), n.Name)))
		}
	}
	return slices.Compact(lines)
}

func distinct(names []string) []string {
	for i, name := range names {
		names[i] = strings.ToLower(name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
