package main

import (
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/lab"
)

const (
	largestMessage = 8 << 20
	sweepRounds    = 7
)

// A timing has seconds by the size of the message.
type timing map[int]float64

// buildSweeps puts the sweep in Go at /mnt/sweep, and those in C beside it.
func (b *bench) buildSweeps() {
	b.useLab(tuned)
	shared := b.home("head") + "/../../../shared/"
	check(lab.BuildProgram("./bench/sweep", shared+"sweep"))
	for _, mpi := range lab.MPIs {
		check(mpi.Compile(filepath.Join(lab.Checkout(), "bench/testdata/sweep.c"), shared+"sweep-"+mpi.Name, "-O2"))
	}
}

func sizes(factor int) (all []int) {
	for size := largestMessage; size > 1; size /= factor {
		all = append(all, size)
	}
	all = append(all, 1)
	slices.Reverse(all)
	return all
}

// sweep runs the command lines in turn, so many times, and returns the medians of what they print.
func (b *bench) sweep(rounds int, work string, sizes []int, lines ...string) []timing {
	samples := make([]map[int][]float64, len(lines))
	for i := range samples {
		samples[i] = map[int][]float64{}
	}
	for range rounds {
		for i, line := range lines {
			words := strings.Fields(must(b.lab.Do("run", "sh", "-c", line+" "+work+" "+strings.Trim(fmt.Sprint(sizes), "[]"))))
			if len(words) != 2*len(sizes) {
				log.Panicf("%s printed %q", line, words)
			}
			for j, size := range sizes {
				samples[i][size] = append(samples[i][size], must(strconv.ParseFloat(words[2*j+1], 64)))
			}
		}
	}
	medians := make([]timing, len(lines))
	for i := range medians {
		medians[i] = timing{}
		for size, all := range samples[i] {
			medians[i][size] = middle(all)
		}
	}
	return medians
}

func middle(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

func fastest(peers []timing) timing {
	best := timing{}
	for _, peer := range peers {
		for size, seconds := range peer {
			if best[size] == 0 || seconds < best[size] {
				best[size] = seconds
			}
		}
	}
	return best
}

// atEverySize prints the row of the size at which ours does worst.
func (b *bench) atEverySize(work string, sizes []int, ours, theirs timing, times float64) {
	worst := sizes[0]
	for _, size := range sizes {
		if theirs[size]/ours[size] < theirs[worst]/ours[worst] {
			worst = size
		}
	}
	b.row(work, fmt.Sprintf("%.2fx, at %d bytes", theirs[worst]/ours[worst], worst), fmt.Sprintf("%.2gx", times), theirs[worst] >= ours[worst]*times)
}

func table(title string, sizes []int, names []string, timings []timing) {
	fmt.Printf("%8s%s, µs\n%18s", "", title, "bytes")
	for _, name := range names {
		fmt.Printf("%12s", name)
	}
	for _, size := range sizes {
		fmt.Printf("\n%18d", size)
		for _, each := range timings {
			if seconds, timed := each[size]; timed {
				fmt.Printf("%12.2f", 1e6*seconds)
			} else {
				fmt.Printf("%12s", "")
			}
		}
	}
	fmt.Println()
}

// pair sweeps two ranks. All are started alike and bound to a core each, so only the libraries differ.
func (b *bench) pair(work, over string, count, perNode int) (all []int, mp, theirs timing) {
	start := ours(count, perNode) + ` sh -c 'exec taskset -c $PMI_RANK "$0" "$@"' /mnt/sweep`
	names, lines := []string{"mp"}, []string{start}
	for _, mpi := range lab.MPIs {
		names, lines = append(names, mpi.Name), append(lines, start+"-"+mpi.Name)
	}
	all = sizes(2)
	timings := b.sweep(sweepRounds, work, all, lines...)
	table(work+" over "+over, all, names, timings)
	return all, timings[0], fastest(timings[1:])
}

func (b *bench) mpOverTCP() {
	b.buildSweeps()
	for _, work := range []string{"pingpong", "allreduce"} {
		all, mp, theirs := b.pair(work, "TCP", 2, 1)
		b.atEverySize(work+" over TCP, against the fastest MPI", all, mp, theirs, 1/1.1)
	}
}

func (b *bench) mpInMemory() {
	b.buildSweeps()
	for _, work := range []string{"pingpong", "allreduce"} {
		all, mp, theirs := b.pair(work, "shared memory", 1, 2)
		b.atEverySize(work+" in shared memory, against the fastest MPI", []int{8}, mp, theirs, 1/1.5)
		b.atEverySize("  from 64 KB up", all[slices.Index(all, 64<<10):], mp, theirs, 1)
	}
	for over, start := range map[string]string{"shared memory": ours(1, 2), "TCP": ours(2, 1)} {
		counts := b.sweep(1, "allocations", []int{8, 1 << 20}, start+" /mnt/sweep")[0]
		b.below("allocations in a send and receive, "+over, max(counts[8], counts[1<<20]), 0, "")
	}
}

// mpCrowded gives each MPI its own launcher, since that is what tells it of the crowd.
func (b *bench) mpCrowded() {
	b.buildSweeps()
	start := func(mpi lab.MPI, options string) string {
		return fmt.Sprintf("%s %s -n 8 /mnt/sweep-%s", mpi.Tool("mpiexec"), options, mpi.Name)
	}
	const yielding = "--oversubscribe --mca mpi_yield_when_idle 1"
	const chosen = yielding + " --mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_allreduce_algorithm "
	all := sizes(4)
	timings := b.sweep(sweepRounds, "allreduce", all, "huddle mpi -n 8 /mnt/sweep",
		start(lab.OpenMPI4, "--oversubscribe"), start(lab.OpenMPI5, "--oversubscribe"),
		start(lab.OpenMPI4, chosen+"1"), start(lab.OpenMPI4, chosen+"4"), start(lab.OpenMPI4, chosen+"6"))
	// MPICH spins through whole time slices, and needs over seven minutes for one round, so it gets one size.
	timings = slices.Insert(timings, 3, b.sweep(1, "allreduce", []int{8}, start(lab.MPICH, ""))[0])
	table("allreduce of 8 ranks on 2 cores", all, []string{"mp", "openmpi4", "openmpi5", "mpich", "4, linear", "4, ring", "4, halving"}, timings)
	b.atEverySize("allreduce, 8 ranks, against the fastest MPI's defaults", all, timings[0], fastest(timings[1:4]), 2)
	b.atEverySize("  against the best setting", all, timings[0], fastest(timings[1:]), 1)
}

func (b *bench) mpStart() {
	const count = 8
	b.buildSweeps()
	lines := []string{ours(count, 1) + " /mnt/sweep"}
	for _, mpi := range lab.MPIs {
		lines = append(lines, launcher(mpi, count, 1)+" /mnt/sweep-"+mpi.Name)
	}
	b.stamps(lines[0] + " first") // caches the agent
	samples := make([][]float64, len(lines))
	for range sweepRounds {
		for i, line := range lines {
			times := b.stamps(line + " first")
			samples[i] = append(samples[i], slices.Max(times[:count])-times[count])
		}
	}
	b.faster("launch to first allreduce, 8 nodes, against the fastest", middle(samples[0]), min(middle(samples[1]), middle(samples[2]), middle(samples[3])), 2)
}
