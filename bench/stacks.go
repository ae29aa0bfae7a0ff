package main

import (
	"fmt"
	"path/filepath"

	"github.com/huddle-hpc/huddle/internal/lab"
)

func (b *bench) stacks() {
	const count = 8
	b.useLab(tuned)
	source := filepath.Join(lab.Checkout(), "test/testdata/stacks/deadlock.c")
	check(lab.MPICH.Compile(source, filepath.Join(b.home("head"), "../../../shared/deadlock")))
	defer b.shell("kill $(cat deadlock.pid); while huddle stacks --list -w " + nodes(count) + "; do sleep 0.1; done")
	b.shell(fmt.Sprintf(`huddle mpi -w %s -ppn 1 -n %d /mnt/deadlock >deadlock.out 2>&1 </dev/null & echo $! >deadlock.pid
		until [ "$(grep -c ready deadlock.out)" = %[2]d ]; do kill -0 $! || exit; sleep 0.1; done`, nodes(count), count))

	// Ours prints a heading and two branches of four lines. Theirs must reach main on every rank.
	s := race(3, b.onHead, contender{"huddle stacks -w " + nodes(count), 9},
		contender{"pdsh -R ssh -w " + nodes(count) + ` 'gdb -batch -ex bt -p $(pgrep -x deadlock)' | grep ' in main '`, count})
	b.faster("stacks, 8 ranks, against pdsh with gdb", s[0].wall, s[1].wall, 5)
}
