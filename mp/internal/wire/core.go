package wire

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// longestBlock bounds how long a thread sleeps unknown to Go's scheduler, which is much
// cheaper than telling it. It is over a tick of the kernel, which then need not set its clock.
const longestBlock = 5 * time.Millisecond

const futexWait, futexWake = 0, 1

// Yield offers this thread's core to another of its scheduling group.
func Yield() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }

// schedulingGroup names the processes that the kernel schedules as one: those of a cgroup
// that controls the CPU or, outside any, those of a session if autogroups are on.
func schedulingGroup(root fs.FS) string {
	read := func(name string) string {
		text, _ := fs.ReadFile(root, name)
		return string(text)
	}
	for line := range strings.Lines(read("proc/self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		if slices.Contains(strings.Split(controllers, ","), "cpu") && group != "/" {
			return group
		}
		for last := ""; controllers == "" && group != last; last, group = group, path.Dir(group) {
			if read(path.Join("sys/fs/cgroup", group, "cpu.weight")) != "" {
				return group
			}
		}
	}
	if read("proc/sys/kernel/sched_autogroup_enabled") == "1\n" {
		return read("proc/self/autogroup")
	}
	return ""
}

// A Bed is where a thread can sleep until a word of shared memory changes.
type Bed struct {
	word  *atomic.Uint32
	value uint32
}

func (r *ring) Bed() Bed {
	r.in.dozing.Store(wakeThread)
	return Bed{&r.in.dozing, wakeThread}
}

func (s *stream) Bed() Bed { return Bed{} }

// Block sleeps for longestBlock at most. The memory may have been unmapped meanwhile.
func (b Bed) Block() {
	limit := syscall.NsecToTimespec(int64(longestBlock))
	_, _, _ = syscall.RawSyscall6(syscall.SYS_FUTEX, uintptr(unsafe.Pointer(b.word)), futexWait, uintptr(b.value), uintptr(unsafe.Pointer(&limit)), 0, 0)
}

func wakeAll(word *atomic.Uint32) {
	_, _, _ = syscall.RawSyscall(syscall.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWake, Seats)
}

// Block is Sleep on the caller's own thread, for longestBlock at most.
func (p *Poller) Block() {
	set := struct {
		fd               int32
		wanted, happened int16
	}{fd: int32(p.links), wanted: syscall.EPOLLIN} // which is POLLIN too
	limit := syscall.NsecToTimespec(int64(longestBlock))
	_, _, _ = syscall.RawSyscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&set)), 1, uintptr(unsafe.Pointer(&limit)), 0, 0, 0)
}
