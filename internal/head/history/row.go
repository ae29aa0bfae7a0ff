package history

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

// A row is a checksum, the sheet's epoch, a mark, the count of ticks, and then a cell for
// each column. It is one page, which the end of a process cannot tear.
type row []byte

const (
	rowSize, headSize, cellSize = 4096, 28, 6
	width                       = (rowSize - headSize) / cellSize
	// A cell is the mean and the max, each as the first 20 bits of a float32, and then the
	// share of the row's ticks at which there was a value. That is 0 for a gap.
	droppedBits, wholeShare = 12, 255
)

var (
	order      = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// A mark tells what a ring's row holds. Numbers count up from 1.
type mark struct {
	number uint64
	stamp  int64 // when its step begins, in Unix seconds
}

// A tally sums the values of a step.
type tally struct {
	sum        float64
	max, count float32
}

func (t *tally) add(other tally) {
	if other.count > 0 && (t.count == 0 || other.max > t.max) {
		t.max = other.max
	}
	t.sum += other.sum
	t.count += other.count
}

func (r row) checksum() uint32 { return crc32.Checksum(r[4:], castagnoli) }
func (r row) isWhole() bool    { return r.ticks() > 0 && order.Uint32(r) == r.checksum() }
func (r row) epoch() uint32    { return order.Uint32(r[4:]) }
func (r row) mark() mark       { return mark{order.Uint64(r[8:]), int64(order.Uint64(r[16:]))} }
func (r row) ticks() uint32    { return order.Uint32(r[24:]) }

func (r row) fill(epoch uint32, m mark, ticks uint32, tallies *[width]tally) {
	order.PutUint32(r[4:], epoch)
	order.PutUint64(r[8:], m.number)
	order.PutUint64(r[16:], uint64(m.stamp))
	order.PutUint32(r[24:], ticks)
	perTick := wholeShare / float32(ticks)
	for i := range tallies {
		var cell uint64
		if t := &tallies[i]; t.count > 0 {
			share := uint64(min(max(t.count*perTick+0.5, 1), wholeShare))
			cell = shorten(float32(t.sum)/t.count)<<28 | shorten(t.max)<<8 | share
		}
		order.PutUint32(r[headSize+i*cellSize:], uint32(cell))
		order.PutUint16(r[headSize+i*cellSize+4:], uint16(cell>>32))
	}
	order.PutUint32(r, r.checksum())
}

// tally is empty if the column was another series' when the row was written, or the cell holds no number.
func (r row) tally(c *column) tally {
	at := r[headSize+c.index*cellSize:]
	cell := uint64(order.Uint32(at)) | uint64(order.Uint16(at[4:]))<<32
	mean, most := float64(lengthen(cell>>28)), lengthen(cell>>8)
	if isSound := math.Abs(mean) <= 2*largest && math.Abs(float64(most)) <= 2*largest; !isSound || r.epoch() < c.Epoch {
		return tally{}
	}
	count := float32(cell&wholeShare) * float32(r.ticks()) / wholeShare
	return tally{mean * float64(count), most, count}
}

func shorten(f float32) uint64 {
	return uint64((math.Float32bits(f) + 1<<(droppedBits-1)) >> droppedBits)
}

func lengthen(bits uint64) float32 { return math.Float32frombits(uint32(bits) << droppedBits) }
