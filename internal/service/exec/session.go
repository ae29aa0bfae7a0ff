package exec

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// EndSession ends every process group of some sessions, as when a command is stopped.
// The first group is not enough: timeout(1) and shells with job control make more.
// This process's own group is spared.
func EndSession(sessions ...int) {
	signalSessions(sessions, syscall.SIGTERM)
	signalSessions(sessions, syscall.SIGCONT)
	for pause := 4 * time.Millisecond; pause < time.Second; pause *= 2 {
		time.Sleep(pause)
		if len(liveGroups(sessions)) == 0 {
			break
		}
	}
	signalSessions(sessions, syscall.SIGKILL)
}

func signalSessions(sessions []int, signal syscall.Signal) {
	groups := liveGroups(sessions)
	for _, session := range sessions {
		groups[session] = true // even if /proc hides it
	}
	delete(groups, syscall.Getpgrp())
	for group := range groups {
		_ = syscall.Kill(-group, signal) // it may have just ended
	}
}

func liveGroups(sessions []int) map[int]bool {
	groups := map[int]bool{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if id, err := unix.Getsid(pid); err != nil || !slices.Contains(sessions, id) {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		var state string
		var parent, group, session int
		_, err = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent, &group, &session)
		// It may have left since, as each command that the agent starts leaves the agent's.
		if err == nil && slices.Contains(sessions, session) && state != "Z" && group > 1 && group != syscall.Getpgrp() {
			groups[group] = true
		}
	}
	return groups
}
