package metrics

import (
	"encoding/binary"
	"fmt"
	"math"
	"sync"

	"github.com/huddle-hpc/huddle/internal/link"
)

// On the wire a value is a varint whose two low bits say how to get it from the one
// before. Most take a byte or two, and all arrive exactly.
const (
	unchanged    = iota // for as many values as the other bits say
	byOnes              // the other bits are a step
	byHundredths        // the same, for clock ticks as seconds
	inFull              // its 8 bytes follow
)

var errValues = fmt.Errorf("%w: the values are malformed", link.ErrProtocol)

func stepped(from float64, how, step int64) float64 {
	if how == byOnes {
		return from + float64(step)
	}
	return (math.RoundToEven(from*100) + float64(step)) / 100
}

func appendFloat(out []byte, value float64) []byte {
	return binary.LittleEndian.AppendUint64(out, math.Float64bits(value))
}

func appendValues(out []byte, uptime float64, before, now []float64) []byte {
	out = appendFloat(out, uptime)
	for i := 0; i < len(now); {
		first := i
		for i < len(now) && now[i] == before[i] {
			i++
		}
		if i > first {
			out = binary.AppendVarint(out, int64(i-first)<<2+unchanged)
		} else {
			out = appendChange(out, before[i], now[i])
			i++
		}
	}
	return out
}

func appendChange(out []byte, from, to float64) []byte {
	if change := to - from; math.Abs(change) < 1<<46 {
		if step := int64(change); stepped(from, byOnes, step) == to {
			return binary.AppendVarint(out, step<<2+byOnes)
		}
		if step := int64(math.Round(change * 100)); stepped(from, byHundredths, step) == to {
			return binary.AppendVarint(out, step<<2+byHundredths)
		}
	}
	return appendFloat(binary.AppendVarint(out, inFull), to)
}

func finite(value float64) bool { return math.Abs(value) <= math.MaxFloat64 }

// cutFloat gives NaN if the data is too short.
func cutFloat(data []byte) (float64, []byte) {
	if len(data) < 8 {
		return math.NaN(), nil
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(data)), data[8:]
}

// spareValues are by their room, in steps, so that nodes of several sizes each find theirs.
var spareValues [MaxSeries/roomStep + 1]sync.Pool

const roomStep = 64

// Recycle gives up the values of a reading that Follow has followed with a newer one.
func (r *Reading) Recycle() { spareValues[cap(r.Values)/roomStep].Put(new(r.Values)) }

func roomFor(count int) []float64 {
	steps := (count + roomStep - 1) / roomStep
	if spare, _ := spareValues[steps].Get().(*[]float64); spare != nil {
		return (*spare)[:0]
	}
	return make([]float64, 0, steps*roomStep)
}

func decodeValues(data []byte, before []float64) (uptime float64, values []float64, err error) {
	uptime, data = cutFloat(data)
	values = append(roomFor(len(before)), before...)
	for i := 0; i < len(values); i++ {
		code, size := binary.Varint(data)
		if size <= 0 {
			return 0, nil, errValues
		}
		data = data[size:]
		switch how, rest := code&3, code>>2; how {
		case unchanged:
			if rest < 1 || rest > int64(len(values)-i) {
				return 0, nil, errValues
			}
			i += int(rest) - 1
		case inFull:
			values[i], data = cutFloat(data)
		default:
			values[i] = stepped(values[i], how, rest)
		}
		if !finite(values[i]) {
			return 0, nil, errValues
		}
	}
	if len(data) > 0 || !finite(uptime) {
		return 0, nil, errValues
	}
	return uptime, values, nil
}
