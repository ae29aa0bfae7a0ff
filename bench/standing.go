package main

import "fmt"

func (b *bench) standing() {
	const count = 64
	b.useLab(tuned + "ControlMaster auto\nControlPath ~/.ssh/master-%h\nControlPersist 10m\n")
	repeated := func(program string) contender {
		return contender{program + " -w " + nodes(count) + " hostname", count}.repeated()
	}

	defer func() {
		b.shell("huddle down")
		b.shell(`for master in .ssh/master-*; do [ ! -S "$master" ] || ssh -S "$master" -O exit any; done`)
		b.useLab(tuned)
	}()
	// The masters must not inherit a pipe that somebody waits for.
	b.shell(fmt.Sprintf("seq -f n%%g %d | xargs -P 8 -I NODE ssh -n NODE true >/dev/null 2>&1", count))
	b.shell("huddle up -w " + nodes(count))

	s := race(3, b.onHead, repeated("huddle run"), repeated("pdsh -R ssh -f 64"), repeated("clush -f 64"))
	b.faster("hostname, 64 standing nodes, against warm pdsh", s[0].wall/repeats, s[1].wall/repeats, 8)
	b.faster("  against warm clush", s[0].wall/repeats, s[2].wall/repeats, 8)
}
