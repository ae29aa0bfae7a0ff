package link

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"
)

type frameType byte

const (
	frameBeat    frameType = iota // the sender is alive
	frameOpen                     // payload: the stream's header
	frameMessage                  // kind and payload of one message
	frameCredit                   // payload: how many more bytes may be sent
	frameClose                    // payload: why the stream failed, or nothing
)

// On the wire a frame is its type, kind, stream and payload length, then the payload.
const frameHeaderSize = 1 + 1 + 4 + 4

type frame struct {
	typ    frameType
	stream uint32
	Message
}

func (f frame) appendTo(out []byte) []byte {
	out = append(out, byte(f.typ), byte(f.Kind))
	out = binary.BigEndian.AppendUint32(out, f.stream)
	out = binary.BigEndian.AppendUint32(out, uint32(len(f.Data)))
	return append(out, f.Data...)
}

// Only data from so long is worth using again.
const leastRecycled = 256

var recycled sync.Pool

// Recycle gives up a received message's data, to spare the collector. Nothing may refer to it any more.
func (m Message) Recycle() {
	if cap(m.Data) >= leastRecycled {
		recycled.Put(&m.Data)
	}
}

// room is never much more than is asked for, since credit counts only that.
func room(size int) []byte {
	if size >= leastRecycled {
		if spare, _ := recycled.Get().(*[]byte); spare != nil && cap(*spare) >= size && cap(*spare) <= 2*size {
			return (*spare)[:size]
		}
	}
	return slices.Grow([]byte{}, size)[:size] // with all that the allocator gives, for a longer one later
}

func readFrame(r io.Reader) (frame, error) {
	var header [frameHeaderSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	f := frame{typ: frameType(header[0]), stream: binary.BigEndian.Uint32(header[2:])}
	size := binary.BigEndian.Uint32(header[6:])
	if f.typ > frameClose || size > MaxMessage {
		return frame{}, fmt.Errorf("%w: %q is not a frame", ErrProtocol, header)
	}
	f.Kind, f.Data = Kind(header[1]), room(int(size))
	_, err := io.ReadFull(r, f.Data)
	return f, err
}
