// Package pmi serves the two protocols by which MPI libraries find their peers:
// PMI-1 (MPICH and its relatives) and PMIx (Open MPI).
//
// There is one Server for each job and node. It offers both protocols to each of
// that node's ranks, and to nobody else. Nodes exchange data only in fences, once a
// node however many ranks it has, through a Launcher. All that a rank or another node
// sends is bounded, and a request that is not supported is answered with an error.
package pmi

import "context"

// MaxFence is the most bytes that one node gives to one fence.
const MaxFence = 16 << 20

// A Job says where the ranks run. It is the same on every node.
type Job struct {
	Name  string   // up to 200 letters, digits and "-_."; random, since a rank shows it to be let in
	Nodes []string // each once, and each with a rank
	Ranks []Rank   // by rank in MPI_COMM_WORLD
}

// A Rank is one process of a job.
type Rank struct {
	Node    int // an index into Job.Nodes
	Program int // MPI_APPNUM: which of the command line's programs it runs, from 0
}

// A Launcher joins the servers of a job. Its methods are called from any goroutine,
// and only Fence may wait for other nodes.
type Launcher interface {
	// Fence gives this node's part, which may be empty, waits until every node of the
	// job has given its own, and returns them all, this node's too, in any order.
	// A server has one call under way at most. Close cancels ctx.
	Fence(ctx context.Context, part []byte) ([][]byte, error)
	// Joined says that a rank has begun MPI_Init, and so will wait for all the others.
	Joined(rank int)
	// Abort asks for the end of the job, because a rank called MPI_Abort or broke the
	// protocol. The code is as the rank gave it, and may be 0 or over 255.
	Abort(rank, code int, message string)
}

// A Stage is how far a rank has come.
type Stage int

// A rank that exits while Initialized leaves the others waiting for ever. So does one
// that exits while Outside, if any rank of the job joins, whether before or after.
const (
	Outside     Stage = iota // has not called MPI_Init, and may be no MPI program
	Initialized              // between MPI_Init and MPI_Finalize
	Finalized
)
