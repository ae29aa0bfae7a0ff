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
			stopping, giveUp = nil, time.After(service.StopPatience)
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
