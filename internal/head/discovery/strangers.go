package discovery

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

const (
	// mostStrangers bounds memory, the queue and the hints, whatever the network sends.
	mostStrangers = 16384
	lately        = time.Hour
	discoveryOff  = `discovery is off: "huddle-head node discover" gives it a name`
)

// A Stranger is a machine that asked to boot, and is no node.
type Stranger struct {
	MAC      string    `json:"mac"`
	Firmware string    `json:"firmware"`
	First    time.Time `json:"first"`
	Last     time.Time `json:"last"`
	// Why it was not answered.
	Why string `json:"why"`
}

// cards are the interfaces of one configuration's nodes.
type cards struct {
	of     *config.Cluster
	owners map[config.MAC]*config.Node
}

// owner returns the node that has a card, or nil.
func (all *cards) owner(c *config.Cluster, mac config.MAC) *config.Node {
	if all.of != c {
		all.of, all.owners = c, map[config.MAC]*config.Node{}
		for _, n := range c.Nodes {
			for _, card := range n.Interfaces {
				all.owners[card.MAC] = n
			}
		}
	}
	return all.owners[mac]
}

// note needs the lock, and fails if there is no room.
func (d *Desk) note(mac config.MAC, firmware string) bool {
	now := time.Now()
	if now.Sub(d.swept) > time.Minute {
		d.swept = now
		maps.DeleteFunc(d.strangers, func(_ config.MAC, s *Stranger) bool { return now.Sub(s.Last) > lately })
	}
	if d.strangers[mac] == nil {
		if len(d.strangers) >= mostStrangers {
			return false
		}
		d.strangers[mac] = &Stranger{MAC: mac.String(), Firmware: firmware, First: now}
	}
	d.strangers[mac].Last = now
	return true
}

// turnAway needs the lock. It gives each reason once.
func (d *Desk) turnAway(mac config.MAC, why string) {
	if s := d.strangers[mac]; s != nil && s.Why != why {
		s.Why = why
		d.Log(fmt.Sprintf("unknown machine %s (%s) asks to boot, but %s", mac, s.Firmware, why))
	}
}

// Strangers returns those that have asked lately, in the order of their first requests.
func (d *Desk) Strangers() []Stranger {
	c := d.Served()
	d.mu.Lock()
	defer d.mu.Unlock()
	var strangers []Stranger
	for mac, s := range d.strangers {
		if time.Since(s.Last) <= lately && c.ByMAC(mac) == nil {
			strangers = append(strangers, *s)
		}
	}
	slices.SortFunc(strangers, func(a, b Stranger) int { return cmp.Or(a.First.Compare(b.First), cmp.Compare(a.MAC, b.MAC)) })
	return strangers
}
