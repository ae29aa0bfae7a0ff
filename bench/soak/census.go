package main

import (
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

const (
	agent = "agent"
	// idle is a little longer than Huddle's processes rest before they give back their garbage.
	idle = 6 * time.Second
	// Memory may be this much more than it was: the runtime keeps the tables of its busiest
	// moment, which makes a used agent 2 MB larger than a new one.
	memorySlack = 3 << 20
)

type process struct {
	pid    int
	name   string
	files  int
	memory int64 // resident, and not a file's
}

// A census has the processes of each host.
type census map[string][]process

// census tells the hosts' processes apart by their namespaces.
func (s *soak) census() census {
	namespace := func(pid any) string {
		name, _ := os.Readlink(fmt.Sprintf("/proc/%v/ns/pid", pid)) // it may have ended
		return name
	}
	hosts := map[string]string{}
	for _, h := range append([]*host{s.head}, s.nodes...) {
		first, _ := os.ReadFile(h.folder + "/pid") // it may be rebooting
		if pid, _, found := strings.Cut(string(first), " "); found {
			hosts[namespace(pid)] = h.name
		}
	}
	delete(hosts, "")
	delete(hosts, namespace("self")) // the id of a crashed host's first process may be another's by now
	c := census{}
	for _, p := range must(procfs.AllProcs()) {
		if host := hosts[namespace(p.PID)]; host != "" {
			if status, err := p.NewStatus(); err == nil {
				files, _ := p.FileDescriptorsLen()
				name, _, _ := strings.Cut(status.Name, "-") // an agent's hash follows
				c[host] = append(c[host], process{p.PID, name, files, int64(status.RssAnon)})
			}
		}
	}
	return c
}

func (c census) names(host string) (names []string) {
	for _, p := range c[host] {
		names = append(names, p.name)
	}
	slices.Sort(names)
	return names
}

// bare is what runs on a host that nobody is logged in to.
func bare(string) []string { return []string{"sshd"} }

// awaitProcesses gives each host its time to run just the processes that are wanted.
func (s *soak) awaitProcesses(wanted func(host string) []string) {
	for began := time.Now(); ; time.Sleep(time.Second / 4) {
		var wrong []string
		now := s.census()
		for _, h := range append([]*host{s.head}, s.nodes...) {
			if !slices.Equal(now.names(h.name), wanted(h.name)) {
				wrong = append(wrong, fmt.Sprintf("%s runs %v, and should run %v", h.name, now.names(h.name), wanted(h.name)))
			}
		}
		if wrong == nil || time.Since(began) > comeback {
			for _, each := range wrong {
				s.fault("%s", each)
			}
			return
		}
	}
}

// rest waits until the hosts run what they did when the tree was new, and have been idle.
func (s *soak) rest(fresh census) census {
	rested := time.After(idle)
	s.awaitProcesses(fresh.names)
	<-rested
	return s.census()
}

// judgeGrowth compares the tree's process and the agents. Those that relay are taken
// together with the tree's process, since logins move between them.
func (s *soak) judgeGrowth(before, after census) {
	parents := max(s.relays, s.gateways)
	groups := [][]*host{append([]*host{s.head}, s.nodes[:parents]...)}
	for _, node := range s.nodes[parents:] {
		groups = append(groups, []*host{node})
	}
	for i, group := range groups {
		was, is := before.sum(group), after.sum(group)
		change := fmt.Sprintf("%s: from %d descriptors and %.1f MB to %d and %.1f MB", group[0].name, was.files, float64(was.memory)/1e6, is.files, float64(is.memory)/1e6)
		if is.files > was.files || is.memory > was.memory+memorySlack*int64(len(group)) {
			s.fault("growth on %s", change)
		} else if i == 0 || group[0].spans == nil {
			log.Print(change)
		}
	}
}

func (c census) sum(hosts []*host) (sum process) {
	for _, h := range hosts {
		for _, p := range c[h.name] {
			if p.name == agent || p.name == "huddle" {
				sum.files, sum.memory = sum.files+p.files, sum.memory+p.memory
			}
		}
	}
	return sum
}
