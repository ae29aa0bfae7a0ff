package transfer

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/huddle-hpc/huddle/internal/address"
	"github.com/huddle-hpc/huddle/internal/fileset"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/swarm"
)

// A receiver is the node's side of a put.
type receiver struct {
	putStart
	stream      *link.Stream
	tunnel      tunnel
	network     *swarm.Network
	destination string

	orders    [stages]chan swarm.Order
	origin    [stages]atomic.Pointer[swarm.Peer]
	holders   [stages]atomic.Pointer[swarm.Holder]
	installer atomic.Pointer[fileset.Installer]
	permitted chan permission
}

// ServePut is the node's side of a put. It serves other nodes until the stream ends.
func ServePut(stream *link.Stream) error {
	r := &receiver{stream: stream, tunnel: tunnel{stream: stream}, permitted: make(chan permission, 1)}
	if err := stream.RecvJSON(kindStart, &r.putStart); err != nil {
		return err
	}
	r.destination, r.network = fileset.ExpandHome(string(r.Destination)), swarm.NewNetwork(r.Token)
	defer func() {
		r.network.Close()
		if installer := r.installer.Load(); installer != nil {
			installer.Close()
		}
	}()
	for s := range r.orders {
		r.orders[s] = make(chan swarm.Order, 1)
	}
	ctx, stop := context.WithCancel(stream.Context())
	defer stop()
	go func() {
		defer stop()
		r.listen()
	}()
	go r.report(ctx)

	var end ending
	if greeting, err := r.prepare(); err != nil {
		end.Refusal = err.Error()
	} else if end.Summary, err = r.receive(ctx, greeting); err != nil || end.Failures.Count > 0 {
		// A stop that comes after the last piece may still cost files, which is no failure.
		if end.Stopped = ctx.Err() != nil; !end.Stopped && err != nil {
			end.Summary = failedAt(r.destination, err)
		}
	}
	if err := stream.SendJSON(kindTally, end); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func (r *receiver) prepare() (hello, error) {
	greeting := hello{Site: fileset.Survey(r.destination)}
	own, err := address.Pick(r.Network)
	if err != nil && r.Network != "" {
		return greeting, err
	}
	// A node that cannot listen still fetches.
	if greeting.Address = netip.AddrPortFrom(own, 0); err == nil && r.Peers {
		greeting.Address, _ = r.network.Listen(own)
	}
	return greeting, nil
}

func (r *receiver) receive(ctx context.Context, greeting hello) (summary Summary, err error) {
	listing, err := r.fetchListing(ctx, greeting)
	if err != nil {
		return summary, err
	}
	var p permission
	select {
	case p = <-r.permitted:
	case <-ctx.Done():
		return summary, ctx.Err()
	}
	place, err := listing.Resolve(r.destination, p.IsFolder)
	if err != nil {
		return summary, err
	}
	installer, err := fileset.Install(ctx, listing, place)
	if err != nil {
		return summary, err
	}
	r.installer.Store(installer)
	if err = ctx.Err(); err == nil {
		err = r.fetch(ctx, stageFiles, installer.Holder, kindWants, installer.Holder.Progress())
	}
	return Summary{installer.Finish(), installer.Holder.Progress().Wire}, err
}

func (r *receiver) fetchListing(ctx context.Context, greeting hello) (*fileset.Listing, error) {
	pieces := make([]swarm.Piece, len(r.Listing)/binary.Size(swarm.Piece{}))
	if _, err := binary.Decode(r.Listing, binary.LittleEndian, pieces); err != nil {
		return nil, err
	}
	room := swarm.Room(pieces)
	if err := r.fetch(ctx, stageListing, swarm.NewHolder(pieces, room, func(int) bool { return true }), kindHello, greeting); err != nil {
		return nil, err
	}
	if err := r.stream.Send(kindListed, nil); err != nil {
		return nil, err
	}
	return fileset.Decode(room.Data)
}

// fetch offers a holder to the peers, announces it to the root, and fills it.
func (r *receiver) fetch(ctx context.Context, s stage, holder *swarm.Holder, kind link.Kind, announcement any) error {
	r.holders[s].Store(holder)
	r.network.Offer(peerID(r.Rank, s), holder)
	if err := r.stream.SendJSON(kind, announcement); err != nil {
		return err
	}
	dial := func(ctx context.Context, o swarm.Order) (io.ReadWriteCloser, error) {
		if o.From != nil {
			return r.network.Dial(ctx, *o.From)
		}
		if origin := r.origin[s].Load(); origin != nil {
			return dialBriefly(ctx, r.network, *origin)
		}
		return r.tunnel.dial(s)
	}
	return holder.Follow(ctx, r.orders[s], dial, func(o swarm.Order, err error) {
		c := complaint{Stage: s, Serial: o.Serial, Piece: -1, Cause: err.Error()}
		if bad, ok := errors.AsType[*swarm.PieceError](err); ok {
			c.Piece = bad.Index
		}
		_ = r.stream.SendJSON(kindComplaint, c) // listen learns of a dead stream
	})
}

// listen returns when the root says stop, or nothing that makes sense.
func (r *receiver) listen() {
	for {
		m, err := r.stream.Recv()
		var o order
		var p permission
		var pieces []int
		switch {
		case err != nil:
			return
		case m.Kind == kindData:
			r.tunnel.deliver(m)
		case m.Kind == kindOrder && m.Decode(&o) == nil:
			r.origin[o.Stage].Store(o.Origin)
			select {
			case <-r.orders[o.Stage]:
			default:
			}
			r.orders[o.Stage] <- o.Order
		case m.Kind == kindGo && m.Decode(&p) == nil:
			r.permitted <- p
		case m.Kind == kindWithdraw && m.Decode(&pieces) == nil:
			for _, piece := range pieces {
				r.installer.Load().Withdraw(piece)
			}
		default:
			return
		}
	}
}

func (r *receiver) report(ctx context.Context) {
	began, ticker := time.Now(), time.NewTicker(r.Interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		var all reports
		for s := range all {
			if holder := r.holders[s].Load(); holder != nil {
				all[s] = swarm.Report{Progress: holder.Progress(), Clock: time.Since(began)}
			}
		}
		_ = r.stream.SendJSON(kindReport, all) // listen learns of a dead stream
	}
}
