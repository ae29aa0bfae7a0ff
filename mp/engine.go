package mp

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/huddle-hpc/huddle/mp/internal/wire"
)

const (
	// A rank holds at most this much for messages that it has not asked for: so much from
	// all ranks together, but no less and no more than the limits from each.
	totalCredit = 64 << 20
	minCredit   = 64 << 10
	maxCredit   = 1 << 20
	maxEager    = maxCredit / 4
	messageCost = 256 // what a held message takes beyond its bytes
	// maxOffers is how many larger messages a rank is told of by each other.
	maxOffers = 16 << 10
)

// An engine moves one rank's messages. It has no thread of its own on the way of a
// message: whoever holds mu reads and writes the links.
type engine struct {
	rank     int
	cards    []wire.Card
	port     *wire.Port
	poller   *wire.Poller
	board    *wire.Board             // the world's, if it has one
	credit   int                     // what each peer starts with
	together *atomic.Uint32          // shared by ranks in one process
	cancel   context.CancelCauseFunc // of the program
	life     context.Context
	stop     context.CancelFunc
	tasks    sync.WaitGroup

	knocking atomic.Int32 // calls that wait for mu, which one that spins would seldom let them have

	mu sync.Mutex
	pool
	peers   []*peer // by rank; nil until used
	known   []*peer // those that are not nil
	shared  []*peer // those with a link through memory
	remote  int     // how many have one over TCP
	stalled []*peer // those with frames that did not fit
	posted  list
	pending map[uint32]*transfer // offers and requests that wait for an answer, by id
	lastID  uint32
	arrived uint64 // counts messages
	probes  []*transfer
	staging []byte
	windows map[uint64][]byte
	comms   uint64 // how many ids this rank has given out
	helpers
	waiters
	roll roll

	failure  error // of the job
	broken   map[uint64]breakage
	returned bool
	leaving  bool
	news     int // counts events that may make a wait hopeless
}

// A peer is another rank, or this one, as this one sees it.
type peer struct {
	rank              int
	link              wire.Link
	dialing, admitted bool
	gone              bool // its link has ended, or could not be made

	out, backlog list
	isStalled    bool
	credit       int // left for eager messages to it
	offers       int // not yet answered by it

	held     list
	owed     int // credit to return to it
	spent    int // credit that it has used, and not been given back
	expected map[uint32]*transfer
	into     *transfer // takes the body that is coming; nil drops it
	left     int       // bytes of that body
	coming   kind      // of that frame
	rest     []byte    // less than a header or an element, from the last read

	returned, handling bool // see returnedFrame
	toldBye, saidBye   bool
}

// enter locks the engine for a call of the program's.
func (e *engine) enter() {
	if !e.mu.TryLock() {
		e.knocking.Add(1)
		e.mu.Lock()
		e.knocking.Add(-1)
	}
	e.active = true
	if e.dozing {
		e.rouse()
	}
}

// refusal says why no call can begin or go on.
func (e *engine) refusal(ctx context.Context) error {
	if e.failure != nil {
		return e.failure
	}
	return ctx.Err()
}

func (e *engine) spansNodes() bool {
	return slices.ContainsFunc(e.cards, func(card wire.Card) bool { return card.Node != e.port.Card.Node })
}

// peer connects on first use.
func (e *engine) peer(rank int) *peer {
	p := e.peers[rank]
	if p == nil {
		p = e.meet(rank)
		e.connect(p)
	}
	return p
}

func (e *engine) meet(rank int) *peer {
	p := &peer{rank: rank, credit: e.credit, expected: map[uint32]*transfer{}}
	e.peers[rank], e.known = p, append(e.known, p)
	if e.returned {
		e.tellReturned(p)
	}
	if e.leaving {
		e.sayFarewell(p)
	}
	return p
}

// finish ends a transfer that is in no list.
func (e *engine) finish(t *transfer, err error) {
	t.stage, t.err = done, err
	if t.parked {
		e.unpark(t)
	} else if t.orphan {
		e.recycle(t)
	}
}

// order comes before each write and after each read. It shows the race detector, which sees
// neither shared memory nor raw sockets, that a message orders the ranks of one process.
func (e *engine) order() {
	if e.together != nil {
		e.together.Add(1)
	}
}
