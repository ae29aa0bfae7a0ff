package swarm

import (
	"encoding/binary"
	"slices"
)

// A source answers each batch of a request with one frame: an encoding, the mask of
// the pieces that it could supply, the length of their data, and that data.
const frameHeader = 1 + 8 + 4

const (
	encodingPlain byte = iota
	encodingZstd
	// encodingBeat is sent alone, by a source that is itself waiting.
	encodingBeat
)

func putHeader(frame []byte, encoding byte, mask uint64) {
	frame[0] = encoding
	binary.LittleEndian.PutUint64(frame[1:], mask)
	binary.LittleEndian.PutUint32(frame[9:], uint32(len(frame)-frameHeader))
}

func readHeader(header []byte) (encoding byte, mask uint64, length int) {
	return header[0], binary.LittleEndian.Uint64(header[1:]), int(binary.LittleEndian.Uint32(header[9:]) & (1<<30 - 1))
}

// recentBytes of frames are kept as they came, so that a follower that keeps up costs
// no reading and no compressing.
const recentBytes = 1 << 20

type recentFrame struct {
	batch
	frame []byte
}

type recent struct {
	frames []recentFrame // oldest first
	bytes  int
}

// add takes a frame, and gives back one that is no longer kept, or nil.
func (r *recent) add(b batch, frame []byte) (spare []byte) {
	for len(r.frames) > 0 && r.bytes+cap(frame) > recentBytes {
		spare = r.frames[0].frame
		r.bytes -= cap(spare)
		r.frames[0], r.frames = recentFrame{}, r.frames[1:]
	}
	r.frames = append(r.frames, recentFrame{b, frame})
	r.bytes += cap(frame)
	return spare
}

func (r *recent) find(b batch) []byte {
	for _, kept := range slices.Backward(r.frames) {
		if kept.batch == b {
			return kept.frame
		}
	}
	return nil
}
