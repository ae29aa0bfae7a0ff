package ranks

import (
	"bytes"
	"fmt"
	"os"
	"syscall"
)

// haltMPICH stops a rank that has aborted, since MPICH's MPI_Abort returns to the program.
// A kill would make its peers fail too, and their news could come first. A wrapper is left
// alone, as it may have output to pass on.
func haltMPICH(pid int) {
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid)) // it may have ended
	if bytes.Contains(maps, []byte("/libmpi.so.12")) || bytes.Contains(maps, []byte("/libmpich.so")) {
		_ = syscall.Kill(pid, syscall.SIGSTOP)
	}
}
