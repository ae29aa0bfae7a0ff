package main

import (
	"encoding/json"
	"fmt"
	"log"
	"math"
	"strings"

	"github.com/huddle-hpc/huddle/internal/job/gauge"
)

// links compares huddle bench net with iperf3 on a shaped link, and has it find one.
func (b *bench) links() {
	b.useLab(tuned)
	b.shell("huddle ps -w " + nodes(5) + " >/dev/null") // caches the agent
	for _, rate := range []string{"100mbit", "1gbit"} {
		must(b.lab.Do("rate", "n2", rate))
		ours, theirs := b.benchNet(2).Nodes[1].Values["receive"], b.iperf("n1", "n2")
		off := 100 * math.Abs(ours/theirs-1)
		b.row("bench net against iperf3, a link of "+rate, fmt.Sprintf("%.1f%% (%.4g against %.4g Mbit/s)", off, ours/1e6, theirs/1e6), "5% at most", off <= 5)
	}
	shape := func(others, third string) {
		for _, host := range []string{"n1", "n2", "n4", "n5"} {
			must(b.lab.Do("rate", host, others))
		}
		must(b.lab.Do("rate", "n3", third))
	}
	shape("200mbit", "100mbit")
	defer shape("off", "off")
	var named []string
	for _, n := range b.benchNet(5).Nodes {
		if n.Verdict != gauge.OK {
			named = append(named, n.Name+" "+string(n.Verdict))
		}
	}
	found := strings.Join(named, ", ")
	b.row("bench net, 5 nodes, n3 at half the rate", found, "n3 slow", found == "n3 slow")
}

func (b *bench) benchNet(count int) (run gauge.Run) {
	out := must(b.lab.Do("run", "sh", "-c", "huddle bench net --json -w "+nodes(count)+" || [ $? = 1 ]"))
	check(json.Unmarshal([]byte(out), &run))
	return run
}

// iperf returns the bits a second that arrive.
func (b *bench) iperf(from, to string) float64 {
	server := b.lab.Command("on", to, "timeout", "30", "iperf3", "--server", "--one-off")
	check(server.Start())
	out := must(b.lab.Do("on", from, "sh", "-c",
		`for try in $(seq 50); do out=$(iperf3 --json --time 4 --omit 1 --client "$0"); case $out in *sum_received*) break;; esac; sleep 0.1; done; echo "$out"`, to))
	check(server.Wait())
	var report struct {
		End struct {
			Received struct {
				Rate float64 `json:"bits_per_second"`
			} `json:"sum_received"`
		}
	}
	if err := json.Unmarshal([]byte(out), &report); err != nil || report.End.Received.Rate == 0 {
		log.Panicf("iperf3: %v: %s", err, out)
	}
	return report.End.Received.Rate
}
