package boot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/swarm"
)

// Fetch fills a file with the verified image, from other booting nodes where it can.
// It returns when it is whole and no other node needs this one, or soon after it is whole.
func (s *Session) Fetch(ctx context.Context, into *os.File) error {
	source := &source{s.ticket, s.waiter}
	manifest, err := source.manifest(ctx)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancel(ctx)
	var unkept atomic.Pointer[error]
	store := FileStore{into, func(err error) {
		unkept.Store(new(fmt.Errorf("the image cannot be kept: %w", err)))
		end()
	}}
	f := &fetch{
		source: source, network: swarm.NewPlainNetwork(s.ticket.Token), orders: make(chan swarm.Order, 1), began: time.Now(),
		holder: swarm.NewPackedHolder(manifest.Pieces(), Sum, store, func(int) bool { return true }),
	}
	defer f.network.Close()
	defer f.workers.Wait()
	defer end()
	f.network.Offer(0, f.holder)
	own, _ := f.network.Listen(s.ticket.Line.Address.Addr()) // a node that cannot listen still fetches

	f.workers.Go(func() {
		if f.holder.Follow(ctx, f.orders, f.dial, f.complain) == nil {
			// With all of the image here, an absent head is no reason to stay.
			time.AfterFunc(2*swarm.Courtesy, end)
		}
	})
	err = s.call(ctx, func() Call { return Call{Fetch: &FetchCall{own.Port(), f.holder.Progress()}} }, f.take)
	if failure := unkept.Load(); failure != nil {
		return *failure
	}
	if f.holder.Progress().Left > 0 {
		return cmp.Or(err, link.ErrProtocol)
	}
	return nil
}

// A fetch carries out the head's orders. The last one stands while the head is away.
type fetch struct {
	source  *source
	network *swarm.Network
	holder  *swarm.Holder
	orders  chan swarm.Order
	began   time.Time
	stream  atomic.Pointer[link.Stream]
	workers sync.WaitGroup
}

func (f *fetch) take(stream *link.Stream, m link.Message) error {
	var interval time.Duration
	var order swarm.Order
	switch {
	case m.Kind == KindInterval && m.Decode(&interval) == nil:
		f.stream.Store(stream)
		f.workers.Go(func() { f.report(stream, interval) })
	case m.Kind == KindOrder && m.Decode(&order) == nil:
		select {
		case <-f.orders:
		default:
		}
		f.orders <- order
	default:
		return m.Unexpected()
	}
	return nil
}

func (f *fetch) report(stream *link.Stream, interval time.Duration) {
	for progress := (swarm.Progress{Left: 1}); progress.Left > 0; {
		select {
		case <-stream.Context().Done():
			return
		case <-f.holder.Complete():
		case <-time.After(interval):
		}
		progress = f.holder.Progress()
		_ = stream.SendJSON(KindReport, swarm.Report{Progress: progress, Clock: time.Since(f.began)}) // call learns of a dead stream
	}
}

func (f *fetch) dial(ctx context.Context, order swarm.Order) (conn io.ReadWriteCloser, err error) {
	if order.From != nil {
		return f.network.Dial(ctx, *order.From)
	}
	err = f.source.waiter.persist(ctx, func() error {
		conn, err = f.source.dial(ctx, true)
		return err
	})
	return conn, err
}

func (f *fetch) complain(order swarm.Order, err error) {
	c := Complaint{Serial: order.Serial, Piece: -1}
	if bad, ok := errors.AsType[*swarm.PieceError](err); ok {
		c.Piece = bad.Index
	}
	_ = f.stream.Load().SendJSON(KindComplaint, c) // call learns of a dead stream
}
