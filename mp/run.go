package mp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/huddle-hpc/huddle/internal/address"
	"github.com/huddle-hpc/huddle/mp/internal/launch"
	"github.com/huddle-hpc/huddle/mp/internal/wire"
)

const (
	// A rank of a failed job stays for so long at most, so that its peers learn the cause and do not
	// blame it. In one process they are sure to answer, however busy the machine.
	lastWords, lastWordsTogether = 2 * time.Second, time.Minute
	maxLocal                     = 1024
)

// A Program is what each rank runs. world holds all the ranks of the job, and ctx ends if the job fails.
type Program func(ctx context.Context, world *Comm) error

// Run joins the job that this process was started in, runs program as its rank, and waits
// until it has returned on all ranks. It returns program's error, or else what ended the job.
// Without a launcher there is one rank. Under a launcher, Run can be called once.
//
// Between nodes it uses the interface or address range that $HUDDLE_NETWORK names, else
// the one that ssh came in by, else the first.
func Run(ctx context.Context, program Program) error {
	launcher, err := launch.Join(ctx)
	if err != nil {
		return fmt.Errorf("mp: %w", err)
	}
	if launcher == nil {
		return RunLocal(ctx, 1, program)
	}
	e, err := join(ctx, launcher)
	if err != nil {
		return fmt.Errorf("mp: %w", err)
	}
	if err := e.run(ctx, program); err != nil {
		return err // without a word to the launcher, which then ends the job
	}
	return launcher.Finalize(ctx)
}

func join(ctx context.Context, launcher *launch.Launcher) (e *engine, err error) {
	network := os.Getenv("HUDDLE_NETWORK")
	own, err := address.Pick(network)
	if err != nil && network != "" { // one node needs no network
		return nil, fmt.Errorf("HUDDLE_NETWORK: %w", cmp.Or(address.Check(network), err))
	}
	port, err := wire.Listen(wire.NewCard(), launcher.Rank, own)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			port.Close()
		}
	}()
	words, err := launcher.Exchange(ctx, port.Card.Encode())
	if err != nil {
		return nil, err
	}
	cards := make([]wire.Card, len(words))
	for rank, word := range words {
		if cards[rank], err = wire.Decode(word); err != nil {
			return nil, fmt.Errorf("rank %d: %w", rank, err)
		}
	}
	return newEngine(launcher.Rank, cards, port, nil)
}

// RunLocal runs program as so many ranks in this process, each on its own goroutine, over
// the same shared memory as processes use. It returns the error of the rank that failed first.
func RunLocal(ctx context.Context, ranks int, program Program) error {
	if ranks < 1 || ranks > maxLocal {
		return fmt.Errorf("mp: cannot run %d ranks in one process: from 1 to %d can", ranks, maxLocal)
	}
	return runOnNodes(ctx, make([]int, ranks), program)
}

// runOnNodes is RunLocal for ranks that pretend to be on the nodes given.
func runOnNodes(ctx context.Context, nodes []int, program Program) error {
	engines, err := localEngines(nodes)
	if err != nil {
		return fmt.Errorf("mp: %w", err)
	}
	errs := make([]error, len(nodes))
	var ranks sync.WaitGroup
	for rank, e := range engines {
		errs[rank] = &RankError{rank, abandoned}
		ranks.Go(func() { errs[rank] = e.run(ctx, program) })
	}
	ranks.Wait()
	for _, e := range engines {
		if first, ok := errors.AsType[*RankError](e.failure); ok && errs[first.Rank] != nil {
			return errs[first.Rank]
		}
	}
	return cmp.Or(errs...)
}

func localEngines(nodes []int) (engines []*engine, err error) {
	var loopback netip.Addr
	if slices.Max(nodes) > 0 {
		loopback = netip.MustParseAddr("127.0.0.1")
	}
	var ports []*wire.Port
	defer func() {
		if err != nil {
			for _, port := range ports {
				port.Close()
			}
			for _, e := range engines {
				e.poller.Close()
			}
		}
	}()
	cards, together := make([]wire.Card, len(nodes)), new(atomic.Uint32)
	for rank, node := range nodes {
		card := wire.NewCard()
		card.Node = fmt.Sprint(node)
		port, err := wire.Listen(card, rank, loopback)
		if err != nil {
			return nil, err
		}
		ports, cards[rank] = append(ports, port), port.Card
	}
	for rank, port := range ports {
		e, err := newEngine(rank, cards, port, together)
		if err != nil {
			return engines, err
		}
		engines = append(engines, e)
	}
	return engines, nil
}

