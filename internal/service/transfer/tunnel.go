package transfer

import (
	"context"
	"encoding/binary"
	"io"
	"slices"
	"sync"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/swarm"
)

const tunnelChunk = 64 << 10

// A tunnel carries one swarm connection after another among a stream's other messages.
// Each piece of data ends in its connection's number, so that late ones are dropped.
type tunnel struct {
	stream *link.Stream

	mu      sync.Mutex
	current *tunnelConn
}

type dialing struct {
	Number uint32
	Stage  stage
}

type tunnelConn struct {
	*io.PipeReader
	feed   *io.PipeWriter
	stream *link.Stream
	number uint32
	ctx    context.Context
	cancel context.CancelFunc
	out    []byte
}

// next ends the last connection and begins one.
func (t *tunnel) next(number func(last uint32) uint32) *tunnelConn {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := &tunnelConn{stream: t.stream, number: number(0)}
	if t.current != nil {
		t.current.Close()
		c.number = number(t.current.number)
	}
	c.PipeReader, c.feed = io.Pipe()
	c.ctx, c.cancel = context.WithCancel(t.stream.Context())
	context.AfterFunc(c.ctx, func() { c.feed.CloseWithError(context.Cause(c.ctx)) })
	t.current = c
	return c
}

func (t *tunnel) dial(s stage) (io.ReadWriteCloser, error) {
	c := t.next(func(last uint32) uint32 { return last + 1 })
	return c, t.stream.SendJSON(kindDial, dialing{c.number, s})
}

// answer serves the connection that a kindDial message asks for.
func (t *tunnel) answer(m link.Message, holders ...*swarm.Holder) error {
	var d dialing
	if err := m.Decode(&d); err != nil {
		return err
	}
	if int(d.Stage) >= len(holders) {
		return m.Unexpected()
	}
	c := t.next(func(uint32) uint32 { return d.Number })
	go func() {
		defer c.Close()
		_ = holders[d.Stage].Serve(c.ctx, c) // it fails only if the other end has moved on
	}()
	return nil
}

// deliver takes a kindData message, and waits until it has been read.
func (t *tunnel) deliver(m link.Message) {
	t.mu.Lock()
	c := t.current
	t.mu.Unlock()
	if end := len(m.Data) - 4; c != nil && end > 0 && binary.LittleEndian.Uint32(m.Data[end:]) == c.number {
		_, _ = c.feed.Write(m.Data[:end]) // likewise
	}
}

func (c *tunnelConn) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, tunnelChunk) {
		if err := c.ctx.Err(); err != nil {
			return 0, err
		}
		c.out = binary.LittleEndian.AppendUint32(append(c.out[:0], chunk...), c.number)
		if err := c.stream.Send(kindData, c.out); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (c *tunnelConn) Close() error {
	c.cancel()
	return nil
}
