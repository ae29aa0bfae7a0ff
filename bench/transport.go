package main

import (
	"fmt"
	"path/filepath"

	"github.com/huddle-hpc/huddle/internal/lab"
)

// transport times the whole job, launch and ray tracing included. Binding leaves each rank one core, even for its garbage.
func (b *bench) transport() {
	const lines = 3 + 10 // the heading, and the regions
	program := filepath.Join(filepath.Dir(b.huddle), "transport")
	check(lab.BuildProgram("./examples/transport", program))
	on := func(ranks int) contender {
		return contender{fmt.Sprintf("%s mpi --local 1 -n %d --bind-to core %s -angles 64 -spacing 0.002", b.huddle, ranks, program), lines}
	}
	times := race(5, here, on(2), on(1))
	b.faster("the transport example, 2 ranks against one", times[0].wall, times[1].wall, 1.9)
}
