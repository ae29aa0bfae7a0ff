package serve

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/fleet"
	"github.com/huddle-hpc/huddle/internal/head/ramdisk"
	"github.com/huddle-hpc/huddle/nodeset"
)

// warn says at the start what would otherwise show only when a node is switched on.
func (s *server) warn() {
	if change, err := s.store.Propose(nodeset.Set{}); err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		s.Log("serving what was last applied; cluster.yaml has a mistake now: " + first)
	} else if !maps.EqualFunc(change.Old.Source.Files, change.New.Source.Files, bytes.Equal) {
		s.Log(`serving what was last applied; cluster.yaml differs, and "huddle-head apply" takes that up`)
	}
	c := s.cluster()
	if c.Head.Interface == "" {
		return
	}
	used, warnings, waiting := map[string]bool{}, map[string]bool{}, 0
	for _, n := range c.Nodes {
		if n.Image != "" {
			used[n.Image] = true
			if n.MAC == (config.MAC{}) {
				waiting++
			}
		}
	}
	for name := range used {
		arch := c.Images[name].Arch
		_, imageErr := s.images.Current(name)
		_, programErr := ramdisk.Program(arch) // which also packs it before the first node asks
		for _, err := range append(s.boot.MissingLoaders(arch), imageErr, programErr) {
			if err != nil {
				warnings[err.Error()] = true
			}
		}
	}
	for _, warning := range slices.Sorted(maps.Keys(warnings)) {
		s.Log(warning)
	}
	if waiting > 0 && s.Discover == nil {
		s.Log(fmt.Sprintf(`nodes with no MAC yet: %d; run "huddle-head node discover", and switch them on in order`, waiting))
	}
	const spare = 64
	text, _ := os.ReadFile("/proc/sys/net/ipv4/neigh/default/gc_thresh3") // a container has none
	if limit, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && len(c.Nodes)+spare > limit {
		s.Log(fmt.Sprintf("the head's ARP table holds only %d machines: set net.ipv4.neigh.default.gc_thresh3=%d with sysctl", limit, 4*len(c.Nodes)))
	}
}

func (s *server) announce() {
	c := s.cluster()
	line := fmt.Sprintf("serving %s, %d nodes", c.Name, len(c.Nodes))
	if s.Demo {
		s.Log(line + " on this machine; Ctrl-C ends the demo")
		return
	} else if c.Head.Interface == "" {
		s.Log(line + "; booting none, since the head has no interface in cluster.yaml")
		return
	}
	s.arranging.Lock()
	defer s.arranging.Unlock()
	var parts []string
	for name, r := range s.running {
		if name != admission && !r.idle && !r.hasEnded() {
			parts = append(parts, string(name))
		}
	}
	slices.Sort(parts)
	if s.Discover != nil {
		parts = append(parts, "discovery")
	}
	s.Log(fmt.Sprintf("%s, on %s at %s: %s", line, c.Head.Interface, c.Head.Address.Addr(), strings.Join(parts, ", ")))
}

// tell logs what has happened to a node.
func (s *server) tell(node string, old, now board.Record) {
	switch {
	case s.Demo && now.Stage == board.Ready && now.Trouble == "": // it would push the link off the screen
	case now.Trouble != "" && (now.Stage != old.Stage || now.Trouble != old.Trouble):
		s.Log(fmt.Sprintf("%s: %s", node, strings.TrimPrefix(string(now.Stage)+": "+now.Trouble, ": ")))
	case now.Stage != old.Stage && now.Stage != board.Unseen:
		s.Log(fmt.Sprintf("%s: %s", node, now.Stage))
	case now.Stale != old.Stale && now.Stale != "" && now.Stale != fleet.Updating:
		s.Log(fmt.Sprintf("%s: not up to date: %s", node, now.Stale))
	}
}
