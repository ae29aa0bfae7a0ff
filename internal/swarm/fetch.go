package swarm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
)

// A PieceError says that a source did not supply a piece, or supplied other bytes.
type PieceError struct {
	Index int
	Wrong bool
}

func (e *PieceError) Error() string {
	if e.Wrong {
		return fmt.Sprintf("piece %d does not match its hash", e.Index)
	}
	return fmt.Sprintf("the source lacks piece %d", e.Index)
}

var errMalformed = errors.New("the source sent a malformed frame")

// staleBytes of a request may be dropped before it is better to ask again.
const staleBytes = 1 << 20

// Fetch gets what is wanted from the source that dial reaches. It returns nil once
// nothing is, and may dial several times.
func (h *Holder) Fetch(ctx context.Context, dial func(context.Context) (io.ReadWriteCloser, error)) error {
	for h.Progress().Left > 0 {
		conn, err := dial(ctx)
		if err != nil {
			return err
		}
		stop := context.AfterFunc(ctx, func() { conn.Close() })
		err = (&fetcher{Holder: h, conn: conn}).run()
		stop()
		conn.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

type fetcher struct {
	*Holder
	conn         io.ReadWriter
	frame, plain []byte
	untold       int // bytes since followers were woken
}

func (f *fetcher) run() error {
	asked := f.newRequest()
	f.mu.Lock()
	for i, s := range f.states {
		if s == wanted {
			asked[i/8] |= 1 << (i % 8)
		}
	}
	f.dropped = 0
	f.mu.Unlock()
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.wake()
	}()
	if _, err := f.conn.Write(asked); err != nil {
		return err
	}
	for b := range f.batches(asked) {
		got, data, err := f.receive(b)
		if err != nil {
			return err
		}
		if stale, err := f.keep(b, got, data); err != nil || stale {
			return err
		}
	}
	return nil
}

// Read counts bytes as they come, so that a crawling link is told from a dead one.
func (f *fetcher) Read(p []byte) (int, error) {
	n, err := f.conn.Read(p)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.progress.Wire += int64(n)
	return n, err
}

// receive reads and verifies the frame that answers a batch.
func (f *fetcher) receive(asked batch) (got batch, data []byte, err error) {
	header := [frameHeader]byte{encodingBeat}
	for err == nil && header[0] == encodingBeat {
		_, err = io.ReadFull(f.conn, header[:1])
	}
	if err == nil {
		_, err = io.ReadFull(f.conn, header[1:])
	}
	if err != nil {
		return got, nil, err
	}
	encoding, mask, length := readHeader(header[:])
	if mask&^asked.mask != 0 || encoding > encodingZstd || length > MaxPiece {
		return got, nil, errMalformed
	}
	f.frame = append(slices.Grow(f.frame[:0], frameHeader+length), header[:]...)[:frameHeader+length]
	got, data = batch{asked.first, mask}, f.frame[frameHeader:]
	if _, err := io.ReadFull(f, data); err != nil {
		return got, nil, err
	}
	if encoding == encodingZstd {
		f.plain, err = unsqueeze(data, f.plain)
		data = f.plain
	}
	if err != nil || len(data) != f.size(got) {
		return got, nil, errMalformed
	}
	rest := data
	for i := range got.pieces() {
		if f.sum(rest[:f.pieces[i].Size]) != f.pieces[i].Hash {
			return got, nil, &PieceError{Index: i, Wrong: true}
		}
		rest = rest[f.pieces[i].Size:]
	}
	return got, data, nil
}

// keep offers the frame to followers, and then stores its pieces up to the first gap.
func (f *fetcher) keep(asked, got batch, data []byte) (stale bool, err error) {
	// While more has arrived already, followers are woken for several frames at once.
	buffered, knows := f.conn.(interface{ Buffered() int })
	f.untold += len(f.frame)
	tell := !knows || buffered.Buffered() <= len(f.frame) || f.untold >= writeSize
	f.mu.Lock()
	if f.frame = f.recent.add(got, f.frame); tell { // only this goroutine takes frames out again
		f.untold = 0
		f.wake()
	}
	needed := f.within(asked, wanted)
	f.mu.Unlock()

	var stored, refused batch
	stored.first, refused.first = asked.first, asked.first
	for i := range asked.pieces() {
		bit, size := uint64(1)<<(i-asked.first), f.pieces[i].Size
		if got.mask&bit == 0 {
			if needed.mask&bit == 0 {
				continue
			}
			err = &PieceError{Index: i}
			break
		}
		switch {
		case needed.mask&bit == 0:
		case f.store.WritePiece(i, data[:size]) == nil:
			stored.mask |= bit
		default:
			refused.mask |= bit
		}
		data = data[size:]
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	for i := range f.within(stored, wanted).pieces() {
		f.set(i, held)
	}
	for i := range refused.pieces() {
		f.set(i, missing)
	}
	if f.advance(); tell {
		f.wake()
	}
	return f.dropped > staleBytes || f.progress.Left == 0, err
}

// Follow fetches from wherever the latest order says, until nothing is wanted. When a
// source fails it complains, and waits for the next order.
func (h *Holder) Follow(ctx context.Context, orders <-chan Order,
	dial func(context.Context, Order) (io.ReadWriteCloser, error), complain func(Order, error),
) error {
	stop := func() {}
	defer func() { stop() }()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-h.complete:
			return nil
		case order := <-orders:
			stop()
			fetching, cancel := context.WithCancel(ctx)
			ended := make(chan struct{})
			stop = func() { cancel(); <-ended }
			go func() {
				defer close(ended)
				err := h.Fetch(fetching, func(ctx context.Context) (io.ReadWriteCloser, error) { return dial(ctx, order) })
				if err != nil && fetching.Err() == nil {
					complain(order, err)
				}
			}()
		}
	}
}
