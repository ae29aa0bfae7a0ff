package demo

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"
)

// Proxy lets programs in the sandbox, but no guest, fetch packages from outside over plain
// HTTP. It returns the value for http_proxy.
func (s *Sandbox) Proxy() (url string, err error) {
	var listener net.Listener
	if err := s.Do(func() (err error) {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
		return err
	}); err != nil {
		return "", err
	}
	// A proxy's requests name their host already. The client hears of any failure.
	forward := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, ErrorLog: log.New(io.Discard, "", 0)}
	server := &http.Server{Handler: forward, ReadHeaderTimeout: time.Minute}
	s.closers = append(s.closers, server)
	go func() { _ = server.Serve(listener) }() // it ends at Close
	return "http://" + listener.Addr().String(), nil
}
