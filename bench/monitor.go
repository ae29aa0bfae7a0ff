package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/head/history"
	"github.com/huddle-hpc/huddle/internal/head/monitor"
	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
	simulated "github.com/huddle-hpc/huddle/internal/head/rack"
	"github.com/huddle-hpc/huddle/internal/lab"
)

const (
	monitoredNodes = 5000
	day            = 24 * time.Hour
)

// monitorHead runs the real serve, logged in by ssh to nodes that this program plays.
func (b *bench) monitorHead() {
	programs := filepath.Dir(b.huddle)
	check(lab.BuildProgram("./cmd/...", programs))
	folder := must(os.MkdirTemp("/var/tmp", "huddle-bench-")) // the history is too large for a tmpfs
	defer os.RemoveAll(folder)
	r := must(simulated.New(filepath.Join(programs, "huddle-head"), folder))
	defer r.Close()
	check(r.Describe(monitoredNodes, monitoredNodes, ""))
	check(r.AddImage("monitor"))
	var nodes []string
	for i := range monitoredNodes {
		nodes = append(nodes, fmt.Sprint("n", i+1))
	}
	fillHistory(r.Paths.InState("metrics"), nodes)
	playNodes(r, programs)
	serve := must(r.Start("serve"))
	check(serve.Await("serving rack"))
	for began := time.Now(); countSampled(r, nodes) < len(nodes); time.Sleep(10 * time.Second) {
		if time.Since(began) > 10*time.Minute {
			log.Panicf("the nodes are not all sampled:\n%.2000s", serve.Output())
		}
	}

	head := must(procfs.NewProc(serve.Pid))
	before, began := must(head.Stat()).CPUTime(), time.Now()
	time.Sleep(time.Minute)
	cores := (must(head.Stat()).CPUTime() - before) / time.Since(began).Seconds()
	if sampled := countSampled(r, nodes); sampled < len(nodes) {
		log.Panicf("only %d nodes are still sampled", sampled)
	}
	b.below(fmt.Sprintf("%d nodes of %d series, every 5 s: the head's CPU", len(nodes), len(playedReading(1).Series)), cores, 0.25, " cores")
	b.below("  the slowest chart of a node, an hour to a year", slowestChart(r, nodes[len(nodes)/2]), 100, " ms")
	b.below("  the slowest chart of the cluster", slowestChart(r, history.Cluster), 100, " ms")
	before, began = must(head.Stat()).CPUTime(), time.Now()
	size := scrape(r)
	fmt.Printf("%-6s  %-54s %d MB in %.1f s, %.1f s of CPU\n", "", "  /metrics, with gzip", size/1e6, time.Since(began).Seconds(), must(head.Stat()).CPUTime()-before)
	b.below("  the head's peak memory", float64(must(head.NewStatus()).VmHWM)/1e6, 500, " MB")
}

// fillHistory records every row of every tier, for a year up to now.
func fillHistory(folder string, nodes []string) {
	all := map[string]gauges.Set{}
	for i, node := range nodes {
		var own []monitor.Gauge
		for _, kind := range monitor.Names {
			for _, item := range playedItems(i + 1)[kind.Item] {
				own = append(own, monitor.Gauge{Name: kind.Name, Item: item, Value: 100 * rand.Float64()})
			}
		}
		all[node] = gauges.SetOf(own...)
	}
	store := must(history.Open(folder))
	at := time.Now().Add(-history.Longest)
	for _, part := range [][2]time.Duration{{6 * time.Hour, 31 * day}, {time.Hour, 7 * day}, {10 * time.Minute, day}, {time.Minute, 2 * time.Hour}, {history.Finest, 0}} {
		for step, until := part[0], part[1]; time.Since(at) > until+step; at = at.Add(step) {
			check(store.Record(at, all))
		}
	}
	check(store.Close())
	unix.Sync() // or else the head would wait for the disk
}

func countSampled(r *simulated.Rack, nodes []string) (count int) {
	check(monitor.AskLatest(context.Background(), r.Paths, nodes, func(s monitor.Standing) error {
		if s.Snapshot != nil && s.Gauges.Append(nil, "cpu_used") != nil {
			count++
		}
		return nil
	}))
	return count
}

// slowestChart asks serve as a command does, three times for each range, and takes the middle time.
func slowestChart(r *simulated.Rack, node string) (milliseconds float64) {
	for _, span := range []time.Duration{time.Hour, day, 7 * day, 30 * day, 365 * day} {
		var times []float64
		for _, gauge := range []string{"cpu_used", "disk_used", "net_sent"} {
			began := time.Now()
			query := history.Query{Node: node, Names: []string{gauge}, From: began.Add(-span), To: began, Points: 1000}
			check(monitor.AskHistory(context.Background(), r.Paths, []history.Query{query}, func(all []history.Series) error {
				if len(all) == 0 || slices.Contains(all[0].Points[:len(all[0].Points)/2], nil) {
					return fmt.Errorf("the history of %s is not filled for %v", gauge, span)
				}
				return nil
			}))
			times = append(times, time.Since(began).Seconds()*1000)
		}
		slices.Sort(times)
		milliseconds = max(milliseconds, times[1])
	}
	return milliseconds
}

func scrape(r *simulated.Rack) (unpacked int64) {
	client := http.Client{Transport: &http.Transport{DialContext: func(_ context.Context, network, address string) (conn net.Conn, err error) {
		err = r.Head.Do(func() error { conn, err = net.Dial(network, address); return err })
		return conn, err
	}}}
	answer, err := client.Get("http://127.0.0.1:9873/metrics")
	check(err)
	defer answer.Body.Close()
	return must(io.Copy(io.Discard, answer.Body))
}
