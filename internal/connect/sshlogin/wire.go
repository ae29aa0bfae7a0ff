package sshlogin

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"

	"github.com/huddle-hpc/huddle/internal/connect"
)

// A wire is the byte stream under one ssh connection. It notes what the ssh
// library does not tell: whether the server has spoken, and why the stream ended.
type wire struct {
	net.Conn
	in    *bufio.Reader // the library reads the greeting byte by byte
	files int
	brake brake

	ctx    context.Context
	cancel context.CancelCauseFunc

	heard, greeted atomic.Bool
	lastBytes      [4]byte
}

func newWire(conn net.Conn, files int) *wire {
	w := &wire{Conn: conn, in: bufio.NewReaderSize(conn, 256), files: files, brake: brake{holders: map[*brakingReader]bool{}}}
	w.ctx, w.cancel = context.WithCancelCause(context.Background())
	return w
}

func (w *wire) Read(p []byte) (int, error) {
	w.brake.wait(w.ctx)
	n, err := w.in.Read(p)
	if n > 0 {
		w.heard.Store(true)
	}
	for i := 0; i < n && !w.greeted.Load(); i++ {
		w.lastBytes = [4]byte{w.lastBytes[1], w.lastBytes[2], w.lastBytes[3], p[i]}
		w.greeted.Store(string(w.lastBytes[:]) == "SSH-")
	}
	w.note(err)
	return n, err
}

func (w *wire) Write(p []byte) (int, error) {
	n, err := w.Conn.Write(p)
	w.note(err)
	return n, err
}

// note passes over the library's own Close, whose cause the library reports.
func (w *wire) note(err error) {
	if err == nil {
		return
	}
	if cause := plain(err); !errors.Is(cause, errClosed) {
		w.cancel(cause)
	}
}

// fail ends the wire at once. The first cause given stands.
func (w *wire) fail(cause error) {
	w.cancel(cause)
	w.Close()
}

// bridge makes a wire of streams that might block for good. When from ends, why
// gives the cause. Once the wire has ended, release is called.
func bridge(from io.Reader, to io.Writer, files int, why func() error, release func()) *wire {
	near, far := net.Pipe()
	w := newWire(near, files)
	context.AfterFunc(w.ctx, release)
	go func() { _ = connect.Pump(to, far) }() // if to fails, from ends and tells why
	go func() {
		if connect.Pump(far, from) != nil {
			w.fail(why())
		}
	}()
	return w
}
