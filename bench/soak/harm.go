package main

import (
	"log"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"
)

// comeback is how long a node may take to be up again, or to be rid of what was left on it.
// It allows for TCP, which tries a connection that was cut ever more rarely.
const comeback = 2 * time.Minute

// troubles are the times in which work on a node may fail: from harm to the node, or to
// one that may relay for it, until it is seen up again.
type troubles struct {
	spans    []span
	unmended int
	mended   time.Time
}

// A span that has no end is still going on.
type span struct{ from, to time.Time }

func (t *troubles) current() *span {
	if last := len(t.spans) - 1; last >= 0 && t.spans[last].to.IsZero() {
		return &t.spans[last]
	}
	return nil
}

func (s *soak) troubledSince(node *host, moment time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(node.spans, func(t span) bool { return t.to.IsZero() || t.to.After(moment) })
}

// doHarm hurts about one node in five at a time, and returns when all is mended. It spares
// every fourth node, whose agent then lives long enough to show growth.
func (s *soak) doHarm(random *rand.Rand, end time.Time) {
	var harming sync.WaitGroup
	defer harming.Wait()
	mended := make([]time.Time, s.count)
	turns := make([]sync.Mutex, s.count)
	for now := time.Now(); now.Before(end); now = now.Add(between(random, 0, 8*s.lostAfter/time.Duration(s.count))) {
		time.Sleep(time.Until(now))
		i, kind, length := random.IntN(s.count), random.IntN(5), between(random, 0, 2*s.lostAfter)
		if i%4 == 3 || now.Before(mended[i]) {
			continue
		}
		mended[i] = now.Add(length)
		harming.Go(func() {
			turns[i].Lock()
			defer turns[i].Unlock()
			s.harm(i, kind, min(length, time.Until(end)))
		})
	}
}

func (s *soak) harm(i, kind int, length time.Duration) {
	node := s.nodes[i]
	defer s.trouble(s.dependents(i))()
	outage := func(begin, mend string) {
		log.Printf("%s: %s for %.1f s", node.name, begin, length.Seconds())
		s.note("harm:", begin)
		must(s.lab.Do(begin, node.name))
		time.Sleep(length)
		must(s.lab.Do(mend, node.name))
	}
	signal := func(signal syscall.Signal) {
		log.Printf("%s: agent %v", node.name, signal)
		s.note("harm: agent", signal.String())
		for _, p := range s.census()[node.name] {
			if p.name == agent {
				_ = syscall.Kill(p.pid, signal) // it may have just ended
			}
		}
	}
	switch kind {
	case 0, 1:
		outage("cut", "heal")
	case 2:
		outage("crash", "reboot")
	case 3:
		signal(syscall.SIGKILL)
	default:
		signal(syscall.SIGTERM)
	}
}

// dependents lists a node, and those that it may be relaying for.
func (s *soak) dependents(i int) []*host {
	switch {
	case i < s.relays:
		return s.nodes
	case i < s.gateways:
		return append([]*host{s.nodes[i]}, s.nodes[s.count/2:]...)
	}
	return s.nodes[i : i+1]
}

func (s *soak) trouble(nodes []*host) (mended func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, node := range nodes {
		if node.unmended++; node.current() == nil {
			node.spans = append(node.spans, span{from: time.Now()})
		}
	}
	return func() {
		time.Sleep(time.Second) // an agent that was told to end still answers for a moment
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, node := range nodes {
			node.unmended, node.mended = node.unmended-1, time.Now()
		}
	}
}

// judgeStatus ends the troubles of the nodes that are up again, and counts the others.
func (s *soak) judgeStatus() (troubled int) {
	status := s.call(nil, stop{}, "status", "--json")
	for _, node := range s.nodes {
		record := status.records[node.name]
		// A busy machine can make a node miss the three seconds that it has to answer.
		if record.State != "up" && record.State != "silent" && !s.troubledSince(node, status.began) {
			s.fault("%s: status says %q, but nothing was done to it: %s%s", node.name, record.State, record.Error, status.stderr)
		}
		s.mu.Lock()
		trouble, mended := node.current(), node.unmended == 0 && node.mended.Before(status.began)
		late := trouble != nil && mended && record.State != "up" && time.Since(node.mended) > comeback
		if trouble != nil && mended && record.State == "up" || late {
			trouble.to = time.Now()
		} else if trouble != nil {
			troubled++
		}
		s.mu.Unlock()
		if late {
			s.fault("%s: still %q, %v after it was mended: %s", node.name, record.State, comeback, record.Error)
		}
	}
	return troubled
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}
