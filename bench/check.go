package main

func (b *bench) healthCheck() {
	const count = 64
	b.useLab(tuned)
	defer b.shell("huddle down")
	b.shell("huddle up -w " + nodes(count))
	// The lab's nodes share this machine's disks, whose state is not what is measured.
	s := race(5, b.onHead,
		contender{"huddle check --ignore disks -w " + nodes(count), 1}.repeated(),
		contender{"huddle run -w " + nodes(count) + " true", 0}.repeated())
	b.below("check, 64 standing nodes, against run true", s[0].wall/s[1].wall, 3, "x")
	b.aside("  run true against check", s[1].wall/repeats, s[0].wall/repeats)
}
