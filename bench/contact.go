package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

func (b *bench) firstContact() {
	const count, most = 64, 6
	b.useLab(tuned)
	defer func() { must(b.lab.Do("rate", "all", "off")) }()
	hosts := filepath.Dir(must(b.lab.Do("dir", "head")))
	sent := func() float64 { return must(strconv.ParseFloat(must(b.lab.Do("sent", "head")), 64)) }
	for _, c := range []struct{ work, rate string }{{"first contact, 64 nodes: copies that the root sends", "off"}, {"  on 100 Mbit/s links", "100mbit"}} {
		must(b.lab.Do("rate", "all", c.rate))
		for _, cache := range must(filepath.Glob(hosts + "/n*/tmp/huddle-lab")) {
			check(os.RemoveAll(cache))
		}
		before := sent()
		took := timeOnce(b.onHead("huddle up -w "+nodes(count)), 0)
		copies := (sent() - before) / float64(must(os.Stat(b.huddle)).Size())
		must(b.lab.Do("run", "huddle", "down"))
		b.row(c.work, fmt.Sprintf("%.1f, in %.3g s", copies, took.wall), fmt.Sprint(most, " at most"), copies <= most)
	}
}
