package standing

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/internal/private"
)

// register is the file in which each daemon, retired or not, locks the byte at its pid.
const register = "pids.lock"

// enlist lets Down find this process for as long as it lives.
func enlist() error {
	path, err := roster.Path(register)
	if err != nil {
		return err
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: int64(os.Getpid()), Len: 1})
}

// enlisted lists the daemons that can be signalled from here. No daemon may call it.
func enlisted() []int {
	path, err := roster.Path(register)
	if err != nil {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	return slices.DeleteFunc(holders(file, 0, math.MaxInt32), func(pid int) bool { return pid <= 0 })
}

func holders(file *os.File, from, to int64) []int {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: from, Len: to - from}
	if from >= to || unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock) != nil || lock.Type == unix.F_UNLCK || lock.Len != 1 {
		return nil
	}
	return slices.Concat(holders(file, from, lock.Start), []int{int(lock.Pid)}, holders(file, lock.Start+1, to))
}

func tellAll(pids []int, signal syscall.Signal) (failure error) {
	for _, pid := range pids {
		if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
			failure = err
		}
	}
	return failure
}

// Down ends the standing tree, which may be nil, and those that it has replaced, with
// the work on them, whatever their version or state.
func Down(standing *roster.Roster) error {
	if !private.Exists("tree") {
		return nil
	}
	left := daemons()
	if standing != nil {
		if err := tell(standing, 0); err != nil {
			return err
		}
	}
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if err := tellAll(left, signal); err != nil {
			return err
		}
		for pause := time.Millisecond; pause < patiently/4; pause += pause / 4 {
			time.Sleep(pause)
			alive := daemons()
			if left = slices.DeleteFunc(left, func(pid int) bool { return !slices.Contains(alive, pid) }); len(left) == 0 {
				return sweep()
			}
		}
	}
	return fmt.Errorf("the standing tree, process %d, does not end", left[0])
}

// daemons counts the roster's holder too, since somebody may have removed the register.
func daemons() []int {
	pids := enlisted()
	if standing, err := roster.Read(); err == nil && standing.Pid != 0 && !slices.Contains(pids, standing.Pid) {
		pids = append(pids, standing.Pid)
	}
	return pids
}

// sweep removes what a daemon that was killed has left.
func sweep() error {
	unlock, err := lockFolder()
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := roster.Read(); errors.Is(err, roster.ErrNoTree) {
		for _, extension := range []string{"json", "json.new", "sock"} {
			path, _ := roster.Path(extension) // it has just served for the lock
			if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}
