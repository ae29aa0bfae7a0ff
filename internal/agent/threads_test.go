package agent

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service/exec"
	"github.com/huddle-hpc/huddle/internal/tree"
)

func TestServicesAndRelaysHaveAllCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	threads := newThreads()
	var seen []int
	var look tree.Service = func(*link.Stream) error {
		seen = append(seen, runtime.GOMAXPROCS(0))
		return nil
	}
	_ = look(nil)
	_ = threads.forService(func(*link.Stream) error {
		_ = threads.forService(look)(nil)
		return look(nil)
	})(nil)
	_ = look(nil)
	_, _ = threads.forRelay(func(context.Context, connect.Ticket, connect.Asker) (connect.Login, error) {
		return nil, look(nil)
	})(t.Context(), connect.Ticket{}, nil)
	_ = threads.forService(look)(nil)
	_ = look(nil)
	if want := []int{1, 4, 4, 1, 4, 4, 4}; !slices.Equal(seen, want) {
		t.Errorf("had %v cores; want %v", seen, want)
	}
}

func TestAShellThatMayBeOnAFileServerHasAllCores(t *testing.T) {
	for shell, want := range map[string]bool{"": false, "/bin/bash": false, "/home/ann/bin/zsh": true} {
		if t.Setenv("SHELL", shell); needsCores(exec.Name) != want || !needsCores("other") {
			t.Errorf("with SHELL=%s, commands have all cores: %v", shell, !want)
		}
	}
}

func TestALinkThatBeginsNonblockingIsWaitedFor(t *testing.T) {
	for _, mode := range []int{0, syscall.SOCK_NONBLOCK} {
		ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|mode, 0)
		if err != nil {
			t.Fatal(err)
		}
		inherited := os.NewFile(uintptr(ends[0]), "stdin")
		in := polled(inherited)
		err = in.SetReadDeadline(time.Now().Add(10 * time.Millisecond))
		if err == nil {
			_, err = in.Read(make([]byte, 1))
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("with mode %#x, a read did not wait: %v", mode, err)
		}
		in.Close()
		inherited.Close()
		syscall.Close(ends[1])
	}
}
