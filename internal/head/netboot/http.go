package netboot

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/listen"
	"github.com/huddle-hpc/huddle/internal/head/ramdisk"
)

const connectionsEach = 8

// ServeWeb answers nodes by HTTP until ctx ends. A node is told by its address.
func (s *Server) ServeWeb(ctx context.Context, listener net.Listener) error {
	routes := http.NewServeMux()
	route := func(pattern string, handle func(http.ResponseWriter, *http.Request, *config.Node) error) {
		routes.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			if n := s.booted(listen.Peer(r.RemoteAddr)); n == nil {
				http.Error(w, "this is no node's address", http.StatusForbidden)
			} else if handle(w, r, n) != nil {
				http.NotFound(w, r)
			}
		})
	}
	route("/boot", s.sendScript)
	route("/ipxe/{name}", s.sendLoader)
	route("/image/{image}/{version}/kernel", s.sendKernel)
	route("/image/{image}/{version}/initrd", s.sendInitrd)
	server := &http.Server{Handler: routes, ErrorLog: log.New(io.Discard, "", 0), MaxHeaderBytes: 4 << 10,
		ReadTimeout: time.Minute, IdleTimeout: 30 * time.Second,
		WriteTimeout: 30 * time.Minute} // a thousand kernels may share one link
	defer context.AfterFunc(ctx, func() { server.Close() })()
	return server.Serve(listen.Limited(listener, s.Served().Head.Address, connectionsEach))
}

func (s *Server) sendLoader(w http.ResponseWriter, r *http.Request, n *config.Node) error {
	file, err := s.openLoader(r.PathValue("name"))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/efi")
	if send(w, r, file, nil) {
		s.advance(n, board.Loader, "")
	}
	return nil
}

// version is the one that the script named, so a rebuild meanwhile mixes nothing.
func (s *Server) version(r *http.Request, n *config.Node) (*image.Version, error) {
	number, err := strconv.Atoi(r.PathValue("version"))
	if err != nil || r.PathValue("image") != n.Image {
		return nil, os.ErrNotExist
	}
	return s.Images.Get(n.Image, number)
}

func (s *Server) sendKernel(w http.ResponseWriter, r *http.Request, n *config.Node) error {
	v, err := s.version(r, n)
	if err != nil {
		return err
	}
	file, err := os.Open(v.Kernel())
	if err == nil {
		send(w, r, file, nil)
	}
	return err
}

func (s *Server) sendInitrd(w http.ResponseWriter, r *http.Request, n *config.Node) error {
	v, err := s.version(r, n)
	if err != nil {
		return err
	}
	program, err := ramdisk.Program(v.Arch)
	if err != nil {
		return err
	}
	file, err := os.Open(v.Drivers())
	if err == nil && send(w, r, file, program) {
		s.advance(n, board.Kernel, "")
	}
	return err
}

// send answers with a file, which it closes, and then some more. It tells whether all went.
func send(w http.ResponseWriter, r *http.Request, file *os.File, more []byte) bool {
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		w.WriteHeader(http.StatusInternalServerError)
		return false
	}
	w.Header().Set("Content-Length", strconv.FormatInt(info.Size()+int64(len(more)), 10))
	if r.Method == http.MethodHead {
		return false
	}
	if _, err = io.CopyN(w, file, info.Size()); err == nil {
		_, err = w.Write(more)
	}
	return err == nil
}
