package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/lab"
)

// alarm has a lab of its own, whose nodes it ends.
func (b *bench) alarm() {
	const count = 6
	l := must(lab.Up(cmp.Or(os.Getenv("LAB"), "bench")+"-alarm", count))
	defer func() { check(l.Down()) }()
	folder := must(l.Do("dir", "head")) + "/tmp"
	check(lab.BuildProgram("./cmd/...", folder))
	must(l.Do("admit-root", "head", "n1", "n2", "n3", "n4", "n5", "n6"))
	check(os.Mkdir(folder+"/head", 0o755))
	check(os.WriteFile(folder+"/head/cluster.yaml", fmt.Appendf(nil, `nodes: {"n[1-%d]": {}}
notify:
  command: echo "$HUDDLE_RULE $HUDDLE_NODES" >>/tmp/told
`, count), 0o644))
	defer serveOnHead(l, "/tmp/head")()
	await := func(what string, holds func() bool) {
		for began := time.Now(); !holds(); time.Sleep(20 * time.Millisecond) {
			if time.Since(began) > time.Minute {
				log.Panicf("waited in vain for %s", what)
			}
		}
	}
	await("the nodes", func() bool {
		out, _ := huddleHead(l, "/tmp/head", "node", "list", "--json").Output()
		return strings.Count(string(out), `"ready"`) == count
	})
	// crash counts from before the first node's, to one notice for all.
	crash := func(folded string, nodes ...string) float64 {
		began := time.Now()
		for _, node := range nodes {
			must(l.Do("crash", node))
			time.Sleep(time.Second / 2)
		}
		await("a notice for "+folded, func() bool {
			told, _ := os.ReadFile(folder + "/told")
			return strings.Contains(string(told), "node-down "+folded+"\n")
		})
		return time.Since(began).Seconds()
	}
	b.below("from a node's crash to its alarm's command", crash("n1", "n1"), 20, " s")
	b.below("the same for 4 nodes within 2 s, as one alarm", crash("n[2-5]", "n2", "n3", "n4", "n5"), 20, " s")
}
