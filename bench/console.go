package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	simulated "github.com/huddle-hpc/huddle/internal/head/rack"
	"github.com/huddle-hpc/huddle/internal/lab"
)

const consoleNodes, consoleViewers, firstViewerID = 2000, 50, 61000

// A consoleSite is the real serve with its front and a real slurmctld, for nodes that this program plays.
type consoleSite struct {
	*simulated.Rack
	folder string
	// origin is on this machine's loopback, and leads to the front.
	origin string
}

func (b *bench) console() {
	programs := filepath.Dir(b.huddle)
	check(lab.BuildProgram("./cmd/...", programs))
	s := &consoleSite{folder: must(os.MkdirTemp("/var/tmp", "huddle-bench-"))}
	defer os.RemoveAll(s.folder)
	check(os.Chmod(s.folder, 0o755))
	s.Rack = must(simulated.New(filepath.Join(programs, "huddle-head"), s.folder))
	defer s.Close()
	nodes := s.describe()
	fillHistory(s.Paths.InState("metrics"), nodes[:consoleViewers])
	s.addUsers()
	playNodes(s.Rack, programs)
	defer s.leadToFront().Close()
	serve := must(s.Start("serve"))
	check(serve.Await("the console is at"))
	s.startSlurm() // which needs the address that serve has given the head
	var viewers []*viewer
	for i := range consoleViewers {
		viewers = append(viewers, s.signIn(i))
	}
	until("all nodes are sampled", func() bool { return countSampled(s.Rack, nodes) == len(nodes) })
	s.awaitJobs(viewers[0])
	job := s.writeLog(viewers[0])

	b.viewing(s, viewers)
	b.drawing(s, viewers[0], job)
	if sampled := countSampled(s.Rack, nodes); sampled < len(nodes) {
		log.Panicf("only %d nodes are still sampled", sampled)
	}
}

func until(what string, holds func() bool) {
	for began := time.Now(); !holds(); time.Sleep(time.Second) {
		if time.Since(began) > 3*time.Minute {
			log.Panicf("gave up waiting until %s", what)
		}
	}
}

func (s *consoleSite) in(name string) string { return filepath.Join(s.folder, name) }

// describe leaves out the alarms that drain, since the played values are random. Others fire on every node.
func (s *consoleSite) describe() (nodes []string) {
	check(s.Describe(consoleNodes, consoleNodes, ""))
	check(os.WriteFile(s.Paths.Config, fmt.Appendf(must(os.ReadFile(s.Paths.Config)),
		"console: {tls: true}\nslurm: {config: %s}\nalarms: {disk-full: none, inodes-full: none}\n", s.in("slurm.conf")), 0o600))
	check(s.AddImage("console"))
	for i := range consoleNodes {
		nodes = append(nodes, fmt.Sprint("n", i+1))
	}
	return nodes
}

func viewerName(i int) string { return fmt.Sprint("viewer", i) }

// cover puts a file or folder of the site's in the place of the machine's, for the head's sandbox alone.
func (s *consoleSite) cover(place, name string) {
	check(s.Head.Do(func() error { return unix.Mount(s.in(name), place, "", unix.MS_BIND, "") }))
}

func (s *consoleSite) addUsers() {
	passwd := must(os.ReadFile("/etc/passwd"))
	for i := range consoleViewers {
		home := s.in(viewerName(i))
		check(os.Mkdir(home, 0o700))
		check(os.Chown(home, firstViewerID+i, firstViewerID+i))
		passwd = fmt.Appendf(passwd, "%s:x:%d:%[2]d::%s:/bin/sh\n", viewerName(i), firstViewerID+i, home)
	}
	check(os.WriteFile(s.in("passwd"), passwd, 0o644))
	s.cover("/etc/passwd", "passwd")
}

// leadToFront passes bytes on, since the browser is outside the head's network.
func (s *consoleSite) leadToFront() net.Listener {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	s.origin = "https://" + listener.Addr().String()
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either end may go
		to.Close()
	}
	go func() {
		for outer, err := listener.Accept(); err == nil; outer, err = listener.Accept() {
			var inner net.Conn
			check(s.Head.Do(func() (err error) { inner, err = net.Dial("tcp", "127.0.0.1:9874"); return err }))
			go pass(inner, outer)
			go pass(outer, inner)
		}
	}()
	return listener
}

// signIn makes a member as an admin would, and sets its password by the link.
func (s *consoleSite) signIn(i int) *viewer {
	adding := must(s.Start("account", "add", viewerName(i)))
	if adding.Exit() != 0 {
		log.Panic(adding.Output())
	}
	_, secret, _ := strings.Cut(strings.TrimSpace(adding.Output()), "#")
	v := newViewer(s.origin)
	v.call("POST", "/api/link/use", map[string]string{"secret": secret, "password": "a long word for a benchmark"}, nil)
	return v
}

// percentile is in milliseconds.
func percentile(times []time.Duration, share int) float64 {
	return slices.Sorted(slices.Values(times))[(len(times)*share-1)/100].Seconds() * 1000
}
