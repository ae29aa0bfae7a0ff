package wire

import (
	"errors"
	"sync/atomic"
	"syscall"
	"unsafe"
)

const (
	line      = 64 // of the cache
	slots     = 256
	slotSize  = 2 * line
	inline    = slotSize - 8
	areaSize  = 256 << 10
	maxRecord = 16 << 10 // small enough that the reader copies one while the writer fills the next
)

// A lane carries records one way. Each has a slot, and its bytes are in the slot if they
// fit, so that a short message costs a single cache miss. Otherwise they are next in area.
type lane struct {
	slots [slots]struct {
		stamp atomic.Uint64 // the record's number, from 1, and its length
		bytes [inline]byte
	}
	freed   atomic.Uint64 // the reader's position
	_       [2*line - 8]byte
	dozing  atomic.Uint32 // how the reader wants to be woken for a record
	stalled atomic.Uint32 // and the writer for room
	_       [2*line - 8]byte
	permit
	_    [4096 - 4*line - unsafe.Sizeof(permit{})]byte
	area [areaSize]byte
}

const segmentSize = 2 * int(unsafe.Sizeof(lane{}))

// A position counts records, and bytes of the area. Both wrap.
type position struct{ records, bytes uint32 }

func (p position) after(length int) position {
	if length > inline {
		p.bytes += uint32(length+slotSize-1) &^ (slotSize - 1) // so that what is left of the area is too long for a slot
	}
	p.records++
	return p
}

// A ring is a Link through shared memory. Its socket is the bell, and tells of the peer's death.
type ring struct {
	socket
	in, out        *lane
	read, reading  position
	written, freed position
	mapping        unsafe.Pointer
	pid            int // the peer's, if it can be seen from here
}

// Loop returns a link that reads what it writes. It needs no Poller.
func Loop() Link {
	l := new(lane)
	return &ring{socket: socket{fd: -1}, in: l, out: l}
}

func newSegment(size int) (int, error) {
	fd, err := memfdCreate()
	if err != nil {
		return -1, err
	}
	if err := syscall.Ftruncate(fd, int64(size)); err != nil {
		syscall.Close(fd)
		return -1, err
	}
	return fd, nil
}

func mapSegment(segment, size int) (unsafe.Pointer, error) {
	if segment < 0 { // the kernel drops a descriptor for which the receiver has no room
		return nil, syscall.EMFILE
	}
	memory, err := syscall.Mmap(segment, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	return unsafe.Pointer(unsafe.SliceData(memory)), err
}

func unmapSegment(memory unsafe.Pointer, size int) {
	_ = syscall.Munmap(unsafe.Slice((*byte)(memory), size)) // it fails only for what is not mapped
}

// mapRing gives side 0 or 1 of a segment.
func mapRing(fd, segment, side int) (Link, error) {
	mapping, err := mapSegment(segment, segmentSize)
	if err != nil {
		syscall.Close(fd)
		return nil, err
	}
	lanes := (*[2]lane)(mapping)
	r := &ring{socket: socket{fd: fd}, in: &lanes[side], out: &lanes[1-side], mapping: mapping}
	if peer, err := syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED); err == nil {
		r.pid = int(peer.Pid)
	}
	return r, nil
}

// room is the length of the longest record that fits, as far as the writer knows.
func (r *ring) room() int {
	if r.written.records-r.freed.records >= slots {
		return 0
	}
	free, toEnd := areaSize-int(r.written.bytes-r.freed.bytes), areaSize-int(r.written.bytes%areaSize)
	return max(inline, min(free, toEnd, maxRecord))
}

func (r *ring) Write(head, body []byte) int {
	length, room := len(head)+len(body), r.room()
	if room < min(length, maxRecord) {
		freed := r.out.freed.Load()
		r.freed = position{uint32(freed >> 32), uint32(freed)}
		room = r.room()
	}
	if length > room {
		if room <= inline {
			return 0
		}
		length = len(head) + (room-len(head))&^(line-1)
	}
	slot := &r.out.slots[r.written.records%slots]
	record := slot.bytes[:]
	if length > inline {
		record = r.out.area[r.written.bytes%areaSize:]
	}
	copy(record[copy(record, head):length], body)
	r.written = r.written.after(length)
	slot.stamp.Store(uint64(r.written.records)<<32 | uint64(length))
	r.ringIf(&r.out.dozing)
	return length
}

func (r *ring) Read([]byte) []byte {
	slot := &r.in.slots[r.read.records%slots]
	stamp := slot.stamp.Load()
	if uint32(stamp>>32) != r.read.records+1 {
		return nil
	}
	length, record := uint32(stamp), slot.bytes[:]
	if length > inline {
		record = r.in.area[r.read.bytes%areaSize:]
	}
	if length == 0 || length > uint32(len(record)) {
		r.err = errors.New("its shared memory is damaged")
		return nil
	}
	r.reading = r.read.after(int(length))
	return record[:length]
}

func (r *ring) Release() {
	r.read = r.reading
	r.in.freed.Store(uint64(r.read.records)<<32 | uint64(r.read.bytes))
	r.ringIf(&r.in.stalled)
}

// How a rank may ask to be woken.
const ringBell, wakeThread = 1, 2

func (r *ring) ringIf(wanted *atomic.Uint32) {
	if wanted.Load() == 0 || r.fd < 0 {
		return
	}
	switch wanted.Swap(0) {
	case ringBell:
		_, _ = r.transfer(sys.sendTo, []byte{0}) // a full socket has rung already, and a closed one is heeded
	case wakeThread:
		wakeAll(wanted)
	}
}

func (r *ring) Doze(writing bool) {
	r.in.dozing.Store(ringBell)
	if writing {
		r.out.stalled.Store(ringBell)
	}
}

func (r *ring) Rouse() {
	r.in.dozing.Store(0)
	r.out.stalled.Store(0)
}

func (r *ring) Heed() {
	var bells [64]byte
	if r.fd >= 0 {
		r.receive(bells[:])
	}
}

func (r *ring) Shared() bool { return true }

func (r *ring) Check() { r.Heed() }

func (r *ring) Close() {
	if r.mapping != nil {
		r.Revoke()
		r.socket.Close()
		unmapSegment(r.mapping, segmentSize)
	}
}
