// Bench measures Huddle beside its peers, prints a row for each target, and exits
// with 1 if one is missed. It needs root, for the lab.
//
// The argument picks a group, such as "run", or a part of one, such as "run/memory".
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/huddle-hpc/huddle/internal/lab"
)

const labNodes = 200

var benchmarks = []struct {
	name string
	run  func(*bench)
}{
	{"run/size", (*bench).size},
	{"run/fold", (*bench).fold},
	{"run/postal", (*bench).postal},
	{"run/launch", (*bench).launch},
	{"run/relay", (*bench).relay},
	{"run/output", (*bench).output},
	{"run/stalled", (*bench).stalled},
	{"run/memory", (*bench).memory},
	{"copy/standing", (*bench).standing},
	{"copy/contact", (*bench).firstContact},
	{"copy/wire", (*bench).wire},
	{"copy/broadcast", (*bench).broadcast},
	{"copy/small", (*bench).smallFiles},
	{"copy/large", (*bench).largeFile},
	{"copy/idle", (*bench).idle},
	{"mpi/launch", (*bench).mpiLaunch},
	{"mpi/stacks", (*bench).stacks},
	{"mpi/farm", (*bench).farm},
	{"mp/tcp", (*bench).mpOverTCP},
	{"mp/memory", (*bench).mpInMemory},
	{"mp/crowded", (*bench).mpCrowded},
	{"mp/start", (*bench).mpStart},
	{"mp/transport", (*bench).transport},
	{"boot/guests", (*bench).guests},
	{"boot/shared", (*bench).sharedRoot},
	{"boot/delivery", (*bench).imageDelivery},
	{"boot/apply", (*bench).apply},
	{"boot/storm", (*bench).bootStorm},
	{"monitor/alarm", (*bench).alarm},
	{"monitor/head", (*bench).monitorHead},
	{"monitor/links", (*bench).links},
	{"monitor/check", (*bench).healthCheck},
	{"monitor/exporter", (*bench).exporter},
	{"console", (*bench).console},
}

type bench struct {
	huddle string // the program
	lab    *lab.Lab
	missed int
}

func main() {
	log.SetFlags(0)
	if len(os.Args) == 4 && os.Args[1] == playWord {
		play(os.Args[2], os.Args[3])
	}
	if missed := measure(strings.Join(os.Args[1:], "")); missed > 0 {
		log.Fatalf("targets missed: %d", missed)
	}
}

func measure(only string) (missed int) {
	folder := must(os.MkdirTemp("", "huddle-bench-"))
	defer os.RemoveAll(folder)
	b := &bench{huddle: filepath.Join(folder, "huddle")}
	check(lab.Build(b.huddle))
	defer func() {
		if b.lab != nil {
			check(b.lab.Down())
		}
	}()
	ran := false
	for _, each := range benchmarks {
		if only == "" || strings.HasPrefix(each.name+"/", only+"/") {
			each.run(b)
			ran = true
		}
	}
	if !ran {
		log.Panicf("no benchmark is called %s", only)
	}
	return b.missed
}

// check panics, so that the lab is still taken down.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func (b *bench) row(work, figure, target string, met bool) {
	verdict := "ok"
	if !met {
		verdict = "MISSED"
		b.missed++
	}
	fmt.Printf("%-6s  %-54s %-34s target %s\n", verdict, work, figure, target)
}

// faster prints a row for a figure that must be so many times smaller than a peer's.
func (b *bench) faster(work string, ours, theirs, times float64) {
	b.row(work, ratio(ours, theirs), fmt.Sprintf("%gx", times), theirs >= ours*times)
}

// aside prints a comparison that has no target.
func (b *bench) aside(work string, ours, theirs float64) {
	fmt.Printf("%-6s  %-54s %s\n", "", work, ratio(ours, theirs))
}

func ratio(ours, theirs float64) string {
	return fmt.Sprintf("%.1fx (%.3g s against %.3g s)", theirs/ours, ours, theirs)
}

// below prints a row for a figure with an upper limit.
func (b *bench) below(work string, figure, limit float64, unit string) {
	b.row(work, fmt.Sprintf("%.3g%s", figure, unit), fmt.Sprintf("%.4g%s at most", limit, unit), figure <= limit)
}
