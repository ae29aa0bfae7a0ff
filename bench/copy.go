package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// useCopyLab gives nodes the agent and an empty folder "to", and caps their links.
func (b *bench) useCopyLab(count int, rate string) (restore func()) {
	b.useLab(tuned)
	b.shell("mkdir -p from/to && huddle put -w " + nodes(count) + " from/to .")
	setRates := func(rate string) {
		must(b.lab.Do("rate", "head", rate))
		for i := range count {
			must(b.lab.Do("rate", fmt.Sprint("n", i+1), rate))
		}
	}
	setRates(rate)
	return func() {
		setRates("off")
		b.empty(count)
		b.shell("rm -rf from")
	}
}

func (b *bench) shell(line string) { must(b.lab.Do("run", "sh", "-c", line)) }

func (b *bench) home(host string) string { return must(b.lab.Do("dir", host)) + "/home/lab" }

// empty removes the copies, and lets the disk come to rest.
func (b *bench) empty(count int) {
	b.shell("huddle run -w " + nodes(count) + " 'rm -rf to; mkdir to'; sync")
}

// afresh empties the nodes before each contender.
func (b *bench) afresh(count int) func(string) *exec.Cmd {
	return func(line string) *exec.Cmd {
		b.empty(count)
		return b.onHead(line)
	}
}

// expectCopies fails unless the nodes have all that the head has.
func (b *bench) expectCopies(count int, path string) {
	for i := range count {
		if out, err := exec.Command("diff", "-r", b.home("head")+"/from/"+path, b.home(fmt.Sprint("n", i+1))+"/to/"+path).CombinedOutput(); err != nil {
			log.Panicf("a copy is wrong: %.500s", out)
		}
	}
}

func (b *bench) wire() {
	const count = 64
	defer b.useCopyLab(count, "20mbit")()
	b.shell("head -c 16M /dev/urandom >from/file; huddle up -w " + nodes(count))
	defer b.shell("huddle down")
	s := race(3, b.afresh(count), contender{"scp -q from/file n1:to/", 0}, contender{"huddle put -g up from/file to/", 0})
	b.expectCopies(count, "file")
	b.row("16 MiB to 64 nodes at 20 Mbit/s, against scp to one", fmt.Sprintf("%.2fx (%.3g s against %.3g s)", s[1].wall/s[0].wall, s[1].wall, s[0].wall),
		"1.2x at most", s[1].wall <= 1.2*s[0].wall)
}

func (b *bench) broadcast() {
	const count = 64
	defer b.useCopyLab(count, "100mbit")()
	b.shell("head -c 16M /dev/urandom >from/file")
	s := race(3, b.afresh(count), contender{"taktuk -s -o status -m " + nodes(count) + " broadcast put [ from/file ] [ to/file ]", 0},
		contender{"huddle put -w " + nodes(count) + " from/file to/", 0})
	b.expectCopies(count, "file")
	b.faster("the same at 100 Mbit/s with logins, against TakTuk", s[1].wall, s[0].wall, 8)
}

func (b *bench) smallFiles() {
	const count, folders, files = 16, 200, 100
	defer b.useCopyLab(count, "off")()
	source := rand.NewChaCha8([32]byte{})
	for i := range folders * files {
		path, content := fmt.Sprintf("%s/from/small/d%d/file%d.dat", b.home("head"), i/files, i%files), make([]byte, 100+rand.New(source).IntN(3900))
		must(source.Read(content))
		check(os.MkdirAll(filepath.Dir(path), 0o777))
		check(os.WriteFile(path, content, 0o666))
	}
	must(b.lab.Do("on", "head", "chown", "-R", "lab", "/home/lab/from"))
	rsync := contender{fmt.Sprintf("sh -c 'seq %d | xargs -P 0 -I @ rsync -a from/small n@:to/'", count), 0}
	ours := contender{"huddle put -w " + nodes(count) + " from/small to/", 0}
	s := race(3, b.afresh(count), rsync, ours)
	b.expectCopies(count, "small")
	b.faster("20,000 small files to 16 nodes, against tuned rsync", s[1].wall, s[0].wall, 2)

	// Each keeps its own copy up to date.
	rsync.command = strings.Replace(rsync.command, ":to/", ":to/rsync/", 1)
	race(1, b.onHead, rsync)
	again := func() []sample {
		defer b.expectCopies(count, "small")
		return race(5, func(line string) *exec.Cmd {
			b.shell("date +%N >>from/small/d7/file7.dat; sync")
			return b.onHead(line)
		}, rsync, ours)
	}
	b.useLab("")
	s = again()
	b.faster("  again with one changed, against stock rsync", s[1].wall, s[0].wall, 2)
	b.useLab(tuned)
	s = again()
	b.aside("  the same with its ssh tuned", s[1].wall, s[0].wall)
	b.shell("huddle up -w " + nodes(count))
	defer b.shell("huddle down")
	s = again()
	b.aside("  and on the standing tree", s[1].wall, s[0].wall)
}

// A process is one of the lab's, as /proc shows it.
type process struct{ host, pid string }

func (b *bench) agent(host string) process {
	return process{host, must(b.lab.Do("on", host, "pgrep", "-f", "/agent-[0-9a-f]* agent$"))}
}

func (b *bench) megabytes(p process, field string) float64 {
	kib := must(b.lab.Do("on", p.host, "awk", "/^"+field+":/ {print $2}", "/proc/"+p.pid+"/status"))
	return must(strconv.ParseFloat(kib, 64)) * 1024 / 1e6
}

func (b *bench) cpuSeconds(p process) float64 {
	nanos := must(b.lab.Do("on", p.host, "sh", "-c", "cat /proc/"+p.pid+"/task/*/schedstat | awk '{sum += $1} END {print sum}'"))
	return must(strconv.ParseFloat(nanos, 64)) / 1e9
}

func (b *bench) largeFile() {
	defer b.useCopyLab(2, "off")()
	// The agents stay, so that their peaks can be read.
	b.shell("head -c 4G /dev/urandom >from/file; huddle up -w n1,n2")
	defer b.shell("huddle down")
	s := race(1, b.onHead, contender{watched + "huddle put -g up from/file to/", 0})
	b.expectCopies(2, "file")
	standing := process{"head", must(b.lab.Do("on", "head", "pgrep", "-x", "huddle"))}
	b.below(fmt.Sprintf("4 GiB to 2 nodes (%.3g s): the root", s[0].wall), b.peakMB(), 64, " MB")
	b.below("  the standing tree", b.megabytes(standing, "VmHWM"), 64, " MB")
	b.below("  the agents", max(b.megabytes(b.agent("n1"), "VmHWM"), b.megabytes(b.agent("n2"), "VmHWM")), 64, " MB")
}

func (b *bench) idle() {
	const rest = 30 * time.Second
	defer b.useCopyLab(2, "off")()
	b.shell("head -c 1G /dev/urandom >from/file; huddle up -w n1,n2; huddle put -g up from/file to/")
	defer b.shell("huddle down")
	time.Sleep(rest)
	var resident, share float64
	agents, before := []process{b.agent("n1"), b.agent("n2")}, []float64{}
	for _, agent := range agents {
		resident, before = max(resident, b.megabytes(agent, "VmRSS")), append(before, b.cpuSeconds(agent))
	}
	time.Sleep(rest)
	for i, agent := range agents {
		share = max(share, (b.cpuSeconds(agent)-before[i])/rest.Seconds())
	}
	b.below("an idle agent, 30 s after a 1 GiB put", resident, 12, " MB")
	b.below("  its share of a core", 100*share, 0.1, "%")
}
