package mp

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/huddle-hpc/huddle/mp/internal/wire"
)

// The ids of the first two Comms: the program's, and the one on which ranks wait for the end.
const worldID, lastID = 0, 1

// A Comm is a group of ranks, numbered from 0. Its messages are never mixed with another's.
// It needs no closing.
type Comm struct {
	engine  *engine
	id      uint64
	rank    int
	members []int       // their ranks in the job
	ranks   map[int]int // the other way round; nil if those are the same
	pattern pattern
	board   *wire.Board // takes the place of pattern, if the Comm has one
	lasting bool        // see transfer

	// engine.mu guards these.
	calls   uint64
	busy    bool
	scratch [2][]byte
}

// newComm takes nil for all ranks of the job.
func (e *engine) newComm(id uint64, members []int) *Comm {
	c := &Comm{engine: e, id: id, rank: e.rank, members: members}
	if members == nil {
		for rank := range e.cards {
			c.members = append(c.members, rank)
		}
	} else {
		c.ranks = map[int]int{}
		for rank, member := range members {
			c.ranks[member] = rank
		}
		c.rank = c.ranks[e.rank]
	}
	c.pattern = newPattern(c.rank, len(c.members), func(rank int) string { return e.cards[c.members[rank]].Node })
	return c
}

// twin returns a Comm of the same ranks.
func (c *Comm) twin(id uint64) *Comm {
	return &Comm{engine: c.engine, id: id, rank: c.rank, members: c.members, ranks: c.ranks, pattern: c.pattern}
}

// Rank returns the caller's number in the group.
func (c *Comm) Rank() int { return c.rank }

// Size returns how many ranks the group has.
func (c *Comm) Size() int { return len(c.members) }

func (c *Comm) checkRank(rank int) error {
	if rank < 0 || rank >= len(c.members) {
		return fmt.Errorf("mp: there is no rank %d: they run from 0 to %d", rank, len(c.members)-1)
	}
	return nil
}

// freshID returns an id that no other rank can make.
func (e *engine) freshID() uint64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.comms++
	return e.comms*uint64(len(e.cards)) + uint64(e.rank) + lastID
}

// Split is a collective that returns a group of the ranks that gave the same color, in order
// of key and then of their rank in c. A rank with a negative color gets nil.
func (c *Comm) Split(ctx context.Context, color, key int) (*Comm, error) {
	own := []int64{int64(color), int64(key), int64(c.engine.freshID())}
	all := make([]int64, len(own)*c.Size())
	k := c.begin(ctx, header{call: splitCall, tag: noRoot})
	k.allgather(bytesOf(own), bytesOf(all))
	if err := k.end(); err != nil || color < 0 {
		return nil, err
	}
	var members []int
	for rank := range c.members {
		if all[3*rank] == own[0] {
			members = append(members, rank)
		}
	}
	slices.SortStableFunc(members, func(a, b int) int { return cmp.Compare(all[3*a+1], all[3*b+1]) })
	id := uint64(all[3*members[0]+2])
	for i, rank := range members {
		members[i] = c.members[rank]
	}
	return c.engine.newComm(id, members), nil
}

// private is a collective that returns a twin, for the traffic of something that the ranks share.
func (c *Comm) private(ctx context.Context, what header, problem error) (*Comm, error) {
	id := []uint64{c.engine.freshID()}
	k := c.begin(ctx, what)
	k.check(problem)
	k.broadcast(bytesOf(id), 0)
	return c.twin(id[0]), k.end()
}