func newEngine(rank int, cards []wire.Card, port *wire.Port, together *atomic.Uint32) (*engine, error) {
	poller, err := wire.NewPoller()
	if err != nil {
		return nil, err
	}
	rivals, strangers := 0, false
	for _, card := range cards {
		if card.Cores == port.Card.Cores {
			rivals, strangers = rivals+1, strangers || card.Group != port.Card.Group
		}
	}
	e := &engine{
		rank: rank, cards: cards, port: port, poller: poller, together: together,
		credit: min(max(totalCredit/len(cards), minCredit), maxCredit), peers: make([]*peer, len(cards)),
		pending: map[uint32]*transfer{}, windows: map[uint64][]byte{}, broken: map[uint64]breakage{},
		staging: make([]byte, stagingSize),
	}
	e.kick, e.crowded = make(chan struct{}, 1), rivals > port.Card.Count && together == nil
	e.oneThread = runtime.GOMAXPROCS(0) == 1
	if e.crowded && strangers {
		e.shyUntil = math.MaxInt64
	}
	e.life, e.stop = context.WithCancel(context.Background())
	return e, nil
}

const abandoned = "panicked, or ended its goroutine"

func (e *engine) run(ctx context.Context, program Program) (err error) {
	endless := ctx.Done() == nil
	if ctx, e.cancel = context.WithCancelCause(ctx); endless {
		e.roll.forEver = ctx.Done()
	}
	defer e.cancel(errEnded)
	e.start()
	cause := &RankError{e.rank, abandoned}
	defer func() { e.close(cause) }()
	world := e.newComm(worldID, nil)
	if err = world.meetAtBoard(ctx); err == nil {
		err = program(ctx, world)
	}
	if err == nil {
		err = e.conclude(ctx, world)
	}
	if failure, ok := errors.AsType[*RankError](context.Cause(ctx)); ok && errors.Is(err, context.Canceled) {
		err = failure
	}
	if cause = nil; err != nil {
		cause = &RankError{e.rank, "failed: " + err.Error()}
	}
	return err
}

func (e *engine) start() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.roll.goroutines = 1 + e.port.Serve(e.life, e, e.spansNodes(), &e.tasks)
	for rank := range e.cards {
		if e.Watches(rank) {
			e.peer(rank)
		}
	}
	e.tasks.Go(e.background)
}

// conclude serves the other ranks until all have returned, and no handler has work left.
func (e *engine) conclude(ctx context.Context, world *Comm) error {
	e.enter()
	e.returned = true
	for _, p := range e.known {
		e.tellReturned(p)
	}
	// A call that reached a rank after its end would be taken for news of its death.
	e.settle(ctx, func(p *peer) bool { return p.link != nil || e.failure != nil })
	e.mu.Unlock()
	if e.permits.Load() > 0 {
		return errors.New("mp: the rank returned while it held a Lock or a Semaphore's permit")
	}
	last := world.twin(lastID)
	last.lasting = true
	return e.traffic.drain(ctx, last, lastID)
}

// settle serves the links until something holds for every peer, or ctx ends.
func (e *engine) settle(ctx context.Context, holds func(*peer) bool) {
	for look := 0; ctx.Err() == nil && slices.ContainsFunc(e.known, func(p *peer) bool { return !p.gone && !holds(p) }); look++ {
		if e.poll(true) {
			continue
		}
		if look < glance {
			e.pause(true)
			continue
		}
		e.mu.Unlock()
		time.Sleep(minNap)
		e.enter()
	}
}

func (e *engine) grace() time.Duration {
	if e.together != nil {
		return lastWordsTogether
	}
	return lastWords
}

func (e *engine) close(cause *RankError) {
	e.enter()
	if cause != nil {
		e.fail(cause)
	}
	e.leave()
	// A socket that is closed with bytes unread may lose those that it has yet to send.
	ctx, cancel := context.WithTimeout(context.Background(), e.grace())
	defer cancel()
	e.settle(ctx, func(p *peer) bool { return p.saidBye && p.out.first == nil })
	e.failure = cmp.Or(e.failure, errEnded)
	e.stop()
	e.announce()
	e.rouse()
	signal(e.kick)
	for _, p := range e.known {
		if p.link != nil {
			e.lose(p, errEnded)
		}
	}
	if e.board != nil {
		e.board.Close()
	}
	e.mu.Unlock()
	e.port.Close()
	e.tasks.Wait()
	e.poller.Close()
}
