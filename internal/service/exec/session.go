package exec

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// EndSession ends every process group of a session. The first group is not
// enough: timeout(1) and shells with job control make more.
func EndSession(session int) {
	signalSession(session, syscall.SIGTERM)
	signalSession(session, syscall.SIGCONT)
	for pause := 4 * time.Millisecond; pause < time.Second; pause *= 2 {
		time.Sleep(pause)
		if len(liveGroups(session)) == 0 {
			break
		}
	}
	signalSession(session, syscall.SIGKILL)
}

func signalSession(session int, signal syscall.Signal) {
	groups := liveGroups(session)
	groups[session] = true // even if /proc hides it
	for group := range groups {
		_ = syscall.Kill(-group, signal) // it may have just ended
	}
}

func liveGroups(session int) map[int]bool {
	groups := map[int]bool{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if id, err := unix.Getsid(pid); err != nil || id != session {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		var state string
		var parent, group int
		_, err = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent, &group)
		if err == nil && state != "Z" && group > 1 {
			groups[group] = true
		}
	}
	return groups
}
