package ranks

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	osexec "os/exec"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/link"
)

// Under these names the huddle program is a shim: it lets the user's other processes
// trace it, and then becomes the rank. Yama takes that leave only from the process
// itself, and Go runs no code of ours between fork and exec.
const (
	shimName = "huddle-rank"
	heldName = "huddle-held-rank"
)

// Yama ties the leave to the main thread, which an exec by any other would end. Only
// init is sure to run there.
func init() {
	if len(os.Args) < 3 || os.Args[0] != shimName && os.Args[0] != heldName {
		return
	}
	_ = unix.Prctl(unix.PR_SET_PTRACER, unix.PR_SET_PTRACER_ANY, 0, 0, 0) // it fails without Yama
	var err error
	if os.Args[0] == heldName {
		err = failing("this node lets no program be traced", ptrace(unix.PTRACE_TRACEME, 0, 0))
	}
	if err == nil {
		err = syscall.Exec(os.Args[1], os.Args[2:], os.Environ())
	}
	fmt.Fprintf(os.Stderr, "cannot run %s: %v\n", os.Args[2], err)
	os.Exit(126)
}

// spawnTraceable starts a rank that a debugger may attach to, and may hold it for one.
func spawnTraceable(cmd *osexec.Cmd, hold bool) (*connect.Child, error) {
	name := shimName
	if hold {
		name = heldName
	} else if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); !bytes.HasPrefix(scope, []byte("1")) {
		return connect.SpawnLive(cmd) // the leave is not needed, or would not help
	}
	cmd.Path, cmd.Args = "/proc/self/exe", append([]string{name, cmd.Path}, cmd.Args...)
	runtime.LockOSThread() // the tracer is the thread that forks
	defer runtime.UnlockOSThread()
	child, err := connect.SpawnLive(cmd)
	if err != nil || !hold {
		return child, err
	}
	if err := stopAtExec(child.Pid()); err != nil {
		defer child.Close()
		_ = syscall.Kill(child.Pid(), syscall.SIGKILL) // it may have ended
		said, _ := io.ReadAll(io.LimitReader(child.Stderr(), link.MaxReason))
		return nil, errors.New(cmp.Or(connect.LastLine(said), err.Error()))
	}
	return child, nil
}

// stopAtExec turns the trap that follows the shim's exec into a plain stop, so that
// the process has no tracer and a debugger can become it.
func stopAtExec(pid int) error {
	const trapped, stopped = 4, 5 // CLD_TRAPPED, CLD_STOPPED
	for {
		var info unix.Siginfo
		err := unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WSTOPPED|unix.WNOWAIT, nil)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil || info.Code == stopped:
			return err
		case info.Code != trapped:
			return errors.New("it ended before it could be held")
		}
		_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(pid), 0, uintptr(unsafe.Pointer(&info)), 0, 0)
		if errno == 0 && syscall.Signal(info.Signo) == unix.SIGTRAP {
			err = ptrace(unix.PTRACE_DETACH, pid, unix.SIGSTOP)
		} else {
			err = ptrace(unix.PTRACE_CONT, pid, syscall.Signal(info.Signo))
		}
		if err != nil {
			return err
		}
	}
}

func ptrace(request, pid int, signal syscall.Signal) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(pid), 0, uintptr(signal), 0, 0); errno != 0 {
		return errno
	}
	return nil
}
