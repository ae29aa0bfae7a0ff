package agent

import (
	"context"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service/exec"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// threads keeps an agent on one core for as long as it only runs commands. With more, each
// step from one goroutine to the next wakes a thread for nothing, which is a third of the cost.
type threads struct {
	mu    sync.Mutex
	cores int
	users int // of all the cores
}

func newThreads() *threads { return &threads{cores: runtime.GOMAXPROCS(1)} }

func (t *threads) addUsers(n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.users += n; t.users > 0 {
		runtime.GOMAXPROCS(t.cores)
	} else {
		runtime.GOMAXPROCS(1)
	}
}

// needsCores is true of commands too if their shell may be slow to load, which holds a core
// that the keep-alives need.
func needsCores(service string) bool { return service != exec.Name || !exec.StartsPromptly() }

// forService returns a service that has all the cores.
func (t *threads) forService(service tree.Service) tree.Service {
	return func(stream *link.Stream) error {
		t.addUsers(1)
		defer t.addUsers(-1)
		return service(stream)
	}
}

// forRelay gives all the cores for good to an agent that logs in to another.
func (t *threads) forRelay(redeem connect.Redeemer) connect.Redeemer {
	widen := sync.OnceFunc(func() { t.addUsers(1) })
	return func(ctx context.Context, ticket connect.Ticket, ask connect.Asker) (connect.Login, error) {
		widen()
		return redeem(ctx, ticket, ask)
	}
}

// polled has a pipe or socket wait in the runtime's poller, since a read that blocks holds up
// the one core until the runtime notices. Both ends of the link need it: they may be one socket.
func polled(file *os.File) *os.File {
	info, err := file.Stat()
	if err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 {
		return file
	}
	if file.SetDeadline(time.Time{}) == nil { // it came non-blocking, and the poller takes no descriptor twice
		return file
	}
	fd := file.Fd()
	if syscall.SetNonblock(int(fd), true) != nil {
		return file
	}
	return os.NewFile(fd, file.Name())
}
