package agent

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// rest is longer than top's interval, so that an agent being watched does not shrink.
const rest = 5 * time.Second

// A shrinker gives back the garbage that an idle agent would keep for minutes.
type shrinker struct {
	mu    sync.Mutex
	timer *time.Timer
}

// after returns a service that shrinks the agent once it has had a rest.
func (s *shrinker) after(service tree.Service) tree.Service {
	return func(stream *link.Stream) error {
		defer s.postpone()
		return service(stream)
	}
}

// around is after for a service that lasts, and needs little once it has begun.
func (s *shrinker) around(service tree.Service) tree.Service {
	return s.after(func(stream *link.Stream) error {
		s.postpone()
		return service(stream)
	})
}

func (s *shrinker) postpone() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		s.timer.Stop()
	}
	s.timer = time.AfterFunc(rest, func() {
		runtime.GC() // pools are emptied by the second collection
		debug.FreeOSMemory()
		releaseProgram()
	})
}

// releaseProgram lets go of the program's own pages, most of which an idle agent does
// not use. They stay in the page cache for as long as the node has room for them.
func releaseProgram() {
	maps, _ := os.ReadFile("/proc/self/smaps")
	var start, end uintptr
	var permissions string
	var inode int
	for line := range strings.Lines(string(maps)) {
		fields := strings.Fields(line)
		switch {
		case !strings.HasSuffix(fields[0], ":"):
			var skipped string
			_, _ = fmt.Sscanf(line, "%x-%x %s %s %s %d", &start, &end, &permissions, &skipped, &skipped, &inode)
		// Only what is still just as in its file can be had again from there.
		case fields[0] == "Anonymous:" && fields[1] == "0" && inode != 0 && permissions[1] == '-':
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
