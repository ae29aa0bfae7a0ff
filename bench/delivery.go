package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/huddle-hpc/huddle/internal/lab"
)

// A booting node has no sshd, and is admitted only so. The lab's cannot be stopped, since
// it is the host's first process, so the host refuses its port as an initrd would.
const closeSSH = "add table ip booting; add chain ip booting input { type filter hook input priority 0; }; " +
	"add rule ip booting input tcp dport 22 reject with tcp reset"

func (b *bench) imageDelivery() {
	const count, folder = 64, "/mnt/delivery"
	defer b.useCopyLab(count, "40mbit")()
	shared := filepath.Dir(must(b.lab.Do("dir", "head"))) + "/shared/delivery"
	defer os.RemoveAll(shared)
	check(lab.BuildProgram("./bench/deliver", shared+"/deliver"))
	b.shell("head -c 8M /dev/urandom >from/file")
	defer b.act("head", folder+"/deliver", "head", folder, strconv.Itoa(count), "/home/lab/from/file").end()
	for i := range count {
		host := fmt.Sprint("n", i+1)
		must(b.lab.Do("on", host, "nft", closeSSH))
		defer func() { must(b.lab.Do("on", host, "nft", "delete table ip booting")) }()
	}
	measure := func(way string) float64 {
		var all []*actor
		for i := range count {
			host := fmt.Sprint("n", i+1)
			all = append(all, b.act(host, folder+"/deliver", way, folder+"/"+host, "/home/lab/to/file"))
		}
		began := time.Now()
		for _, each := range all {
			must(io.WriteString(each.in, "\n"))
		}
		for _, each := range all {
			must(each.out.ReadString('\n'))
		}
		took := time.Since(began)
		for _, each := range all {
			each.end()
		}
		b.expectCopies(count, "file")
		return took.Seconds()
	}
	b.faster("an 8 MiB image to 64 nodes at 40 Mbit/s, against HTTP", measure("boot"), measure("http"), 10)
}

// An actor is a program on a host that has said that it is ready.
type actor struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func (b *bench) act(host string, args ...string) *actor {
	cmd := b.lab.Command(append([]string{"on", host}, args...)...)
	cmd.Stderr = os.Stderr
	a := &actor{cmd, must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))}
	check(cmd.Start())
	must(a.out.ReadString('\n'))
	return a
}

func (a *actor) end() {
	a.in.Close()
	check(a.cmd.Wait())
}
