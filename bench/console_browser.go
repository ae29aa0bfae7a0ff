package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/huddle-hpc/huddle/internal/browser"
	"github.com/huddle-hpc/huddle/internal/head/console/jobs"
)

const lastLine = "the last line of the log"

// whenDrawn gives the page's age in the frame after the one in which a condition holds.
const whenDrawn = `new Promise((drawn, fail) => {
	const look = () => requestAnimationFrame(%s ? () => drawn(performance.now()) : look);
	look();
	setTimeout(() => fail(new Error(document.body.innerText)), 60000);
})`

func (b *bench) drawing(s *consoleSite, v *viewer, id string) {
	var piece jobs.Piece
	took := v.call("GET", "/api/my/jobs/"+id+"/output", nil, &piece)
	if piece.Size < 1<<30 || !strings.HasSuffix(piece.Text, lastLine+"\n") {
		log.Panicf("that is not the log's end, but bytes %d to %d of %d", piece.From, piece.To, piece.Size)
	}
	b.below("the end of a job's log of 1 GiB, by the API", took.Seconds()*1000, 50, " ms")

	chromium := must(browser.Start(context.Background()))
	defer func() { check(chromium.Close()) }()
	for _, cookie := range v.client.Jar.Cookies(must(url.Parse(s.origin))) {
		must(chromedp.Call(chromium.Tab, network.SetCookie, network.SetCookieParams{Name: cookie.Name, Value: cookie.Value, URL: s.origin}))
	}
	b.below("  on the job's page, in Chromium with an empty cache",
		timeToDraw(chromium, s.origin+"/jobs/"+id, fmt.Sprintf("document.body.textContent.includes(%q)", lastLine)), 1000, " ms")
	b.below(fmt.Sprintf("the overview of %d nodes, with its four charts", consoleNodes), timeToDraw(chromium, s.origin, fmt.Sprintf(
		`document.querySelector('[aria-label="Heat map of ' + (%d).toLocaleString() + ' nodes"] canvas') && document.querySelectorAll("figure canvas").length === 4`,
		consoleNodes)), 1000, " ms")
}

// timeToDraw is the median of five loads, in milliseconds.
func timeToDraw(chromium *browser.Browser, address, condition string) float64 {
	var times []time.Duration
	for range 5 {
		check(chromium.Open("about:blank"))
		must(chromedp.Call(chromium.Tab, network.ClearBrowserCache, cdp.Empty{}))
		check(chromium.Open(address))
		age := must(chromedp.Run(chromium.Tab, chromedp.Evaluate[float64](fmt.Sprintf(whenDrawn, condition), chromedp.EvalAwaitPromise)))
		times = append(times, time.Duration(age*float64(time.Millisecond)))
	}
	return percentile(times, 50)
}

// writeLog submits a job, and writes its output for it, since the nodes run nothing.
func (s *consoleSite) writeLog(v *viewer) (id string) {
	check(os.WriteFile(s.in(viewerName(0)+"/job.sh"), []byte("#!/bin/sh\ntrue\n"), 0o644))
	var record jobs.Record
	v.call("POST", "/api/my/jobs", jobs.Request{Script: "job.sh"}, &record)
	file := must(os.Create(record.Output))
	defer file.Close()
	check(file.Chown(firstViewerID, firstViewerID))
	lines := bytes.Repeat([]byte(strings.Repeat("residual 0.001; ", 4)[1:]+"\n"), 1<<14)
	for range (1 << 30) / len(lines) {
		must(file.Write(lines))
	}
	must(fmt.Fprintln(file, lastLine))
	check(file.Sync())
	return record.ID
}
