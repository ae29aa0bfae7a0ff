package deploy

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/huddle-hpc/huddle/internal/link"
)

const (
	agentSize = 1_000_000
	round     = time.Second // one copy, in virtual time
)

// A node is simulated, with what is wrong with it.
type node struct {
	arch                string
	cached, noTools     bool
	rejects, drops      bool // traffic with other nodes
	lies, dies, hangs   bool // as a holder: serves wrong bytes, stops halfway, never answers
	copyTime, loginTime time.Duration
	claimsToBe          string
}

// A world runs a real Zone, whose nodes only pretend to move bytes.
type world struct {
	Source
	t                *testing.T
	zone             *Zone
	tokens           sync.Map // to *transfer
	sent, sendingNow atomic.Int32
}

type transfer struct {
	holder *node
	begun  chan time.Duration
	ended  chan struct{}
}

func (*world) Describe(context.Context, string) (Binary, error) { return Binary{Size: agentSize}, nil }

func (w *world) lend(holder *node, stream *link.Stream) error {
	var t terms
	if err := stream.RecvJSON(kindTerms, &t); err != nil || holder.hangs {
		<-stream.Context().Done()
		return err
	}
	transfer := &transfer{holder, make(chan time.Duration, 1), make(chan struct{})}
	w.tokens.Store(t.Token, transfer)
	err := stream.SendJSON(kindReport, report{From: netip.MustParseAddrPort(cmp.Or(holder.claimsToBe, "10.0.0.1:1"))})
	select {
	case <-stream.Context().Done():
		return nil
	case length := <-transfer.begun:
		for spent := reportEvery; err == nil && spent <= length; spent += reportEvery {
			if holder.dies && spent > length/2 {
				<-stream.Context().Done()
				return nil
			}
			select {
			case <-stream.Context().Done():
			case <-time.After(reportEvery):
			}
			err = stream.SendJSON(kindReport, report{Sent: int64(agentSize * spent / length), Done: spent == length})
		}
	}
	if err == nil {
		close(transfer.ended)
	}
	return err
}

func (w *world) fetch(n *node, offer *Offer) Verdict {
	found, _ := w.tokens.LoadAndDelete(offer.Token)
	transfer := found.(*transfer)
	switch holder := transfer.holder; {
	case holder.arch != n.arch || holder.claimsToBe != "" || n.noTools:
		w.t.Errorf("%+v was offered %+v", n, holder)
	case n.rejects || holder.rejects:
		return missed
	case !n.drops && !holder.drops:
		transfer.begun <- max(n.copyTime, holder.copyTime, round)
	}
	select {
	case <-offer.Over:
		return missed
	case <-transfer.ended:
	}
	if time.Sleep(time.Millisecond); transfer.holder.lies {
		return missed
	}
	return whole
}

// install returns when the node has the agent.
func (w *world) install(n *node) *Holder {
	ctx, claim := w.t.Context(), w.zone.Claim(nil)
	time.Sleep(n.loginTime)
	for has := n.cached; !has; {
		offer, err := claim.Turn(ctx, Need{n.arch, !n.noTools})
		switch {
		case err != nil:
			w.t.Error(err)
			has = true
		case offer != nil:
			verdict := w.fetch(n, offer)
			offer.Settle(verdict)
			has = verdict == whole
		default:
			if w.sent.Add(1); w.sendingNow.Add(1) > maxSends {
				w.t.Error("too many copies at once")
			}
			time.Sleep(max(n.copyTime, round))
			w.sendingNow.Add(-1)
			has = true
		}
	}
	l := linkTo(w.t, func(stream *link.Stream) error { return w.lend(n, stream) })
	return claim.Arrive(ctx, n.arch, func() (*link.Stream, error) { return l.Open(nil) })
}

func simulate(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t}
		w.zone = &Zone{Source: w}
		test(w)
		w.zone.mu.Lock() // a hedge's timer may still fire
		defer w.zone.mu.Unlock()
		for _, s := range w.zone.stocks {
			if s.working != 0 || s.sending != 0 || s.staying != 0 || len(s.waiting)+len(s.sends)+w.zone.claims != 0 {
				t.Errorf("left over: %+v", s)
			}
		}
	})
}

// spread logs in to nodes in order and almost at once, and returns when each had the agent.
func (w *world) spread(count int, shape func(int, *node), then func(*Holder)) []time.Duration {
	began, times := time.Now(), make([]time.Duration, count)
	var all sync.WaitGroup
	for i := range count {
		n := &node{loginTime: time.Duration(i) * time.Microsecond}
		shape(i, n)
		all.Go(func() {
			holder := w.install(n)
			times[i] = time.Since(began)
			then(holder)
		})
	}
	all.Wait()
	return times
}

