package main

import (
	"fmt"
	"strings"
)

func (b *bench) farm() {
	// The peers would need many minutes for all tasks, so they get fewer and rates are compared.
	const count, slots, ours, theirs = 8, 2, 10_000, 400
	b.useLab(tuned + "ControlMaster auto\nControlPath ~/.ssh/master-%h\nControlPersist 10m\n")
	defer func() {
		b.shell(`for master in .ssh/master-*; do [ ! -S "$master" ] || ssh -S "$master" -O exit any; done; rm -f /mnt/array`)
		b.useLab(tuned)
	}()
	var names []string
	for i := range count {
		names = append(names, fmt.Sprint("n", i+1))
		b.shell("ssh -n " + names[i] + " true >/dev/null 2>&1")
	}
	b.shell(fmt.Sprintf("yes true | head -%d >ours; head -%d ours >theirs", ours, theirs))

	// Each task is a shell on a node, and each contender prints a line for it.
	farm := contender{fmt.Sprintf("huddle farm -w %s -j %d --json ours", nodes(count), slots), ours}
	race(1, b.onHead, farm) // caches the agent
	s := race(3, b.onHead, farm, contender{fmt.Sprintf("parallel -S %s -j %d --joblog - -a theirs", strings.Join(names, ","), slots), 1 + theirs})

	stop := must(b.lab.Slurm(slots, names...))
	defer func() { check(stop()) }()
	// sbatch --wait looks too seldom to time anything.
	s = append(s, race(1, b.onHead, contender{fmt.Sprintf(`sh -ec 'sbatch -Q --array 1-%d --mem 10 -o /mnt/array --open-mode append --wrap "true; echo"
		while [ "$(squeue -h)" ]; do sleep 0.5; done; cat /mnt/array'`, theirs), theirs})...)

	for i, peer := range []string{"warm GNU parallel", "a Slurm array"} {
		rate, peerRate := ours/s[0].wall, theirs/s[1+i].wall
		b.row(fmt.Sprintf("10,000 tasks, 8 nodes, against %d in %s", theirs, peer),
			fmt.Sprintf("%.0fx (%.0f against %.0f a second)", rate/peerRate, rate, peerRate), "10x", rate >= 10*peerRate)
	}
}
