package transfer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"sync/atomic"
	"time"

	"github.com/huddle-hpc/huddle/internal/await"
	"github.com/huddle-hpc/huddle/internal/fileset"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/swarm"
)

const (
	// getWidth nodes send at once, which bounds the root's memory and descriptors.
	getWidth = 64
	// maxGetListing holds about a million files.
	maxGetListing = 64 << 20
)

var errTooMuch = service.Failure{Err: errors.New("too much for one get, whose limit is about a million files or 2 TiB; get it in parts")}

// A Get is the root's side, for all nodes.
type Get struct {
	start   getStart
	timeout time.Duration
	meter   *Meter
	slots   chan struct{}
	// unreachable says that some node's port was, so that the others are not waited for.
	unreachable atomic.Bool
}

// NewGet prepares to fetch the same paths from many nodes.
func NewGet(sources []string, network string, timeout time.Duration, meter *Meter) *Get {
	g := &Get{start: getStart{Network: network}, timeout: timeout, meter: meter, slots: make(chan struct{}, getWidth)}
	for _, source := range sources {
		g.start.Sources = append(g.start.Sources, []byte(source))
	}
	return g
}

// From copies from one node into a folder, which it makes if there is anything to put there.
func (g *Get) From(ctx context.Context, rank int, stream *link.Stream, folder string) (Summary, service.Outcome) {
	select {
	case g.slots <- struct{}{}:
		defer func() { <-g.slots }()
	case <-ctx.Done():
		return Summary{}, service.Outcome{Err: context.Cause(ctx)}
	}
	ctx, cancel := limit(ctx, g.timeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { stream.Close(context.Cause(ctx)) })()
	c := collector{Get: g, rank: rank, stream: stream, tunnel: tunnel{stream: stream}}
	summary, err := c.collect(ctx, folder)
	if err != nil {
		return summary, service.Outcome{Started: true, Err: cmp.Or(context.Cause(ctx), err)}
	}
	return summary, summary.outcome()
}

type collector struct {
	*Get
	rank    int
	stream  *link.Stream
	tunnel  tunnel
	network *swarm.Network
	port    netip.AddrPort
}

func (c *collector) collect(ctx context.Context, folder string) (summary Summary, err error) {
	start := c.start
	start.Token = swarm.NewToken() // its own, or nodes could read each other's files
	c.network = swarm.NewNetwork(start.Token)
	defer c.network.Close()
	if err := c.stream.SendJSON(kindStart, start); err != nil {
		return summary, err
	}
	listing, err := c.readListing()
	if err != nil {
		return summary, err
	}
	var failures fileset.Failures
	told := make(chan error, 1)
	go func() {
		m, err := c.stream.Recv()
		for ; err == nil && m.Kind == kindData; m, err = c.stream.Recv() {
			c.tunnel.deliver(m)
		}
		if err == nil {
			err = m.Decode(&failures)
		}
		c.stream.Close(cmp.Or(err, link.ErrClosed))
		told <- err
	}()
	given := 0
	if !listing.Empty() {
		summary, given, err = c.install(ctx, listing, folder)
	}
	if err == nil {
		err = c.stream.Send(kindStop, nil)
	}
	if err != nil {
		return summary, cmp.Or(context.Cause(c.stream.Context()), err)
	}
	if err := <-told; err != nil {
		return summary, err
	}
	failures.Count = max(failures.Count, given)
	summary.Failures.Add(failures)
	return summary, nil
}

func (c *collector) readListing() (*fileset.Listing, error) {
	for encoded := []byte(nil); len(encoded) <= maxGetListing; {
		switch m, err := c.stream.Recv(); {
		case err != nil:
			return nil, err
		case m.Kind == kindListing:
			encoded = append(encoded, m.Data...)
		case m.Kind == kindTooMuch:
			return nil, errTooMuch
		case m.Kind == kindListed:
			if err := m.Decode(&c.port); err != nil {
				return nil, err
			}
			return fileset.Decode(encoded)
		default:
			return nil, m.Unexpected()
		}
	}
	return nil, errTooMuch
}

// install also counts the files that were given up because the node did not supply them.
func (c *collector) install(ctx context.Context, listing *fileset.Listing, folder string) (_ Summary, given int, err error) {
	var installer *fileset.Installer
	if err = os.MkdirAll(folder, 0o777); err == nil {
		installer, err = fileset.Install(ctx, listing, fileset.Place{Folder: folder, Untrusted: true})
	}
	if err != nil {
		return failedAt(folder, err), 0, nil
	}
	defer installer.Close()
	holder := installer.Holder
	c.meter.begin(c.rank, holder.Progress().Left)
	defer await.Every(await.Glance, func() { c.meter.advance(c.rank, holder.Progress().Left) })()
	for err = context.Cause(ctx); err == nil; given++ {
		err = c.fetch(ctx, holder)
		bad, ok := errors.AsType[*swarm.PieceError](err)
		if !ok {
			break
		}
		installer.Withdraw(bad.Index)
		err = c.stream.SendJSON(kindComplaint, complaint{Piece: bad.Index})
	}
	return Summary{installer.Finish(), holder.Progress().Wire}, given, err
}

// fetch tries the node's own port first.
func (c *collector) fetch(ctx context.Context, holder *swarm.Holder) error {
	if c.port.IsValid() && holder.Progress().Left >= directSize && !c.unreachable.Load() {
		err := holder.Fetch(ctx, func(ctx context.Context) (io.ReadWriteCloser, error) {
			return dialBriefly(ctx, c.network, swarm.Peer{Address: c.port})
		})
		if err == nil || errors.As(err, new(*swarm.PieceError)) {
			return err
		}
		c.unreachable.Store(true)
	}
	return holder.Fetch(ctx, func(context.Context) (io.ReadWriteCloser, error) { return c.tunnel.dial(0) })
}
