package swarm

import (
	"math"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
)

// Pools, so that an idle program holds none of their tables. The options are valid.
var (
	encoders = sync.Pool{New: func() any {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(MaxPiece), zstd.WithLowerEncoderMem(true))
		return encoder
	}}
	decoders = sync.Pool{New: func() any {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(2*MaxPiece))
		return decoder
	}}
)

const (
	// firstBudget covers the time until the buffers on the way are full, and a slow link shows.
	firstBudget = 30 * time.Millisecond
	// writeCost is what a byte costs the sender even on the fastest link.
	writeCost = time.Nanosecond
	// minSqueezed is the least that is worth a try.
	minSqueezed = 4 << 10
	maxSkip     = 64
)

// A squeezer compresses where that pays: in time that the sender would otherwise
// spend waiting for the link, and only data that shrinks.
type squeezer struct {
	budget        time.Duration
	skip, backoff int // blocks
	packed        []byte
}

func newSqueezer(packed bool) squeezer {
	if packed {
		return squeezer{skip: math.MaxInt}
	}
	return squeezer{budget: firstBudget}
}

func (s *squeezer) sent(bytes int, took time.Duration) {
	s.budget = min(s.budget+max(took-time.Duration(bytes)*writeCost, 0), time.Second)
}

// squeeze returns nil if the data is to be sent as it is.
func (s *squeezer) squeeze(data []byte) []byte {
	if s.skip--; s.skip >= 0 || s.budget <= 0 || len(data) < minSqueezed {
		return nil
	}
	encoder := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	began := time.Now()
	s.packed = encoder.EncodeAll(data, s.packed[:0])
	s.budget -= time.Since(began)
	if len(s.packed) > len(data)-len(data)/16 {
		s.skip, s.backoff = s.backoff, min(2*s.backoff+1, maxSkip)
		return nil
	}
	s.backoff = 0
	return s.packed
}

func unsqueeze(packed, into []byte) ([]byte, error) {
	decoder := decoders.Get().(*zstd.Decoder)
	defer decoders.Put(decoder)
	return decoder.DecodeAll(packed, into[:0])
}
