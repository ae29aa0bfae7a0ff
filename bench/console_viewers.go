package main

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cookiejar"
	"sync"
	"time"
)

const (
	viewingTime = 30 * time.Second
	// pollEvery is the pages' own pace. Charts take every second turn.
	pollEvery = 5 * time.Second

	clusterCharts = "/api/history?points=200&gauges=cpu_used,memory_used,net_received,net_sent,gpu_used,load"
)

// A viewer has its own sign-in and connection.
type viewer struct {
	origin string
	client http.Client
}

func newViewer(origin string) *viewer {
	transport := &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}} // the head has just made its certificate
	return &viewer{origin, http.Client{Jar: must(cookiejar.New(nil)), Transport: transport}}
}

// call returns the time until the whole answer was read and unpacked.
func (v *viewer) call(method, path string, in, out any) time.Duration {
	var body io.Reader
	if in != nil {
		body = bytes.NewReader(must(json.Marshal(in)))
	}
	began := time.Now()
	answer, err := v.client.Do(must(http.NewRequest(method, v.origin+path, body)))
	check(err)
	defer answer.Body.Close()
	text := must(io.ReadAll(answer.Body))
	took := time.Since(began)
	if answer.StatusCode != http.StatusOK {
		log.Panicf("%s: %s: %s", path, answer.Status, text)
	} else if out != nil {
		check(json.Unmarshal(text, out))
	}
	return took
}

// pageOf returns what a viewer's page asks for. Of ten, eight have the overview, one a node, and one its jobs.
func pageOf(i int) (live []string, charts string) {
	switch node := fmt.Sprint("n", i+1); i % 10 {
	case 8:
		return []string{"/api/nodes/" + node, "/api/nodes/" + node + "/processes"}, "/api/history?points=200&node=" + node
	case 9:
		return []string{"/api/jobs/mine"}, ""
	}
	gauge, since := []string{"cpu_used", "memory_used", "temperature"}[i%3], []string{"1h", "1h", "24h", "1y"}[i%4]
	return []string{"/api/overview", "/api/nodes?gauges=" + gauge}, clusterCharts + "&since=" + since
}

// view has each viewer keep its page open. It returns the time of each read, and how many commands Slurm was given.
func (s *consoleSite) view(viewers []*viewer) (times []time.Duration, commands int) {
	var mu sync.Mutex
	var reading sync.WaitGroup
	began, before := time.Now(), s.slurmCommands()
	for i, v := range viewers {
		poll := func(path string, every time.Duration) {
			for at := pollEvery * time.Duration(i) / time.Duration(len(viewers)); at < viewingTime; at += every {
				time.Sleep(time.Until(began.Add(at)))
				took := v.call("GET", path, nil, nil)
				mu.Lock()
				times = append(times, took)
				mu.Unlock()
			}
		}
		live, charts := pageOf(i)
		for _, path := range live {
			reading.Go(func() { poll(path, pollEvery) })
		}
		if charts != "" {
			reading.Go(func() { poll(charts, 2*pollEvery) })
		}
	}
	reading.Wait()
	time.Sleep(time.Until(began.Add(viewingTime)))
	return times, s.slurmCommands() - before
}

func (b *bench) viewing(s *consoleSite, viewers []*viewer) {
	const round = 3 // commands, by which a count may differ as it begins and ends
	_, forOne := s.view(viewers[:1])
	fmt.Printf("%-6s  %-54s %d\n", "", fmt.Sprintf("Slurm's commands in %v, for one viewer", viewingTime), forOne)
	times, forAll := s.view(viewers)
	b.below(fmt.Sprintf("%d nodes, %d viewers: 99th percentile of %d reads", consoleNodes, len(viewers), len(times)), percentile(times, 99), 50, " ms")
	fmt.Printf("%-6s  %-54s %.3g ms; %.3g ms\n", "", "  the median; the slowest", percentile(times, 50), percentile(times, 100))
	b.row("  Slurm's commands", fmt.Sprint(forAll), "as for one viewer", forAll <= forOne+round)
}
