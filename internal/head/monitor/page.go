package monitor

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// scrapesAtOnce bounds the time and memory that readers of the page can take. Others wait.
const scrapesAtOnce = 2

// A page is the server of /metrics.
type page struct {
	monitor  *Monitor
	at       netip.AddrPort
	server   *http.Server
	listener net.Listener
}

// follow listens where the configuration says.
func (p *page) follow(c *config.Cluster) error {
	at := c.Monitor.Listen
	if c.Head.Off[config.Monitor] {
		at = netip.AddrPort{}
	}
	if at != p.at {
		p.close()
	}
	if p.server != nil || !at.IsValid() {
		return nil
	}
	listener, err := net.Listen("tcp", at.String())
	if errno := syscall.Errno(0); errors.As(err, &errno) {
		err = errno
	}
	if err != nil {
		return fmt.Errorf("%s: %w; it is tried again, and monitor.listen in cluster.yaml moves it", at, err)
	}
	if at.Port() == 0 {
		p.monitor.Log(fmt.Sprintf("Prometheus finds the nodes at http://%s/metrics", listener.Addr()))
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", p.monitor.scrapes())
	server := &http.Server{Handler: routes, ErrorLog: log.New(io.Discard, "", 0), MaxHeaderBytes: 16 << 10,
		ReadTimeout: 10 * time.Second, WriteTimeout: 2 * time.Minute, IdleTimeout: 5 * time.Minute}
	go func() { _ = server.Serve(listener) }() // it ends when it is closed
	p.at, p.server, p.listener = at, server, listener
	return nil
}

func (p *page) close() {
	if p.server != nil {
		p.server.Close()
		p.listener.Close() // the server may not have taken it up yet
	}
	*p = page{monitor: p.monitor}
}

func (m *Monitor) scrapes() http.HandlerFunc {
	turns := make(chan struct{}, scrapesAtOnce)
	return func(w http.ResponseWriter, request *http.Request) {
		names := request.URL.Query().Get("names")
		if names != "" && names != "lower" {
			http.Error(w, "names can only be lower", http.StatusBadRequest)
			return
		}
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
		case <-request.Context().Done():
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		w.Header().Set("Vary", "Accept-Encoding")
		out := io.Writer(w)
		if TakesGzip(request.Header.Get("Accept-Encoding")) {
			w.Header().Set("Content-Encoding", "gzip")
			packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
			defer packed.Close()
			out = packed
		}
		_ = m.expose(out, names != "") // the reader is gone
	}
}

// TakesGzip reads the value of Accept-Encoding.
func TakesGzip(accepted string) bool {
	for each := range strings.SplitSeq(strings.ToLower(accepted), ",") {
		if name, weight, weighed := strings.Cut(each, ";"); strings.TrimSpace(name) == "gzip" {
			return !weighed || strings.Trim(weight, " q=0.") != ""
		}
	}
	return false
}
