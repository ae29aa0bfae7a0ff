package gauge

import (
	"cmp"
	"fmt"
	"math"

	"github.com/huddle-hpc/huddle/internal/job/place"
	"github.com/huddle-hpc/huddle/internal/service/ranks"
)

const (
	// The matrix takes usualFill of the free memory, and may be asked to take mostFill.
	usualFill, mostFill = 0.5, 0.8
	// rankOverhead is for MPI's buffers and the program.
	rankOverhead = 64 << 20
	// smallShare is the bytes of the matrix on each rank of a small run.
	smallShare = 2 << 20
	leastOrder = 100
)

// A Problem is a matrix, and the grid of ranks that solves it.
type Problem struct {
	Order   int `json:"order"`
	Block   int `json:"block"`
	Rows    int `json:"rows"`
	Columns int `json:"columns"`
}

func (p Problem) String() string {
	return fmt.Sprintf("a matrix of order %d in blocks of %d, on %d by %d ranks", p.Order, p.Block, p.Rows, p.Columns)
}

// A seat is what a node has for HPL.
type seat struct {
	cores  int
	memory int64
}

// size picks the problem, and each node's number of ranks. All ranks hold equal parts,
// so the node with the least memory for each sets the size.
func size(seats []seat, o Options) (p Problem, counts []int, err error) {
	total := 0
	for _, s := range seats {
		total += min(s.cores, ranks.MaxRanks)
	}
	wanted := cmp.Or(o.Ranks, total)
	if most := min(place.MaxRanks, len(seats)*ranks.MaxRanks); wanted < 1 || wanted > most {
		return p, nil, fmt.Errorf("the ranks must number from 1 to %d", most)
	}
	counts = make([]int, len(seats))
	for dealt, i := 0, 0; dealt < wanted; i = (i + 1) % len(seats) {
		if counts[i] < min(seats[i].cores, ranks.MaxRanks) || dealt >= total {
			counts[i]++
			dealt++
		}
	}
	each := math.Inf(1)
	for i, count := range counts {
		if count > 0 {
			each = min(each, max(0, float64(seats[i].memory)/float64(count)-rankOverhead))
		}
	}
	order := func(bytesEach float64) int { return int(math.Sqrt(bytesEach * float64(wanted) / 8)) }
	p.Order = order(each * usualFill)
	if o.Small {
		p.Order = min(p.Order, order(smallShare))
	}
	switch most := order(each * mostFill); {
	case p.Order < leastOrder:
		return p, nil, fmt.Errorf("too little memory is free for %d ranks", wanted)
	case o.Order != 0 && (o.Order < leastOrder || o.Order > most):
		return p, nil, fmt.Errorf("the order must be from %d to %d, which is the most that fits in the free memory", leastOrder, most)
	}
	// HPL does best on a grid that is nearly square, and wider than it is tall.
	for p.Rows = int(math.Sqrt(float64(wanted))); wanted%p.Rows != 0; {
		p.Rows--
	}
	p.Columns = wanted / p.Rows
	p.Block = min(192, max(8, cmp.Or(o.Order, p.Order)/p.Columns/4/8*8))
	p.Order = cmp.Or(o.Order, p.Order/p.Block*p.Block)
	return p, counts, nil
}

// input is hpccinf.txt, whose lines are read by their position.
func (p Problem) input() string {
	return fmt.Sprintf(`Input for hpcc, from huddle bench.
-
HPL.out  output file
8        write to a file
1        matrices
%d       order
1        block sizes
%d       block size
0        ranks go by rows
1        grids
%d       rows
%d       columns
16.0     largest residual that passes
1        ways to factor a panel
2        right-looking
1        ends of the recursion
4        columns
1        splits in the recursion
2        parts
1        ways to factor in the recursion
1        Crout
1        broadcasts
1        modified ring
1        look-aheads
1        depth
2        mixed swapping
64       its threshold
0        L1 is transposed
0        U is transposed
1        equilibrate
8        alignment
-
0        more matrices for PTRANS
0
0        more block sizes for PTRANS
0
`, p.Order, p.Block, p.Rows, p.Columns)
}
