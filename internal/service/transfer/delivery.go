package transfer

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/swarm"
)

// maxRetries bounds the complaints for which neither a peer nor the source is to blame.
const maxRetries = 8

// A Delivery is the root's side of a put to one node.
type Delivery struct {
	put    *Put
	rank   int
	zone   string
	stream *link.Stream
	tunnel tunnel

	ended   chan ending   // gets the node's last word
	over    chan struct{} // closed when the stream has ended and the members have left
	err     error         // why, once it has
	members [stages]atomic.Pointer[swarm.Member]
	direct  [stages]atomic.Int64 // the serial of an order to use the root's port

	// The rest belongs to listen.
	hello    hello
	recent   [8]swarm.Report // on the files; a slow link delivers in bursts
	retries  int
	finished bool
	turn     *turn
}

// To copies to one node, and returns when it has all its files or has failed. It may
// still be serving others then, so Linger must follow. Nodes of one zone are expected
// to reach each other.
func (p *Put) To(ctx context.Context, rank int, zone string, stream *link.Stream) (*Delivery, Summary, service.Outcome) {
	select {
	case <-p.scanned:
	case <-ctx.Done():
		p.Skip()
		return nil, Summary{}, service.Outcome{Err: context.Cause(ctx)}
	}
	if p.scanErr != nil || p.source.Empty() {
		p.Skip()
		summary := Summary{}
		if p.scanErr != nil {
			summary = failedAt(p.Sources[0], p.scanErr)
		} else {
			summary.Failures = p.source.Failures()
		}
		return nil, summary, summary.outcome()
	}
	d := &Delivery{
		put: p, rank: rank, zone: zone, stream: stream, tunnel: tunnel{stream: stream},
		ended: make(chan ending, 1), over: make(chan struct{}),
	}
	go d.listen()
	// A stream that has failed shows in listen.
	_ = stream.SendJSON(kindStart, putStart{
		Destination: []byte(p.Destination), Listing: p.listing, Token: p.token, Rank: rank, Network: p.Network,
		Peers:    p.Width > 1 && max(p.sizes[stageListing], p.sizes[stageFiles]) > swarm.Little,
		Interval: p.conductors[stageFiles].ReportInterval(),
	})
	ctx, cancel := limit(ctx, p.Timeout)
	defer cancel()
	summary, outcome := d.await(ctx)
	return d, summary, outcome
}

func (d *Delivery) await(ctx context.Context) (Summary, service.Outcome) {
	var giveUp <-chan time.Time
	for stopping := ctx.Done(); ; {
		select {
		case end := <-d.ended:
			summary := Summary{Bytes: end.Bytes}
			summary.Written, summary.Unchanged = end.Written, end.Unchanged
			summary.Failures.Add(end.Failures)
			summary.Failures.Add(d.put.source.Failures())
			if end.Refusal != "" {
				return summary, service.Outcome{Started: true, Err: service.Failure{Err: fmt.Errorf("%.200s", end.Refusal)}}
			}
			if end.Stopped {
				return summary, service.Outcome{Started: true, Err: cmp.Or(context.Cause(ctx), link.ErrClosed)}
			}
			return summary, summary.outcome()
		case <-d.over:
			if len(d.ended) == 0 {
				return Summary{}, service.Outcome{Started: true, Err: cmp.Or(context.Cause(ctx), d.err)}
			}
		case <-stopping:
			stopping, giveUp = nil, time.After(stopPatience)
			go func() { _ = d.stream.Send(kindStop, nil) }()
		case <-giveUp:
			d.stream.Close(link.ErrClosed)
			return Summary{}, service.Outcome{Started: true, Err: fmt.Errorf("%w; the node did not confirm that the copy ended", context.Cause(ctx))}
		}
	}
}

// Linger returns when no other node needs this one. The delivery may be nil.
func (d *Delivery) Linger(ctx context.Context) {
	for s := 0; d != nil && s < len(d.members); s++ {
		if member := d.members[s].Load(); member != nil {
			select {
			case <-member.Released():
			case <-d.over:
			case <-ctx.Done():
			}
		}
	}
}

func (d *Delivery) listen() {
	defer close(d.over)
	for d.err == nil {
		var m link.Message
		if m, d.err = d.stream.Recv(); d.err == nil {
			d.err = d.handle(m)
		}
	}
	d.stream.Close(d.err)
	d.turn.end(false)
	for s, conductor := range d.put.conductors {
		if member := d.members[s].Load(); member != nil {
			member.Leave()
		} else if !d.finished {
			conductor.Skip()
		}
	}
}

func (d *Delivery) handle(m link.Message) error {
	listing, files := d.members[stageListing].Load(), d.members[stageFiles].Load()
	switch {
	case m.Kind == kindData:
		d.tunnel.deliver(m)
		return nil
	case m.Kind == kindDial:
		return d.tunnel.answer(m, d.put.holders[:]...)
	case m.Kind == kindReport:
		return decode(m, d.record)
	case d.finished:
	case m.Kind == kindHello && listing == nil:
		return decode(m, d.greet)
	case m.Kind == kindListed && listing != nil && d.turn == nil:
		listing.Finish()
		d.turn = d.put.turns.take(d.hello.Site, func(p permission) { _ = d.stream.SendJSON(kindGo, p) })
		return nil
	case m.Kind == kindWants && listing != nil && files == nil:
		return decode(m, d.supply)
	case m.Kind == kindComplaint:
		return decode(m, d.hear)
	case m.Kind == kindTally:
		return decode(m, d.finish)
	}
	return m.Unexpected()
}

func decode[T any](m link.Message, use func(T) error) error {
	var value T
	if err := m.Decode(&value); err != nil {
		return err
	}
	return use(value)
}

func (d *Delivery) record(all reports) error {
	now, then := all[stageFiles], d.recent[0]
	if now.Left == 0 || float64(now.Wire-then.Wire) >= crawl*(now.Clock-then.Clock).Seconds() {
		d.turn.getsOn()
	}
	copy(d.recent[:], append(d.recent[1:], now))
	for s, report := range all {
		// A report may have been made before the node joined.
		if member := d.members[s].Load(); member != nil && report.Clock > 0 {
			if member.Report(report); stage(s) == stageFiles {
				d.put.Meter.advance(d.rank, report.Left)
			}
		}
	}
	return nil
}

func (d *Delivery) greet(h hello) error {
	d.hello = h
	d.join(stageListing, swarm.Progress{Left: d.put.sizes[stageListing]})
	return nil
}

func (d *Delivery) supply(wants swarm.Progress) error {
	wants.Left = min(max(wants.Left, 0), d.put.sizes[stageFiles])
	d.put.Meter.begin(d.rank, wants.Left)
	d.join(stageFiles, wants)
	return nil
}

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

func (d *Delivery) finish(end ending) error {
	d.finished = true
	d.turn.end(!end.Stopped && end.Refusal == "" && (end.Failures.Count == 0 || end.Written+end.Unchanged > 0))
	for s, conductor := range d.put.conductors {
		if member := d.members[s].Load(); member != nil {
			member.Finish()
		} else {
			conductor.Skip()
		}
	}
	d.ended <- end
	return nil
}
