package knownhosts

import (
	"slices"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect/sshconfig"
)

// revocations are the files' @revoked lines alone, which are much quicker to read.
type revocations struct {
	mu    sync.Mutex
	since time.Time
	files map[string]*index
}

// Revoked lists the keys that were revoked for a host, at most a second ago.
func (s *Store) Revoked(host *sshconfig.Host) (keys []string) {
	for _, path := range slices.Concat(host.UserKnownHostsFiles, host.GlobalKnownHostsFiles) {
		x := s.revocations.in(path)
		if x == nil {
			continue
		}
		for _, name := range s.newRecord(host).names {
			for _, e := range slices.Concat(x.named[name], x.patterns, x.hashed) {
				if e.covers(name) {
					keys = append(keys, e.encodedKey)
				}
			}
		}
	}
	return keys
}

func (r *revocations) in(path string) *index {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.since) > time.Second {
		r.since, r.files = time.Now(), map[string]*index{}
	}
	if _, known := r.files[path]; !known {
		f := file{path: path}
		f.read(revoked)
		r.files[path] = f.kinds[revoked]
	}
	return r.files[path]
}
