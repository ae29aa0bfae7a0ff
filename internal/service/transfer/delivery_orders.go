package transfer

import (
	"fmt"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/swarm"
)

// maxRetries bounds the complaints for which neither a peer nor the source is to blame.
const maxRetries = 8

// join puts the node in the swarm of one stage.
func (d *Delivery) join(s stage, progress swarm.Progress) {
	candidate := swarm.Candidate{Rank: d.rank, Zone: d.zone, Progress: progress}
	if d.hello.Address.Port() != 0 {
		candidate.Peer = &swarm.Peer{Address: d.hello.Address, ID: peerID(d.rank, s)}
	}
	member := d.put.conductors[s].Join(candidate)
	d.members[s].Store(member)
	go d.instruct(s, member, progress.Left >= directSize && d.zone == "")
}

// instruct passes on a member's orders, and before each the files that were withdrawn.
func (d *Delivery) instruct(s stage, member *swarm.Member, direct bool) {
	var next *order
	for told := 0; ; {
		var pieces []int
		var more <-chan struct{}
		if s == stageFiles {
			pieces, more = d.put.withdrawnSince(told)
		}
		var err error
		switch {
		case len(pieces) > 0:
			told, err = told+len(pieces), d.stream.SendJSON(kindWithdraw, pieces)
		case next != nil:
			next, err = nil, d.stream.SendJSON(kindOrder, next)
		default:
			select {
			case <-d.over:
				return
			case <-more:
			case o := <-member.Orders():
				if next = (&order{Order: o, Stage: s}); o.From == nil && direct {
					next.Origin = d.put.origin(d.hello.Address.Addr(), s)
				}
				if next.Origin != nil {
					d.direct[s].Store(int64(o.Serial))
				}
			}
		}
		if err != nil {
			return
		}
	}
}

// hear finds who is to blame for an order that failed, and has another given.
func (d *Delivery) hear(c complaint) error {
	if c.Stage >= stages || d.members[c.Stage].Load() == nil {
		return link.ErrProtocol
	}
	fault := swarm.SourceFault
	switch {
	case c.Piece < 0:
		if fault = swarm.ConnectionFault; int64(c.Serial) == d.direct[c.Stage].Load() {
			d.put.giveUpOrigin()
		}
	case c.Stage == stageFiles && !d.put.source.Sound(c.Piece):
		fault = swarm.NoFault
	}
	if fromRoot := d.members[c.Stage].Load().Complain(c.Serial, fault); fromRoot && fault != swarm.NoFault {
		if d.retries++; d.retries > maxRetries {
			return fmt.Errorf("the data does not get there: %.200s", c.Cause)
		}
	}
	return nil
}
