package main

import (
	"io"
	"log"
	"os"
	"strconv"
	"time"
)

// watched goes before a command whose memory is measured. The peak that the kernel
// gives for a child of ours would begin at this program's own.
const watched = "/usr/bin/time -q -f %M -o peak "

// peakMB is the most that the last watched command had resident.
func (b *bench) peakMB() float64 {
	return must(strconv.ParseFloat(must(b.lab.Do("run", "cat", "peak")), 64)) * 1024 / 1e6
}

// stalled reads nothing for a while, and then closes the pipe.
func (b *bench) stalled() {
	b.useLab("")
	for _, c := range []struct{ work, flags string }{
		{"endless output, 200 nodes, stalled reader", ""},
		{"  through agents", "--relay all"},
	} {
		line := "huddle run " + c.flags + " -w " + nodes(labNodes)
		race(1, b.onHead, contender{line + " true", 0}) // caches the agent
		cmd := b.onHead(watched + line + " yes")
		stdout := must(cmd.StdoutPipe())
		check(cmd.Start())
		time.Sleep(25 * time.Second)
		if running := must(b.lab.Do("on", "n200", "pgrep", "-cx", "yes")); running != "1" {
			log.Panicf("the last node runs %s commands", running)
		}
		stdout.Close()
		_ = cmd.Wait() // it reports the closed pipe
		b.below(c.work, b.peakMB(), 100+labNodes*(2<<20)/1e6, " MB")
	}
}

func (b *bench) memory() {
	b.useLab("")
	// Every node's output differs, so that none of it is held only once.
	const lines = `'seq 1${HUDDLE_RANK}000000000 99999999999 | head -c 1G'`
	const oneLine = `'seq -s " " 1${HUDDLE_RANK}000000000 99999999999 | head -c 1G'`
	const all = 4 << 30
	for _, c := range []struct {
		work, flags, command string
		atLeast              int64
	}{
		{"1 GiB from each of 4 nodes, slow reader", "", lines, all},
		{"  as one line", "", oneLine, all},
		{"  with -N", "-N", lines, all},
		{"  with -b", "-b", lines, all},
		{"  with --diff", "--diff", lines, 1},
		{"  with --json", "--json", lines, all},
		{"  with --outdir", "--outdir out", lines, 0},
	} {
		cmd := b.onHead(watched + "huddle run " + c.flags + " -w " + nodes(4) + " " + c.command)
		cmd.Stderr = os.Stderr
		stdout := must(cmd.StdoutPipe())
		check(cmd.Start())
		var got int64
		for n := int64(1); n > 0; got += n {
			time.Sleep(time.Second)
			n, _ = io.CopyN(io.Discard, stdout, 256<<20)
		}
		if err := cmd.Wait(); err != nil || got < c.atLeast {
			log.Panicf("%v: %v after %d bytes", cmd.Args, err, got)
		}
		must(b.lab.Do("run", "rm", "-rf", "out"))
		b.below(c.work, b.peakMB(), 100, " MB")
	}
}
