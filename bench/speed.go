package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"strconv"

	"github.com/huddle-hpc/huddle/internal/lab"
)

func (b *bench) size() {
	b.below("stripped huddle binary", float64(must(os.Stat(b.huddle)).Size())/1e6, 14, " MB")
}

func (b *bench) fold() {
	s := race(21, here, contender{b.huddle + " nodes fold n1 n2", 1}, contender{"nodeset -f n1 n2", 1})
	b.faster("fold n1 n2, against nodeset", s[0].wall, s[1].wall, 10)

	file := must(os.Create(b.huddle + "-names"))
	defer file.Close()
	names := bufio.NewWriter(file)
	for i := range 1_000_000 {
		fmt.Fprintf(names, "n%d\n", i+1)
	}
	check(names.Flush())
	s = race(3, here, contender{b.huddle + " nodes fold <" + file.Name(), 1}, contender{"nodeset -f <" + file.Name(), 1})
	b.faster("fold a million names, against nodeset", s[0].wall, s[1].wall, 5)
}

// postal reads the figures off the simulation, since virtual time exists only in tests.
func (b *bench) postal() {
	cmd := exec.Command("go", "test", "-count=1", "-v", "-run=PostalOptimum/^a", "./internal/tree")
	cmd.Dir = lab.Checkout()
	output, _ := cmd.CombinedOutput() // it fails if a target is missed
	for _, c := range []struct {
		test, work string
		limit      float64
	}{
		{"all_alive", "10,000 simulated nodes, against the optimum", 1.25},
		{"a_tenth_dead", "the same with a tenth dead", 2},
	} {
		found := regexp.MustCompile(c.test + ` ratio (\S+)`).FindSubmatch(output)
		if found == nil {
			log.Panicf("the simulation gave no figure:\n%s", output)
		}
		b.below(c.work, must(strconv.ParseFloat(string(found[1]), 64)), c.limit, "x")
	}
}

func (b *bench) launch() {
	for _, c := range []struct {
		name, sshConfig, fanout string
		times                   float64
	}{{"stock", "", "", 3.5}, {"tuned", tuned, "-f 64", 1.4}} {
		b.useLab(c.sshConfig)
		work := " -w " + nodes(labNodes) + " hostname"
		s := race(3, b.onHead, contender{"huddle run" + work, labNodes},
			contender{"pdsh -R ssh " + c.fanout + work, labNodes}, contender{"clush " + c.fanout + work, labNodes})
		for i, peer := range []string{"pdsh", "clush"} {
			b.faster(fmt.Sprintf("hostname, 200 nodes, against %s %s", c.name, peer), s[0].wall, s[i+1].wall, c.times)
			b.faster("  head CPU", s[0].cpu, s[i+1].cpu, 8)
		}
	}
}

func (b *bench) relay() {
	b.useLab(tuned)
	ours := contender{"huddle run --connect 'ssh %h' --relay all -w " + nodes(labNodes) + " hostname", labNodes}
	race(1, b.onHead, ours) // caches the agent
	s := race(3, b.onHead, ours, contender{"taktuk -s -o status -m " + nodes(labNodes) + " broadcast exec [ hostname ]", labNodes})
	b.faster("hostname, 200 relays over ssh, against TakTuk", s[0].wall, s[1].wall, 2)
}

func (b *bench) output() {
	b.useLab(tuned)
	const count, lines = 64, 100_000
	work := fmt.Sprintf(" -w %s seq %d", nodes(count), lines)
	s := race(3, b.onHead, contender{"pdsh -R ssh -f 64" + work, count * lines},
		contender{"huddle run" + work, count * lines}, contender{"huddle run -b" + work, 3 + lines})
	b.faster("seq 100000, 64 nodes, against tuned pdsh", s[1].wall, s[0].wall, 10)
	b.faster("  with -b", s[2].wall, s[0].wall, 10)
}
