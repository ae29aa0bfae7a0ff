package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	simulated "github.com/huddle-hpc/huddle/internal/head/rack"
	"github.com/huddle-hpc/huddle/internal/lab"
)

const (
	stormMachines = 1000
	// firstRetry is the soonest that RFC 2131 has a client ask again.
	firstRetry = 3.0
)

func (b *bench) bootStorm() {
	programs := filepath.Dir(b.huddle)
	check(lab.BuildProgram("./cmd/...", programs))
	b.storm(programs, "known", stormMachines, "serve")
	b.storm(programs, "unknown", 0, "serve", "--discover")
}

func (b *bench) storm(programs, kind string, known int, command ...string) {
	r := must(simulated.New(filepath.Join(programs, "huddle-head"), must(os.MkdirTemp(programs, "storm-"))))
	defer r.Close()
	check(r.Describe(stormMachines, known, ""))
	check(r.AddImage("storm"))
	serve := must(r.Start(command...))
	check(serve.Await("serving rack"))
	outcome := must(r.Storm(serve, stormMachines))
	if len(outcome.Failures) > 0 {
		log.Print(outcome.Failures[0])
	}
	work := fmt.Sprintf("%d %s machines ask to boot at once", stormMachines, kind)
	b.row(work, fmt.Sprintf("%d right, in %.1f s", stormMachines-len(outcome.Failures), outcome.Took.Seconds()),
		"all, and none asks twice", len(outcome.Failures) == 0)
	b.below("  the longest wait for DHCP", outcome.Waited.Seconds(), firstRetry, " s")
}
