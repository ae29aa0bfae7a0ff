package discovery

import (
	"context"
	"fmt"
	"slices"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/nodeset"
)

// Run names the machines that wait, until ctx ends.
func (d *Desk) Run(ctx context.Context) {
	d.prepare()
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.wake:
			d.assignBatch()
		}
	}
}

func (d *Desk) assignBatch() {
	d.mu.Lock()
	s, batch := d.command, slices.Clone(d.queue)
	d.mu.Unlock()
	var among nodeset.Set
	if s != nil {
		among, batch = s.among, batch[:min(len(batch), s.left)]
	}
	// A machine may have been named since it asked, and then needs only its answer.
	before := d.Served()
	unknown := slices.DeleteFunc(slices.Clone(batch), func(mac config.MAC) bool { return before.ByMAC(mac) != nil })
	why, err := "no name is free: add nodes to cluster.yaml and apply it", error(nil)
	if s == nil && d.Standing == nil {
		why = discoveryOff
	} else if names := Free(before, among); names.Len() > 0 && len(unknown) > 0 {
		if _, err = d.Store.Assign(unknown, names); err == nil {
			err = d.Reload()
		}
		if err != nil {
			why = "it could not be named: " + err.Error()
		}
	}

	after := d.Served()
	var answers []func()
	d.mu.Lock()
	for _, mac := range batch {
		n := after.ByMAC(mac)
		if n == nil {
			d.turnAway(mac, why)
		} else {
			answers = append(answers, d.answers[mac])
			delete(d.strangers, mac)
		}
		delete(d.answers, mac)
		if n != nil && before.ByMAC(mac) == nil {
			d.Log(fmt.Sprintf("%s: discovered: %s, now at %s", n.Name, mac, n.Address))
			if s != nil {
				s.left--
				s.events <- Event{Node: n.Name, MAC: mac.String(), Address: n.Address}
			}
		}
	}
	if s != nil && d.command == s && (err != nil || s.left == 0 || Free(after, among).Len() == 0) {
		s.err, d.command = err, nil
		close(s.events)
	}
	if d.queue = d.queue[len(batch):]; len(d.queue) > 0 {
		d.nudge()
	}
	d.mu.Unlock()
	for _, answer := range answers {
		answer()
	}
}
