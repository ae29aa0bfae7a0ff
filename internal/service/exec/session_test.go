package exec

import (
	"maps"
	osexec "os/exec"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A new command is in the agent's session for a moment, and must not be swept with it.
func TestAProcessThatLeavesASessionIsNotCountedInIt(t *testing.T) {
	session, err := unix.Getsid(0)
	if err != nil {
		t.Fatal(err)
	}
	started := make(chan []int)
	go func() {
		var pids []int
		for began := time.Now(); time.Since(began) < time.Second/2; {
			cmd := osexec.Command("true")
			if cmd.SysProcAttr = (&syscall.SysProcAttr{Setsid: true}); cmd.Run() == nil {
				pids = append(pids, cmd.Process.Pid)
			}
		}
		started <- pids
	}()
	for groups := map[int]bool{}; ; {
		select {
		case pids := <-started:
			for _, pid := range pids {
				if groups[pid] {
					t.Errorf("%d was counted, though its group is in a session of its own", pid)
				}
			}
			return
		default:
			maps.Copy(groups, liveGroups([]int{session}))
		}
	}
}
