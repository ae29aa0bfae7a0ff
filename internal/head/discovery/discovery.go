// Package discovery gives machines that ask to boot the free names of the configuration,
// in the order of their first requests. A machine is answered only after its name is
// stored, so killing the head loses nothing. All that wait share one edit.
package discovery

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/nodeset"
)

// Call is the control call that takes a Request, and replies with Events.
const Call = "discover"

// A Request switches discovery on for as long as its caller waits.
type Request struct {
	// Among is a node set. Empty means all nodes.
	Among string
	// Count is how many machines to take. Zero means as many as there are free names.
	Count int
	// Deny adds to the configuration's list.
	Deny []net.HardwareAddr
}

// An Event is an assignment, except for the first, which says what is free.
type Event struct {
	Free    string     `json:"free,omitempty"`
	Node    string     `json:"node,omitempty"`
	MAC     string     `json:"mac,omitempty"`
	Address netip.Addr `json:"address,omitzero"`
}

// A Desk receives unknown machines. Set its fields, and Run it.
type Desk struct {
	Store applied.Store
	// Served returns the configuration of the moment, and Reload brings it up to date.
	Served func() *config.Cluster
	Reload func() error
	Log    func(string)
	// Standing is for a discovery that lasts as long as serve.
	Standing *Request

	once      sync.Once
	wake      chan struct{}
	mu        sync.Mutex
	command   *session
	queue     []config.MAC
	answers   map[config.MAC]func()
	strangers map[config.MAC]*Stranger
	swept     time.Time
	cards     cards
}

// A session is a command's discovery, which is served before the standing one.
type session struct {
	Request
	among nodeset.Set
	left  int
	// events has room for all, so that a stalled command holds up no machine.
	events chan Event
	err    error // set before events is closed
}

func (d *Desk) prepare() {
	d.once.Do(func() {
		d.wake, d.answers, d.strangers = make(chan struct{}, 1), map[config.MAC]func(){}, map[config.MAC]*Stranger{}
	})
}

// Ask is for a machine that is no node and wants to boot. answer is called if it becomes one.
func (d *Desk) Ask(mac config.MAC, firmware string, answer func()) {
	d.prepare()
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.note(mac, firmware) {
		return
	}
	denied := denies(d.Served().Head.Deny, mac) || d.Standing != nil && denies(d.Standing.Deny, mac) ||
		d.command != nil && denies(d.command.Deny, mac)
	switch owner := d.cards.owner(d.Served(), mac); {
	case denied:
		d.strangers[mac].Why = "it is on the deny list"
	case owner != nil:
		d.turnAway(mac, "it is a card of "+owner.Name+", which does not boot from it")
	case d.command == nil && d.Standing == nil:
		d.turnAway(mac, discoveryOff)
	default:
		if d.answers[mac] == nil {
			d.queue = append(d.queue, mac)
		}
		d.answers[mac] = answer
		d.nudge()
	}
}

func (d *Desk) nudge() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

func denies(beginnings []net.HardwareAddr, mac config.MAC) bool {
	return slices.ContainsFunc(beginnings, func(b net.HardwareAddr) bool { return bytes.HasPrefix(mac[:], b) })
}

// Free returns the nodes of among, or of all if it is empty, that wait for a machine.
func Free(c *config.Cluster, among nodeset.Set) nodeset.Set {
	var names nodeset.Builder
	all := among.Len() == 0
	for _, n := range c.Nodes {
		if n.Image != "" && n.MAC == (config.MAC{}) && (all || among.Contains(n.Name)) {
			names.Add(n.Name)
		}
	}
	return names.Set()
}

// Discover answers Call.
func (d *Desk) Discover(ctx context.Context, r Request, reply func(Event) error) error {
	d.prepare()
	s, err := d.begin(r)
	if err != nil {
		return err
	}
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.command == s {
			d.command = nil
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return errors.New("serve stopped during the discovery")
		case event, more := <-s.events:
			if !more {
				return s.err
			}
			if err := reply(event); err != nil {
				return err
			}
		}
	}
}

func (d *Desk) begin(r Request) (*session, error) {
	c := d.Served()
	if err := Possible(c); err != nil {
		return nil, err
	}
	among, err := nodeset.Set{}, error(nil)
	if r.Among != "" {
		if among, err = nodeset.Parse(r.Among); err != nil {
			return nil, err
		}
	}
	s := &session{Request: r, among: Free(c, among)}
	switch s.left = s.among.Len(); {
	case s.left == 0:
		return nil, errors.New("no name is free: discovery needs applied nodes that have an image and no mac")
	case r.Count > s.left:
		return nil, fmt.Errorf("cannot take %d machines: only %s is free", r.Count, s.among)
	case r.Count > 0:
		s.left = r.Count
	}
	s.events = make(chan Event, s.left+1)
	s.events <- Event{Free: s.among.String()}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.command != nil {
		return nil, fmt.Errorf("another command is discovering machines, for %s", d.command.among)
	}
	d.command = s
	return s, nil
}

// Possible says why no machine could be discovered.
func Possible(c *config.Cluster) error {
	if c.Head.Interface == "" || c.Head.Off[config.DHCP] {
		return errors.New("discovery needs Huddle's own DHCP, but that is off or the head has no interface in cluster.yaml")
	}
	return nil
}
