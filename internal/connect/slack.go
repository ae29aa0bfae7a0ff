package connect

import (
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// usualSlack is the kernel's allowance for late timers before RelaxTimers, or zero.
var usualSlack atomic.Int64

// RelaxTimers lets this process's timers fire a millisecond late. During a system
// call, the Go runtime otherwise wakes every 20 µs, which on a busy node costs
// as much as a short command does. Programs must then be started with Start.
var RelaxTimers = sync.OnceFunc(func() {
	usual, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	if err == nil && usual > 0 {
		usualSlack.Store(int64(usual))
		// It fails in a program that links libc, which then does without.
		_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(time.Millisecond), 0)
	}
})

// Start starts a program, which does not inherit relaxed timers.
func Start(cmd *exec.Cmd) error {
	if usual := usualSlack.Load(); usual != 0 {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(usual), 0, 0, 0) // it cannot fail
	}
	return cmd.Start()
}
