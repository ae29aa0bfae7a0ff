package ranks

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/service/exec"
)

// sessionLent says that the agent's session holds the ranks of some job.
var sessionLent atomic.Bool

// borrowSession decides whether ranks stay in the agent's session. Those that outnumber the
// CPUs yield to each other as they wait, and with autogroups a yield reaches no other session.
// One job has it at a time, so that all in it but the agent's own group is that job's.
func borrowSession(ranks int) bool {
	return ranks > runtime.NumCPU() && ownsSession() && sessionLent.CompareAndSwap(false, true)
}

// ownsSession is true if the agent leads it, or else a login shell that does nothing but wait for the agent.
func ownsSession() bool {
	session, _ := unix.Getsid(0)
	if session != os.Getppid() {
		return session == os.Getpid()
	}
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", session))
	return session == syscall.Getpgrp() && bytes.HasSuffix(line, []byte("\x00-c\x00/bin/sh\x00"))
}

// sweep ends some ranks and all that they started. In the agent's session it takes all ranks.
func (s *share) sweep(ranks ...*rank) {
	var sessions []int
	wanted := false
	for _, r := range ranks {
		if grouped := r.hasGroup(); r.child != nil && !r.swept.Swap(true) {
			if wanted = true; grouped {
				sessions = append(sessions, r.child.Pid())
			}
		}
	}
	if wanted && s.inAgentSession {
		sessions = append(sessions, syscall.Getpgrp()) // which is the session's first
	}
	if sessions != nil {
		exec.EndSession(sessions...)
	}
}

// hasGroup is false once the rank's pid may mean somebody else. The kernel does not
// give it out while it names a session or group that has a process.
func (r *rank) hasGroup() bool {
	return r.child != nil && !r.swept.Load() && (!r.reaped.Load() || errors.Is(syscall.Kill(r.child.Pid(), 0), syscall.ESRCH))
}

func (r *rank) signal(signal syscall.Signal) {
	if signal == syscall.SIGTSTP { // the kernel drops it for a group that no shell controls
		signal = syscall.SIGSTOP
	}
	if r.hasGroup() {
		_ = syscall.Kill(-r.child.Pid(), signal) // it may have just ended
	}
}
