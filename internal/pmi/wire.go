package pmi

import (
	"bytes"
	"encoding/binary"
)

// PMIx's numbers for types of data.
const (
	typeBool   = 1
	typeString = 3
	typeUint16 = 13
	typeUint32 = 14
	typeUint64 = 15
	typeBlob   = 27
	typeRank   = 40
)

// A writer packs data as PMIx does. From version 4 on its integers are varints; before
// that they are fixed, and big-endian. An item at the top of a message follows a count.
type writer struct {
	data  []byte
	fixed bool
}

func (w *writer) raw(data []byte) *writer {
	w.data = append(w.data, data...)
	return w
}

func (w *writer) unsigned(n uint64, width int) *writer {
	if w.fixed {
		return w.raw(binary.BigEndian.AppendUint64(nil, n)[8-width:])
	}
	w.data = binary.AppendUvarint(w.data, n)
	return w
}

func (w *writer) signed(n int) *writer {
	if w.fixed {
		return w.unsigned(uint64(n), 4)
	}
	w.data = binary.AppendVarint(w.data, int64(n))
	return w
}

func (w *writer) one() *writer { return w.signed(1) }

func (w *writer) text(s string) *writer { return w.signed(len(s) + 1).raw([]byte(s + "\x00")) }

func (w *writer) blob(data []byte) *writer {
	if w.fixed {
		w.unsigned(typeUint64, 2)
	}
	return w.unsigned(uint64(len(data)), 8).raw(data)
}

func (w *writer) rank(rank int) *writer { return w.unsigned(uint64(rank), 4) }

// key starts a key and value. The value comes next.
func (w *writer) key(name string, kind uint64) *writer { return w.one().text(name).unsigned(kind, 2) }

func (w *writer) number(name string, n int) *writer {
	return w.key(name, typeUint32).unsigned(uint64(n), 4)
}

// A reader undoes a writer. Past a fault it is bad, and returns zeros.
type reader struct {
	data       []byte
	fixed, bad bool
}

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.data)) {
		r.fail()
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

func (r *reader) fail() { r.data, r.bad = nil, true }

func (r *reader) bigEndian(width uint64) (n uint64) {
	for _, b := range r.take(width) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *reader) unsigned(width uint64) uint64 {
	if r.fixed {
		return r.bigEndian(width)
	}
	n, length := binary.Uvarint(r.data)
	if length <= 0 {
		r.fail()
		return 0
	}
	r.data = r.data[length:]
	return n
}

func (r *reader) signed() int {
	n := r.unsigned(4)
	if r.fixed {
		return int(int32(n))
	}
	return int(int32(n>>1) ^ -int32(n&1))
}

func (r *reader) one() *reader {
	if r.signed() != 1 {
		r.fail()
	}
	return r
}

func (r *reader) size() uint64 {
	if r.fixed && r.unsigned(2) == typeUint32 {
		return r.unsigned(4)
	}
	return r.unsigned(8)
}

func (r *reader) blob() []byte { return r.take(r.size()) }

func (r *reader) text() string {
	return string(bytes.TrimSuffix(r.take(uint64(r.signed())), []byte{0}))
}

// cString reads up to a NUL, as in the handshake.
func (r *reader) cString() string {
	text := r.take(uint64(bytes.IndexByte(r.data, 0)))
	r.take(1)
	return string(text)
}

// each reads an array that follows its size, and is left out if that is 0.
func (r *reader) each(element func()) {
	if r.one().size() > 0 {
		for n := r.signed(); n > 0 && !r.bad; n-- {
			element()
		}
	}
}
