package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/metrics"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// exporter watches this machine through an agent while it scrapes node_exporter.
func (b *bench) exporter() {
	// The time is long enough to hold one of the collections that Go makes every 2 minutes.
	const warmUp, seconds = 10, 125
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	peer, scrape := startExporter()
	defer func() { _, _ = peer.Process.Kill(), peer.Wait() }()

	c := must(cluster.Open(cluster.Options{Local: 1, Agent: b.huddle}))
	defer c.Close()
	readings := make(chan struct{}, warmUp+seconds)
	go func() {
		defer close(readings)
		_, _ = c.Do(ctx, cluster.Work{ // a failure shows as too few readings
			Service: metrics.WatchName,
			On: func(ctx context.Context, _ int, contact tree.Contact, _ *cluster.Result) service.Outcome {
				ended := make(chan error, 1)
				metrics.Follow(ctx, contact.Stream, time.Second, func(*metrics.Reading) { readings <- struct{}{} }, func(err error) { ended <- err })
				return service.Outcome{Started: true, Err: <-ended}
			},
		})
	}()
	sample := func(count int) {
		for range count {
			if _, alive := <-readings; !alive {
				log.Panic("the agent stopped sending")
			}
			time.Sleep(time.Second / 4) // so that neither warms or crowds the other's core
			scrape()
		}
	}

	sample(warmUp)
	agent := childAgent()
	ours, theirs := -ranFor(agent), -ranFor(peer.Process.Pid)
	var ourMB, theirMB float64
	for range seconds {
		sample(1)
		ourMB, theirMB = max(ourMB, residentMB(agent)), max(theirMB, residentMB(peer.Process.Pid))
	}
	ours, theirs = ours+ranFor(agent), theirs+ranFor(peer.Process.Pid)
	b.below("a node sampled each second: its agent, resident", ourMB, 14, " MB")
	b.below("  against node_exporter", ourMB, theirMB, " MB")
	b.faster("  CPU for a sample, against node_exporter", ours/seconds, theirs/seconds, 5)
}

// startExporter gives node_exporter only the collectors that the agent has too.
func startExporter() (cmd *exec.Cmd, scrape func()) {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	address := free.Addr().String()
	free.Close()
	cmd = exec.Command("prometheus-node-exporter", "--web.listen-address="+address, "--web.disable-exporter-metrics", "--collector.disable-defaults")
	for name := range strings.FieldsSeq("cpu stat loadavg meminfo pressure time timex diskstats filesystem netdev netclass edac hwmon infiniband") {
		cmd.Args = append(cmd.Args, "--collector."+name)
	}
	check(cmd.Start())
	client := &http.Client{Transport: &http.Transport{DisableCompression: true}} // which spares it work
	return cmd, func() {
		response, err := client.Get("http://" + address + "/metrics")
		for tries := 0; err != nil && tries < 100; tries++ {
			time.Sleep(time.Second / 10)
			response, err = client.Get("http://" + address + "/metrics")
		}
		check(err)
		defer response.Body.Close()
		if !strings.Contains(string(must(io.ReadAll(response.Body))), "node_cpu_seconds_total{") {
			log.Panic("node_exporter gave no metrics")
		}
	}
}

// childAgent finds the agent that this program started.
func childAgent() int {
	for _, p := range must(procfs.AllProcs()) {
		stat, _ := p.Stat() // it may be gone
		if args, _ := p.CmdLine(); stat.PPID == os.Getpid() && len(args) == 2 && args[1] == "agent" {
			return p.PID
		}
	}
	panic("no agent runs")
}

// ranFor is a process's CPU time in seconds, and is finer than clock ticks.
func ranFor(pid int) (seconds float64) {
	for _, thread := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))) {
		var nanoseconds float64
		must(fmt.Sscan(string(must(os.ReadFile(thread))), &nanoseconds))
		seconds += nanoseconds / 1e9
	}
	return seconds
}

func residentMB(pid int) float64 {
	return float64(must(must(procfs.NewProc(pid)).NewStatus()).VmRSS) / 1e6
}
