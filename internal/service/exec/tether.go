package exec

import "golang.org/x/sys/unix"

// tether has the kernel send SIGTERM to a process group should this program die, even of
// SIGKILL, before release is called. A parent-death signal reaches only the group's leader.
//
// When one end of a pipe closes, the kernel signals the owner of the other. Both ends are
// this program's, and either may be closed first.
func tether(group int) (release func()) {
	var ends [2]int
	if unix.Pipe2(ends[:], unix.O_CLOEXEC) != nil {
		return func() {} // the leader still gets its signal
	}
	set := func(command, value int) {
		for _, fd := range ends {
			_, _ = unix.FcntlInt(uintptr(fd), command, value) // likewise
		}
	}
	set(unix.F_SETSIG, int(unix.SIGTERM))
	set(unix.F_SETOWN, -group)
	set(unix.F_SETFL, unix.O_ASYNC)
	return func() {
		set(unix.F_SETOWN, 0)
		unix.Close(ends[0])
		unix.Close(ends[1])
	}
}
