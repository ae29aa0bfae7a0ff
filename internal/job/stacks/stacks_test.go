package stacks

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestFormatRanks(t *testing.T) {
	for want, ranks := range map[string][]int{"": nil, "7": {7, 7}, "0-2,5,9-10": {10, 5, 2, 0, 1, 9}} {
		if got := FormatRanks(ranks); got != want {
			t.Errorf("%v: %q, want %q", ranks, got, want)
		}
	}
}

func TestATreeHoldsExactlyItsStacks(t *testing.T) {
	frame := rapid.SampledFrom([]Frame{{Function: "f", Line: 1}, {Function: "f", Line: 2}, {Function: "g"}})
	rapid.Check(t, func(t *rapid.T) {
		var stacks []Stack
		for rank, frames := range rapid.SliceOf(rapid.SliceOfN(frame, 0, 4)).Draw(t, "stacks") {
			stacks = append(stacks, Stack{rank, frames})
		}
		ends := 0
		var walk func(tree *Tree, path []Frame)
		walk = func(tree *Tree, path []Frame) {
			for _, rank := range tree.Ends {
				if ends++; !slices.Equal(stacks[rank].Frames, path) {
					t.Fatalf("rank %d ends at %v", rank, path)
				}
			}
			ranks := slices.Clone(tree.Ends)
			for i, call := range tree.Calls {
				if slices.ContainsFunc(tree.Calls[:i], func(c *Tree) bool { return c.Frame == call.Frame || len(c.Ranks) < len(call.Ranks) }) {
					t.Fatalf("%v is repeated or out of order", call.Frame)
				}
				ranks = append(ranks, call.Ranks...)
				walk(call, append([]Frame{call.Frame}, path...))
			}
			if slices.Sort(ranks); !slices.Equal(ranks, tree.Ranks) {
				t.Fatalf("labelled %v, but holds %v", tree.Ranks, ranks)
			}
		}
		if walk(Merge(rapid.Permutation(stacks).Draw(t, "order")), nil); ends != len(stacks) {
			t.Fatalf("%d stacks of %d", ends, len(stacks))
		}
	})
}

func TestFold(t *testing.T) {
	// The outermost call comes first. A frame is in the program unless it names a library.
	for stack, want := range map[string]string{
		"_start start@libc.so.6 main PMPI_Recv@libmpi.so.40 spin@mca_pml.so": "main MPI_Recv",
		"main mpi_barrier_f08_@libmpi_usempif08.so ompi_barrier_f@libmpi.so": "main MPI_Barrier",
		"main pmpi_comm_split_@libmpifort.so.12 poll@libc.so.6":              "main MPI_Comm_split",
		"main ompi_mpi_finalize@libmpi.so.40 usleep@libc.so.6":               "main MPI_Finalize",
		"main @libmpich.so.12 ucp_worker_progress@libucp.so":                 "main (inside MPI)",
		"main mpi_setup_ compute":                                            "main mpi_setup_ compute",
		"main PMPI_Wait MPIR_Wait progress":                                  "main MPI_Wait",
		"main PMPI_Reduce@libmpi.so op@libmpi.so add":                        "main MPI_Reduce add",
	} {
		var frames []Frame
		for _, word := range slices.Backward(strings.Fields(stack)) {
			function, library, _ := strings.Cut(word, "@")
			frames = append(frames, Frame{Function: function, Module: "/lib/" + library})
		}
		var names []string
		for _, frame := range slices.Backward(Fold(frames)) {
			names = append(names, frame.Function)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s: %q, want %q", stack, got, want)
		}
	}
}

// BenchmarkMerge has 10,000 ranks that are 200 calls deep, and part ways in the last 20.
func BenchmarkMerge(b *testing.B) {
	stacks := make([]Stack, 10_000)
	for rank := range stacks {
		stacks[rank].Rank = rank
		for depth := range 200 {
			frame := Frame{Function: "solver::refine", File: "/home/user/solver/src/refine.cpp", Line: depth, Module: "/home/user/solver/build/solver"}
			if depth < 20 {
				frame.Line += rank >> depth & 1
			}
			stacks[rank].Frames = append(stacks[rank].Frames, frame)
		}
	}
	b.ReportAllocs()
	for b.Loop() {
		folded := slices.Clone(stacks)
		for i := range folded {
			folded[i].Frames = Fold(folded[i].Frames)
		}
		Merge(folded)
	}
}
