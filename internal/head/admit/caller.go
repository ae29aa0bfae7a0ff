package admit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/words"
)

// A caller is one link's other end, which may or may not be a node's initrd.
type caller struct {
	*Server
	address netip.Addr
	key     string
	// delivery stays open between calls, so that a version outlasts its removal.
	delivery *delivery
}

func refuse(format string, args ...any) error { return boot.Refusal(fmt.Sprintf(format, args...)) }

// serve answers calls one at a time.
func (c *caller) serve(conn io.ReadWriteCloser) {
	defer func() { c.release(c.delivery) }()
	streams := make(chan *link.Stream, 2)
	l := link.New(conn, conn, boot.Silence, func(stream *link.Stream) {
		select {
		case streams <- stream:
		default:
			go conn.Close()
		}
	})
	for {
		select {
		case <-l.Context().Done():
			return
		case stream := <-streams:
			err := c.answer(stream)
			if refusal, final := errors.AsType[boot.Refusal](err); final {
				err = stream.Send(boot.KindRefusal, []byte(refusal))
			} else if err == nil {
				err = stream.Send(boot.KindDone, nil)
			}
			stream.Close(err)
		}
	}
}

func (c *caller) answer(stream *link.Stream) error {
	var call boot.Call
	if err := json.Unmarshal(stream.Header, &call); err != nil || call.Protocol != boot.Protocol {
		return otherProtocol(call.Protocol, boot.Protocol)
	}
	served := c.Served()
	n := served.Cluster.ByAddress(c.address)
	switch {
	case n == nil || n.Image == "":
		return refuse("no node that boots from this head has the address %s", c.address)
	case call.Join != nil:
		if call.Line.Address.Addr() != n.Address || n.MAC != (config.MAC{}) && !bytes.Equal(call.Line.MAC, n.MAC[:]) {
			return refuse("the address %s belongs to another machine", c.address)
		}
		return c.join(stream, served, n, call)
	case c.Board.Get(n.Name).Key != c.key:
		return refuse("this boot of %s is not the one that was admitted", n.Name)
	case call.Fetch != nil:
		return c.conduct(stream, n, *call.Fetch)
	case call.Finish != nil:
		return c.finish(n, call.Finish.Failure)
	}
	return link.ErrProtocol
}

func otherProtocol(theirs, ours int) error {
	return refuse("huddle-init speaks protocol %d and the head %d: they must be of one release", theirs, ours)
}

func (c *caller) finish(n *config.Node, failure string) error {
	c.Board.Update(n.Name, func(r *board.Record) {
		if r.Key != c.key || r.Finished {
			return
		}
		if r.Finished = true; failure != "" {
			r.Trouble = cmp.Or(words.Line(failure), "it gave up")
		} else if r.Stage != board.Ready {
			r.Stage = board.Starting
		}
	})
	return c.Board.Sync()
}
