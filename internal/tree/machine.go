package tree

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
)

const (
	// loginFiles is the most descriptors that a login needs while it is being made.
	loginFiles = 10
	// spareFiles are left for the rest of the program.
	spareFiles = 24
	// maxFiles keeps the count of child processes below Go's limit on threads.
	maxFiles = 32 << 10
)

// A Machine is what the root or a relay has to spend on logins.
type Machine struct {
	Cores int
	Files int         // descriptors
	Idle  func() bool // whether a core is free at this moment
}

// ThisMachine describes the machine that this process runs on.
func ThisMachine() Machine {
	cores := runtime.GOMAXPROCS(0)
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	open, _ := os.ReadDir("/proc/self/fd")
	return Machine{
		Cores: cores,
		Files: int(min(limit.Cur, maxFiles)) - len(open) - spareFiles,
		Idle: func() bool {
			text, _ := os.ReadFile("/proc/loadavg")
			var average float64
			var running int // this thread is one; zero if the kernel does not tell
			_, _ = fmt.Sscanf(string(text), "%f %f %f %d/", &average, &average, &average, &running)
			return running > 0 && running <= cores
		},
	}
}