func stays(*Holder) {}

func (w *world) leaves(h *Holder) { h.Leave(w.t.Context()) }

func TestSpreading(t *testing.T) {
	for name, c := range map[string]struct {
		nodes, copies int
		rounds        float64 // for all but the first node
		shape         func(i int, n *node)
	}{
		"healthy":             {64, 3, 7, func(int, *node) {}},
		"many":                {1000, 3, 11, func(int, *node) {}},
		"slow links":          {64, 3, 7 * 10, func(_ int, n *node) { n.copyTime = 10 * round }},
		"half have it":        {64, 3, 2, func(i int, n *node) { n.cached = i%2 == 0 }},
		"two architectures":   {64, 6, 6, func(i int, n *node) { n.arch = []string{"amd64", "arm64"}[i%2] }},
		"no tools":            {64, 64, 2, func(_ int, n *node) { n.noTools = true }},
		"all reject":          {64, 64, 6, func(_ int, n *node) { n.rejects = true }},
		"all drop":            {64, 64, 8, func(_ int, n *node) { n.drops = true }},
		"all lie":             {64, 64, 8, func(_ int, n *node) { n.lies = true }},
		"all holders hang":    {64, 64, 10, func(_ int, n *node) { n.hangs = true }},
		"the first drops":     {64, 4, 8, func(i int, n *node) { n.drops = i == 0 }},
		"the first lies":      {64, 5, 8, func(i int, n *node) { n.lies = i == 0 }},
		"the first dies":      {64, 4, 8, func(i int, n *node) { n.dies = i == 0 }},
		"the first crawls":    {64, 4, 10, func(i int, n *node) { n.copyTime = map[int]time.Duration{0: 100 * round}[i] }},
		"a holder crawls":     {2, 1, 3.2, func(i int, n *node) { n.cached, n.copyTime = i == 0, map[int]time.Duration{0: 100 * round}[i] }},
		"a tenth drop":        {100, 20, 18, func(i int, n *node) { n.drops = i%10 == 5 }},
		"a link-local holder": {2, 1, 1, func(i int, n *node) { n.cached, n.claimsToBe = i == 0, "[fe80::1%$(reboot)]:1" }},
	} {
		for ending, then := range map[string]func(*world, *Holder){"standing": func(*world, *Holder) {}, "one-off": (*world).leaves} {
			t.Run(name+"/"+ending, func(t *testing.T) {
				simulate(t, func(w *world) {
					var last time.Duration
					for _, at := range w.spread(c.nodes, c.shape, func(h *Holder) { then(w, h) })[1:] {
						last = max(last, at)
					}
					t.Logf("%d copies, %v", w.sent.Load(), last)
					if int(w.sent.Load()) > c.copies || float64(last)/float64(round) > c.rounds+0.1 {
						t.Errorf("want at most %d copies and %v rounds", c.copies, c.rounds)
					}
				})
			})
		}
	}
}

func TestOneAtATimeNodesPassItOn(t *testing.T) {
	simulate(t, func(w *world) {
		var leaving sync.WaitGroup
		for range 20 {
			holder := w.install(&node{loginTime: 200 * time.Millisecond})
			leaving.Go(func() { w.leaves(holder) })
			time.Sleep(time.Millisecond)
		}
		leaving.Wait()
		if w.sent.Load() != 1 {
			t.Errorf("%d copies", w.sent.Load())
		}
	})
}

func TestBlockedPeersAreTriedAgainLater(t *testing.T) {
	simulate(t, func(w *world) {
		w.spread(20, func(_ int, n *node) { n.drops = true }, w.leaves)
		time.Sleep(pardon)
		w.sent.Store(0)
		if w.spread(20, func(int, *node) {}, stays); w.sent.Load() != 1 {
			t.Errorf("%d copies", w.sent.Load())
		}
	})
}

// Whatever is wrong, every node gets the agent and no turn is left over.
func TestRandomFaults(t *testing.T) {
	for seed := range uint64(40) {
		simulate(t, func(w *world) {
			random := rand.New(rand.NewPCG(seed, 0))
			rarity := 2 + random.IntN(20)
			for _, at := range w.spread(60, func(_ int, n *node) {
				for _, fault := range []*bool{&n.cached, &n.noTools, &n.rejects, &n.drops, &n.lies, &n.dies, &n.hangs} {
					*fault = random.IntN(rarity) == 0
				}
				n.copyTime, n.loginTime = time.Duration(random.IntN(3))*round, time.Duration(random.IntN(3000))*time.Millisecond
			}, []func(*Holder){stays, w.leaves}[seed%2]) {
				if at > 40*round {
					t.Fatalf("seed %d: a node waited %v", seed, at)
				}
			}
		})
	}
}
