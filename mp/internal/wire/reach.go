package wire

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"unsafe"
)

// A Grant lets the peer copy to or from a slice, which must stay alive until it has or the
// grant is revoked. It holds the address, and above that the count of revocations.
type Grant uint64

const addressBits = 48

// permit is the part of a lane by which its reader can keep its writer out of its memory.
type permit struct {
	copying     atomic.Uint32
	revocations atomic.Uint32
	refused     atomic.Bool // by the kernel, as under Yama and in many containers
}

func address(bytes []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(bytes))) }

func (r *ring) Grant(bytes []byte) Grant {
	if r.pid == 0 || r.in.refused.Load() || uint64(address(bytes))>>addressBits != 0 {
		return 0
	}
	return Grant(r.in.revocations.Load())<<addressBits | Grant(address(bytes))
}

func (r *ring) Revoke() {
	for r.in.revocations.Add(1); r.in.copying.Load() != 0 && r.err == nil; r.Heed() {
		Yield()
	}
}

func (r *ring) Pull(buf []byte, from Grant) bool { return r.copy(sys.vmRead, buf, from) }

func (r *ring) Push(data []byte, to Grant) bool {
	r.Heed() // a dead peer's process id may be another's by now
	return r.err == nil && r.copy(sys.vmWrite, data, to)
}

func (r *ring) copy(call uintptr, own []byte, theirs Grant) bool {
	r.out.copying.Store(1)
	defer r.out.copying.Store(0)
	for len(own) > 0 && uint16(r.out.revocations.Load()) == uint16(theirs>>addressBits) {
		size := uintptr(min(len(own), maxTransfer))
		local, remote := [2]uintptr{address(own), size}, [2]uintptr{uintptr(theirs & (1<<addressBits - 1)), size}
		n, _, errno := syscall.RawSyscall6(call, uintptr(r.pid), uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote)), 1, 0)
		runtime.KeepAlive(own)
		if errno != 0 || n != size {
			r.in.refused.Store(true)
			r.out.refused.Store(true)
			return false
		}
		own, theirs = own[size:], theirs+Grant(size)
	}
	return len(own) == 0
}

func (s *stream) Grant([]byte) Grant      { return 0 }
func (s *stream) Revoke()                 {}
func (s *stream) Pull([]byte, Grant) bool { return false }
func (s *stream) Push([]byte, Grant) bool { return false }
