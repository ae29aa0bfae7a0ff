// Package render derives files from the configuration: a node's when it asks, and those
// that let the head's users reach the nodes.
//
// Equal input gives equal bytes. A node's files follow from its own Node.Cluster, and each
// says how a running node takes up a change of it. Callers must not change their Data.
package render

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/keys"
)

// A Renderer is for one served configuration, and safe for concurrent use. What is
// equal for many nodes is made once, and their files share its bytes.
type Renderer struct {
	Cluster *config.Cluster
	// More, if set before use, gives a node files that the configuration's own may replace.
	More func(*config.Node) []bundle.File

	keys  *keys.Keys
	sites memo[*config.Cluster, *site]
}

// New is cheap.
func New(c *config.Cluster, k *keys.Keys) *Renderer { return &Renderer{Cluster: c, keys: k} }

// A site is what the nodes of one configuration have in common.
type site struct {
	*config.Cluster
	keys      *keys.Keys
	common    memo[image.Family, files]
	facts     func() *facts
	rosters   memo[bool, []byte]
	templates memo[templateKey, *parsedTemplate]
}

func (r *Renderer) site(c *config.Cluster) *site {
	return r.sites.get(c, func() *site {
		s := &site{Cluster: c, keys: r.keys}
		s.facts = sync.OnceValue(s.gatherFacts)
		return s
	})
}

// Files returns all of a node's files. family is empty for a node with a system of its
// own, which gets only the users and the files that the configuration names.
func (r *Renderer) Files(n *config.Node, family image.Family) (bundle.Bundle, error) {
	s := r.site(n.Cluster)
	var all files
	if family != "" {
		if family == image.Minimal && len(n.Services)+len(n.Disks) > 0 {
			return nil, fmt.Errorf("the minimal image cannot set up services or disks: give %s services: none and disks: none", n.Name)
		}
		all = s.systemFiles(n, family)
		for _, f := range all {
			if name, _, _ := strings.Cut(strings.TrimPrefix(f.Path, unitFolder), "/"); len(name) > longestUnit {
				return nil, fmt.Errorf("%s has a mount or disk whose path is too long for systemd, which takes %d bytes for the name %s", n.Name, longestUnit, name)
			}
		}
	}
	all.accounts(s, family)
	if r.More != nil {
		all.add(r.More(n)...)
	}
	all.expectations(s, n, family)
	for _, f := range n.Files {
		if family != "" && slices.Contains([]string{boot.HostKeyPath, boot.HostPublicPath, boot.HostCertPath}, f.Path) {
			return nil, fmt.Errorf("%s: a booted node makes its own %s", f.Origin, f.Path)
		}
		data := f.Data
		if f.Template {
			var err error
			if data, err = s.fill(f, n); err != nil {
				return nil, err
			}
		}
		all.add(bundle.File{Path: f.Path, Data: data, Link: f.Link, Mode: f.Mode,
			Owner: f.Owner, Group: f.Group, Secret: f.Secret, Then: f.Then})
	}
	return all.bundle(), nil
}

func (s *site) systemFiles(n *config.Node, family image.Family) files {
	common := s.common.get(family, func() files { return files(s.commonFiles(family).bundle()) })
	all := append(append(make(files, 0, len(common)+24+len(n.Files)), common...), identity(n)...)
	mounts, cards := s.mountsOf(n), devicesOf(n)
	if family == image.Minimal {
		all.add(minimalNetwork(cards), minimalMounts(mounts))
		return all
	}
	if family == image.RedHat {
		all.networkManager(n, cards)
	} else {
		all.networkd(n, cards)
	}
	all.drivers(cards)
	all.mounts(mounts)
	all.disks(n)
	all.services(n, layouts[family], s.units(family))
	return all
}

func (s *site) commonFiles(family image.Family) files {
	all := files{
		plain("/etc/hosts", s.hosts()),
		plain("/etc/resolv.conf", s.resolver()),
		plain("/etc/huddle/groups.yaml", s.groups()),
		plain("/etc/ssh/ssh_known_hosts", s.knownHosts()),
		plain(rootKeysPath, s.rootKeys()),
	}
	if family == image.Minimal {
		all.minimal(s)
	} else {
		all.systemd(s, family)
	}
	return all
}

// files may name a path several times. The last wins.
type files []bundle.File

func (all *files) add(more ...bundle.File) { *all = append(*all, more...) }

// bundle sorts the files. One that replaces another takes effect as that would have, unless it says how.
func (all files) bundle() bundle.Bundle {
	slices.SortStableFunc(all, func(a, b bundle.File) int { return strings.Compare(a.Path, b.Path) })
	sorted := bundle.Bundle(all[:0])
	for _, f := range all {
		if last := len(sorted) - 1; last >= 0 && sorted[last].Path == f.Path {
			if old := sorted[last]; f.Then == "" {
				f.Then, f.Gone, f.Reboot = old.Then, old.Gone, old.Reboot
			}
			sorted = sorted[:last]
		}
		sorted = append(sorted, f)
	}
	return sorted
}

// A memo makes each of its values once.
type memo[K comparable, V any] struct{ values sync.Map }

func (m *memo[K, V]) get(key K, build func() V) V {
	value, found := m.values.Load(key)
	if !found {
		value, _ = m.values.LoadOrStore(key, sync.OnceValue(build))
	}
	return value.(func() V)()
}
