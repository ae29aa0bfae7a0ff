// Package mp passes messages between the processes of a parallel program, as MPI does.
//
// A program calls [Run], and is started by huddle mpi, MPICH's mpiexec or srun --mpi=pmi2,
// or alone as one rank. A test calls [RunLocal]. Each rank gets a [Comm] of all the ranks.
//
// A message is a slice of numbers with a tag. Of two messages from one rank that a receive
// could take, it takes the one sent first. A slice belongs to mp until the call that was
// given it returns or, for a [Request], until Wait does. Any goroutine may call anything.
//
// Collectives, such as [Allreduce], must be called by every rank of a Comm, in the same order
// and one at a time. None returns before all ranks have called it. If the ranks disagree about
// the call, its root, operation, type or length, or if one is cancelled, the collective fails,
// and so do all later ones on that Comm. The same inputs on the same layout of ranks give the
// same floating-point bits.
//
// When a rank dies or its function returns an error, the job is over: on every other rank,
// calls that wait and all later calls return a [*RankError] that names it.
package mp
