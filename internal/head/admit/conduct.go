package admit

import (
	"context"
	"net/netip"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/swarm"
)

// maxRetries is how often a node may fail to get anything from a head that has it.
const maxRetries = 8

// conduct tells a node where to fetch, until it has its image and may go.
func (c *caller) conduct(stream *link.Stream, n *config.Node, call boot.FetchCall) (err error) {
	admitted := c.Board.Get(n.Name)
	if admitted.Finished {
		return refuse("this boot of %s is over", n.Name)
	}
	if c.delivery == nil {
		// The first call on this link, so the node was admitted on another.
		if c.delivery, err = c.open(versionName{admitted.Image, admitted.Version}, false); err != nil {
			return err
		}
	}
	d := c.delivery
	if err := stream.SendJSON(boot.KindInterval, d.conductor.ReportInterval()); err != nil {
		return err
	}
	candidate := swarm.Candidate{Progress: call.Progress}
	if call.Port != 0 {
		candidate.Peer = &swarm.Peer{Address: netip.AddrPortFrom(c.address, call.Port)}
	}
	member := d.conductor.Join(candidate)
	defer member.Leave()
	ended := make(chan error, 1)
	go func() { ended <- d.listen(stream, member) }()
	var released <-chan struct{}
	for err == nil {
		select {
		case order := <-member.Orders():
			err = stream.SendJSON(boot.KindOrder, order)
		case err = <-ended:
			released = member.Released()
		case <-released:
			return nil
		case <-d.sound.Done():
			err = context.Cause(d.sound)
		}
	}
	return err
}

// listen passes on what a node says, and returns nil once that has all pieces.
func (d *delivery) listen(stream *link.Stream, member *swarm.Member) error {
	var report swarm.Report
	for retries := 0; retries <= maxRetries; {
		var complaint boot.Complaint
		m, err := stream.Recv()
		switch left := report.Left; {
		case err != nil:
			return err
		case m.Kind == boot.KindReport && m.Decode(&report) == nil:
			if member.Report(report); report.Left == 0 {
				member.Finish()
				return nil
			}
			if report.Left < left {
				retries = 0
			}
		case m.Kind == boot.KindComplaint && m.Decode(&complaint) == nil && complaint.Piece < d.manifest.Count():
			fault := swarm.ConnectionFault
			if complaint.Piece >= 0 {
				fault = swarm.SourceFault
				if d.check(complaint.Piece); d.sound.Err() != nil {
					return context.Cause(d.sound)
				}
			}
			if fromHead := member.Complain(complaint.Serial, fault); fromHead {
				retries++
			}
		default:
			return m.Unexpected()
		}
	}
	return refuse("%v is sound on the head but does not arrive so: suspect this node's memory or its network", d.name)
}
