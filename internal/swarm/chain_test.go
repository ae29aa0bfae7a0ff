package swarm_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/huddle-hpc/huddle/internal/swarm"
)

// A host runs the real holder over simulated links, in virtual time.
type host struct {
	up, down  line
	store     swarm.Memory
	holder    *swarm.Holder
	joinsAt   time.Duration
	cutAt     time.Duration // zero for never
	isolated  bool
	lies      bool
	sent      atomic.Int64
	wholeAt   time.Duration
	gone      atomic.Bool
	goneAt    time.Duration
	has       int // pieces, when it joins
	hasNoPort bool
}

// A line carries one write at a time.
type line struct {
	rate float64
	mu   sync.Mutex
	free time.Time
}

func (l *line) takes(bytes int) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	wait := max(time.Until(l.free), 0) + time.Duration(float64(bytes)/l.rate*float64(time.Second))
	l.free = time.Now().Add(wait)
	return wait
}

const (
	dataSize = 2 << 20
	lineRate = dataSize / 10
	oneCopy  = 10 * time.Second
	silence  = 5 * time.Second
)

type world struct {
	open   bool
	began  time.Time
	data   []byte
	origin *host
	hosts  []*host
}

func newWorld(count int) *world {
	w := &world{began: time.Now(), data: make([]byte, dataSize)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(w.data)
	for range count + 1 {
		w.hosts = append(w.hosts, &host{up: line{rate: lineRate}, down: line{rate: lineRate}})
	}
	w.origin, w.hosts = w.hosts[0], w.hosts[1:]
	return w
}

func (w *world) isCut(h *host) bool { return h.cutAt > 0 && time.Since(w.began) >= h.cutAt }

// A wire is the serving end of a connection.
type wire struct {
	net.Conn
	world    *world
	from, to *host
}

func (c wire) Write(p []byte) (int, error) {
	for part := range slices.Chunk(p, 8<<10) {
		time.Sleep(max(c.from.up.takes(len(part)), c.to.down.takes(len(part))))
		if c.world.isCut(c.from) || c.world.isCut(c.to) {
			time.Sleep(silence)
			return 0, errors.New("silent")
		}
		if c.world.open && c.from.gone.Load() {
			return 0, net.ErrClosed
		}
		if c.from.sent.Add(int64(len(part))); c.from.lies && len(part) > 100 {
			part = append(slices.Clone(part[:len(part)-1]), ^part[len(part)-1])
		}
		if _, err := c.Conn.Write(part); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (w *world) dial(ctx context.Context, to *host, order swarm.Order) (io.ReadWriteCloser, error) {
	from := w.origin
	if order.From != nil {
		if from = w.hosts[order.From.ID]; from.isolated || to.isolated {
			select {
			case <-time.After(silence / 2):
			case <-ctx.Done():
			}
			return nil, errors.New("no answer")
		}
	}
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		_ = from.holder.Serve(ctx, wire{far, w, from, to})
	}()
	return near, nil
}

func (w *world) run(t *testing.T) {
	pieces, store := swarm.Cut(w.data)
	w.origin.holder = swarm.NewHolder(pieces, store, nil)
	var conductor *swarm.Conductor
	if w.open {
		conductor = swarm.NewOpenConductor()
	} else {
		conductor = swarm.NewConductor(len(w.hosts), len(w.hosts))
	}
	var hosts sync.WaitGroup
	for rank, h := range w.hosts {
		h.store = swarm.Room(pieces)
		copy(h.store.Data, w.data[:h.has*swarm.BlockSize])
		h.holder = swarm.NewHolder(pieces, h.store, func(index int) bool { return index >= h.has })
		hosts.Go(func() { w.live(t.Context(), conductor, rank) })
	}
	hosts.Wait()
	conductor.Close()
	time.Sleep(time.Hour)
	for rank, h := range w.hosts {
		if h.cutAt == 0 && !bytes.Equal(h.store.Data, w.data) {
			t.Errorf("host %d has the wrong bytes", rank)
		}
	}
}

func (w *world) live(ctx context.Context, conductor *swarm.Conductor, rank int) {
	h, life := w.hosts[rank], time.Hour
	time.Sleep(h.joinsAt)
	if h.cutAt > 0 {
		life = h.cutAt + time.Minute
	}
	ctx, cancel := context.WithTimeout(ctx, life)
	defer cancel()
	candidate := swarm.Candidate{Rank: rank, Progress: h.holder.Progress()}
	if !h.hasNoPort {
		candidate.Peer = &swarm.Peer{ID: uint32(rank)}
	}
	member := conductor.Join(candidate)
	defer member.Leave()
	go func() {
		for ; ctx.Err() == nil && !w.isCut(h); time.Sleep(conductor.ReportInterval()) {
			member.Report(swarm.Report{Progress: h.holder.Progress(), Clock: time.Since(w.began)})
		}
	}()
	err := h.holder.Follow(ctx, member.Orders(),
		func(ctx context.Context, order swarm.Order) (io.ReadWriteCloser, error) { return w.dial(ctx, h, order) },
		func(order swarm.Order, err error) {
			fault := swarm.ConnectionFault
			if errors.As(err, new(*swarm.PieceError)) {
				fault = swarm.SourceFault
			}
			if !w.isCut(h) {
				member.Complain(order.Serial, fault)
			}
		})
	if h.wholeAt = time.Since(w.began); err == nil {
		member.Finish()
		<-member.Released()
		h.goneAt = time.Since(w.began)
		h.gone.Store(true)
	}
}

// Each fault is tried at the head of the chain, in its middle, side by side and at its end.
func TestFaultsDoNotHoldBackTheRest(t *testing.T) {
	for name, c := range map[string]struct {
		fault func(*host)
		// In units of one copy: when the sound hosts must be done, and what the origin may send.
		time, sent float64
	}{
		"none":          {func(*host) {}, 1.3, 1.1},
		"late":          {func(h *host) { h.joinsAt = 4 * time.Second }, 1.3, 1.1},
		"crawls":        {func(h *host) { h.up.rate, h.down.rate = lineRate/20, lineRate/20 }, 2.2, 1.2},
		"half as fast":  {func(h *host) { h.down.rate = lineRate / 2 }, 2.2, 1.2},
		"sends slowly":  {func(h *host) { h.up.rate = lineRate / 20 }, 3.5, 1.6},
		"cut":           {func(h *host) { h.cutAt = 3 * time.Second }, 1.8, 1.2},
		"lies":          {func(h *host) { h.lies = true }, 1.6, 1.3},
		"cannot listen": {func(h *host) { h.hasNoPort = true }, 1.3, 1.1},
		"isolated":      {func(h *host) { h.isolated = true }, 3.8, 3.6},
	} {
		t.Run(name, func(t *testing.T) {
			for _, faulty := range [][]int{{0}, {4}, {0, 1}, {3, 4}, {2, 6}, {9}} {
				synctest.Test(t, func(t *testing.T) {
					w := newWorld(10)
					for _, rank := range faulty {
						c.fault(w.hosts[rank])
					}
					w.run(t)
					var last time.Duration
					for rank, h := range w.hosts {
						if !slices.Contains(faulty, rank) {
							last = max(last, h.wholeAt)
						}
					}
					took, sent := float64(last)/float64(oneCopy), float64(w.origin.sent.Load())/dataSize
					if t.Logf("%v: %.2f %.2f", faulty, took, sent); took > c.time || sent > c.sent {
						t.Errorf("with %v faulty the rest took %.2f copies' time, and the origin sent %.2f", faulty, took, sent)
					}
				})
			}
		})
	}
}

// Hosts that serve nobody, or once looked slow, are put last, and so behind one that crawls.
func TestNobodyIsLeftBehindAHostThatCrawls(t *testing.T) {
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			random, w := rand.New(rand.NewPCG(seed, 1)), newWorld(4)
			for _, h := range w.hosts {
				h.joinsAt = time.Duration(random.IntN(3000)) * time.Millisecond
			}
			slow := w.hosts[0]
			w.hosts[1].hasNoPort, w.hosts[2].hasNoPort, w.hosts[3].hasNoPort = seed%2 == 0, seed%3 == 0, seed%3 == 0
			slow.down.rate = lineRate / (5 + 15*random.Float64())
			slow.up.rate = slow.down.rate * (0.6 + 0.6*random.Float64())
			w.run(t)
			for rank, h := range w.hosts[1:] {
				if h.wholeAt > 5*oneCopy {
					t.Errorf("seed %d: host %d took %v", seed, rank+1, h.wholeAt)
				}
			}
		})
	}
}

func TestTheOriginServesAllIfNoPeerCan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(6)
		for _, h := range w.hosts {
			h.isolated = true
		}
		w.run(t)
		for rank, h := range w.hosts {
			if h.wholeAt > 7*oneCopy {
				t.Errorf("host %d took %v", rank, h.wholeAt)
			}
		}
	})
}

func TestAnyMixOfFaultsEnds(t *testing.T) {
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			random, w := rand.New(rand.NewPCG(seed, 0)), newWorld(8)
			w.open = seed >= 20
			sometimes := func() bool { return random.IntN(5) == 0 }
			for _, h := range w.hosts {
				h.joinsAt, h.lies, h.isolated, h.hasNoPort = time.Duration(random.IntN(15))*time.Second, sometimes(), sometimes(), sometimes()
				if sometimes() {
					h.cutAt = h.joinsAt + time.Duration(1+random.IntN(8))*time.Second
				}
				if sometimes() {
					h.down.rate /= 10
				}
			}
			w.run(t)
		})
	}
}
