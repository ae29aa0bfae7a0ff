// Soak runs commands and copies on a standing tree of lab nodes, while those are cut
// off, crashed and robbed of their agents. It judges by what it finds on the nodes, prints
// each fault, and exits with 1 if there was one. It needs root.
//
// The seed fixes what is done and in which order, but not how it falls together in time.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/lab"
)

type settings struct {
	seed              uint64
	length, lostAfter time.Duration
	count, clients    int
	relays, gateways  int
}

func main() {
	log.SetFlags(log.Ltime)
	var s settings
	flag.Uint64Var(&s.seed, "seed", rand.Uint64N(1e6), "what all choices follow from")
	flag.DurationVar(&s.length, "time", 10*time.Minute, "how long work and harm go on")
	flag.DurationVar(&s.lostAfter, "lost-after", 15*time.Second, "the tree's --lost-after")
	flag.IntVar(&s.count, "nodes", 32, "how many nodes")
	flag.IntVar(&s.clients, "clients", 4, "how many commands and copies run at once")
	flag.IntVar(&s.relays, "relays", 0, "make the first `N` nodes relays")
	flag.IntVar(&s.gateways, "gateways", 0, "reach the upper half of the nodes only through the first `N`")
	flag.Parse()
	if flag.NArg() > 0 || s.count < 4 || s.clients < 1 || 2*max(s.relays, s.gateways) > s.count {
		log.Fatal("soak takes only flags, and needs a client and 4 nodes, of which at most half relay")
	}
	if faults := run(s); faults > 0 {
		log.Fatalf("faults: %d, with seed %d", faults, s.seed)
	}
	log.Print("no fault")
}

// A soak is one run, and its verdict so far.
type soak struct {
	settings
	lab   *lab.Lab
	head  *host
	nodes []*host
	text  []byte // what commands print, and are fed

	mu     sync.Mutex // also guards the hosts' troubles
	faults int
	counts map[string]int
	claims []claim
}

// A host is a machine of the lab, seen from outside.
type host struct {
	name, folder string
	troubles
}

// path turns a name in the user's home into one for this process.
func (h *host) path(name ...string) string {
	return filepath.Join(h.folder, "home/lab", filepath.Join(name...))
}

func run(given settings) (faults int) {
	log.Printf("seed %d: %d nodes for %v", given.seed, given.count, given.length)
	s := &soak{settings: given, counts: map[string]int{}}
	s.lab = must(lab.Up(cmp.Or(os.Getenv("LAB"), "soak"), s.count))
	defer func() { check(s.lab.Down()) }()
	clients := s.prepare()
	s.stand()
	fresh := s.census()

	// Memory is compared with that of processes which have been through some work already.
	harm := s.random("harm")
	s.storm(s.length/5, clients, harm)
	warm := s.rest(fresh)
	s.storm(s.length*4/5, clients, harm)
	s.judgeGrowth(warm, s.rest(fresh))
	s.judgeClaims()

	s.must("down")
	s.awaitProcesses(bare)
	for _, what := range slices.Sorted(maps.Keys(s.counts)) {
		log.Printf("%8d %s", s.counts[what], what)
	}
	return s.faults
}

func (s *soak) prepare() (clients []*client) {
	hosts := filepath.Dir(must(s.lab.Do("dir", "head")))
	s.head = &host{name: "head", folder: hosts + "/head"}
	check(lab.Build(s.head.path("bin/huddle")))
	s.text = lines(s.random("text"), 1<<20)
	check(os.WriteFile(hosts+"/shared/text", s.text, 0o644))
	makeFolder(s.head.path("got"))
	for i := range s.count {
		name := fmt.Sprint("n", i+1)
		node := &host{name: name, folder: hosts + "/" + name}
		makeFolder(node.path("starts"))
		makeFolder(node.path("in"))
		scribble(s.random(name), node.path("out"), i%8 == 0)
		s.nodes = append(s.nodes, node)
	}
	for i := range s.clients {
		name := fmt.Sprint("c", i+1)
		clients = append(clients, &client{soak: s, name: name, Rand: s.random(name)})
	}
	return clients
}

func (s *soak) stand() {
	args := []string{"up", "-w", fmt.Sprintf("n[1-%d]", s.count), "--lost-after", s.lostAfter.String()}
	if s.relays > 0 {
		args = append(args, "--relay", fmt.Sprintf("n[1-%d]", s.relays))
	}
	if s.gateways > 0 {
		args = append(args, "--route", fmt.Sprintf("n[%d-%d] via=n[1-%d]", s.count/2+1, s.count, s.gateways))
	}
	s.must(args...)
}

// storm has all clients work while harm is done, and returns when every node is back.
func (s *soak) storm(length time.Duration, clients []*client, harm *rand.Rand) {
	end := time.Now().Add(length)
	var busy sync.WaitGroup
	for _, c := range clients {
		busy.Go(func() {
			for time.Now().Before(end) {
				c.work()
			}
		})
	}
	busy.Go(func() { s.doHarm(harm, end) })
	for time.Now().Before(end) {
		time.Sleep(time.Second)
		s.judgeStatus()
	}
	for busy.Wait(); s.judgeStatus() > 0; {
		time.Sleep(time.Second / 4)
	}
}

// random gives each purpose its own series, so that one's pace does not change another's choices.
func (s *soak) random(purpose string) *rand.Rand {
	var seed [32]byte
	copy(seed[:], fmt.Sprint(s.seed, " ", purpose))
	return rand.New(rand.NewChaCha8(seed))
}

func (s *soak) must(args ...string) { must(s.lab.Do(append([]string{"run", "huddle"}, args...)...)) }

func (s *soak) fault(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults++
	log.Printf("FAULT "+format, args...)
}

func (s *soak) note(what ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[strings.Join(what, " ")]++
}

// check panics, so that the lab is still taken down.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
