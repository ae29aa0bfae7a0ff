package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/lab"
)

func (b *bench) mpiLaunch() {
	const count, perNode, few = 64, 8, 8
	b.useLab(tuned)
	shared, sources := b.home("head")+"/../../../shared/", filepath.Join(lab.Checkout(), "bench/testdata")
	check(exec.Command("gcc", "-O2", "-o", shared+"standin", sources+"/standin.c").Run())
	hostname := func(launcher string) contender { return contender{launcher + " hostname", count} }
	wireUp := func(launcher string) contender {
		return contender{fmt.Sprint(launcher, " /mnt/standin ", count*perNode), 1}
	}

	race(1, b.onHead, hostname(ours(count, 1))) // caches the agent
	s := race(3, b.onHead, hostname(ours(count, 1)), hostname(launcher(lab.MPICH, count, 1)), hostname(launcher(lab.OpenMPI4, count, 1)))
	b.faster("launch hostname, 64 nodes, against tuned Hydra", s[0].wall, s[1].wall, 1)
	b.faster("  against Open MPI's mpirun", s[0].wall, s[2].wall, 2)
	wired := race(3, b.onHead, wireUp(ours(count, perNode)), wireUp(launcher(lab.MPICH, count, perNode)))

	b.shell("huddle up -w " + nodes(count))
	defer b.shell("huddle down")
	b.faster("  on the standing tree, against Hydra", race(3, b.onHead, hostname(ours(count, 1)).repeated())[0].wall/repeats, s[1].wall, 10)
	b.faster("wire-up of 512 ranks, 64 nodes, against Hydra", wired[0].wall, wired[1].wall, 2)
	b.faster("  on the standing tree", race(3, b.onHead, wireUp(ours(count, perNode)))[0].wall, wired[1].wall, 2)

	for _, mpi := range lab.MPIs {
		check(mpi.Compile(sources+"/allreduce.c", shared+"allreduce", "-O2"))
		program := fmt.Sprint(" /mnt/allreduce ", few)
		s := race(5, b.onHead, contender{ours(few, 1) + program, few}, contender{launcher(mpi, few, 1) + program, few})
		b.faster("Init to Finalize, 8 standing nodes, "+mpi.Name, s[0].wall, s[1].wall, 1)
		b.below("  beyond the ranks' own lifetime", 1000*b.overhead(ours(few, 1)+program), 50, " ms")
	}
}

func ours(count, perNode int) string {
	return fmt.Sprintf("huddle mpi -w %s -ppn %d", nodes(count), perNode)
}

// launcher is an MPI's own.
func launcher(mpi lab.MPI, count, perNode int) string {
	var hosts []string
	for i := range count {
		hosts = append(hosts, fmt.Sprintf("n%d:%d", i+1, perNode))
	}
	return fmt.Sprintf("%s -host %s -n %d", mpi.Tool("mpiexec"), strings.Join(hosts, ","), count*perNode)
}

const repeats = 8

// repeated makes one sample of several runs, since entering the lab takes a good part of a short one.
func (c contender) repeated() contender {
	return contender{`sh -ec "` + strings.Repeat(c.command+"; ", repeats) + `"`, repeats * c.lines}
}

// overhead is the median of how much longer a launch takes than from the first rank's
// beginning to the last one's end, which they print.
func (b *bench) overhead(line string) float64 {
	samples := make([]float64, 7)
	for i := range samples {
		times := b.stamps(line)
		ranks, whole := times[:len(times)-2], times[len(times)-2:]
		samples[i] = whole[1] - whole[0] - (slices.Max(ranks) - slices.Min(ranks))
	}
	return middle(samples)
}

// stamps returns the times of day that a command prints, and then when it began and ended.
func (b *bench) stamps(line string) (times []float64) {
	output := must(b.lab.Do("run", "bash", "-ec", "began=$EPOCHREALTIME; "+line+"; echo $began $EPOCHREALTIME"))
	for _, word := range strings.Fields(output) {
		times = append(times, must(strconv.ParseFloat(word, 64)))
	}
	return times
}
