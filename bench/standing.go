package main

import "fmt"

func (b *bench) standing() {
	const count = 64
	b.useLab(tuned + "ControlMaster auto\nControlPath ~/.ssh/master-%h\nControlPersist 10m\n")
	work := " -w " + nodes(count) + " hostname"
	ours, pdsh, clush := contender{"huddle run" + work, count}, contender{"pdsh -R ssh -f 64" + work, count}, contender{"clush -f 64" + work, count}

	defer func() {
		must(b.lab.Do("run", "huddle", "down"))
		must(b.lab.Do("run", "sh", "-c", `for master in .ssh/master-*; do [ ! -S "$master" ] || ssh -S "$master" -O exit any; done`))
		b.useLab(tuned)
	}()
	// The masters must not inherit a pipe that somebody waits for.
	must(b.lab.Do("run", "sh", "-c", fmt.Sprintf("seq -f n%%g %d | xargs -P 8 -I NODE ssh -n NODE true >/dev/null 2>&1", count)))
	race(1, b.onHead, contender{"huddle up -w " + nodes(count), 0}, ours, pdsh, clush)

	s := race(7, b.onHead, ours, pdsh, clush)
	b.faster("hostname, 64 standing nodes, against warm pdsh", s[0].wall, s[1].wall, 8)
	b.faster("  against warm clush", s[0].wall, s[2].wall, 8)
}
