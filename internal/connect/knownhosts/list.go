package knownhosts

import (
	"maps"
	"slices"
	"strings"
)

// Lines returns what is on record for the host as lines of known_hosts, under other names.
func (r *Record) Lines(names []string) (lines []string) {
	for _, f := range r.files {
		f.mu.RLock()
		for _, kind := range slices.Sorted(maps.Keys(f.kinds)) {
			x, marker := f.kinds[kind], ""
			if kind[0] == '@' {
				marker = kind + " "
			}
			for _, name := range r.names {
				for _, e := range slices.Concat(x.named[name], x.patterns, x.hashed) {
					if e.covers(name) && e.valid() {
						lines = append(lines, marker+strings.Join(names, ",")+" "+e.keyType+" "+e.encodedKey)
					}
				}
			}
		}
		f.mu.RUnlock()
	}
	return lines
}
