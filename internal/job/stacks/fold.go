package stacks

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/huddle-hpc/huddle/internal/service/stacks"
)

// mpiCall matches the names that one MPI call has in the libraries: PMPI_Recv, and for
// Fortran such as pmpi_recv_, mpi_recv_f08_ and ompi_recv_f.
var mpiCall = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(?i:p?mpi)_(\w+?)(?:_f08(?:ts)?)?_*|ompi_(\w+)_f|ompi_mpi_(init|finalize))$`)
})

// Fold leaves out the frames that would only blur a tree: those that lead to main, and
// those inside an MPI call, where a rank that waits is somewhere else each time.
func Fold(frames []Frame) []Frame {
	frames = slices.Clone(frames)
	if len(frames) > 0 {
		frames[0].Offset = 0 // it only says which instruction was next
	}
	slices.Reverse(frames)
	if main := slices.IndexFunc(frames, func(f Frame) bool { return f.Function == "main" }); main > 0 {
		frames = frames[main:]
	}
	folded := frames[:0] // it never catches up with what is left
	for len(frames) > 0 {
		if !entersMPI(frames[0]) {
			folded, frames = append(folded, frames[0]), frames[1:]
			continue
		}
		// MPI may call the program back, as for a reduction of its own.
		inside := slices.IndexFunc(frames, func(f Frame) bool {
			return f.Module != frames[0].Module && len(folded) > 0 && f.Module == folded[len(folded)-1].Module
		})
		if inside < 0 {
			inside = len(frames)
		}
		folded, frames = append(folded, nameCall(frames[:inside])), frames[inside:]
	}
	slices.Reverse(folded)
	return folded
}

// entersMPI goes by name only where the standard reserves it, for an MPI linked statically.
func entersMPI(f Frame) bool {
	return stacks.IsMPI(f.Module) || strings.EqualFold(f.Function[:min(len(f.Function), len("PMPI_"))], "PMPI_") ||
		strings.HasPrefix(f.Function, "MPI_") && f.Line == 0
}

// nameCall returns one frame for those inside MPI, of which the outermost comes first.
func nameCall(inside []Frame) Frame {
	for _, f := range inside {
		if match := mpiCall().FindStringSubmatch(f.Function); match != nil {
			name := cmp.Or(match[1:]...)
			return Frame{Function: "MPI_" + strings.ToUpper(name[:1]) + strings.ToLower(name[1:])}
		}
	}
	// The call jumped on and left no frame, so only its caller's line tells which it is.
	return Frame{Function: "(inside MPI)"}
}
