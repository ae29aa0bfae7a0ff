package pmi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// PMIx gives a rank's place on its node in 16 bits.
const maxLocalRanks = 1<<16 - 1

// A Server serves one node's ranks of one job.
type Server struct {
	job      Job
	node     int
	launcher Launcher
	ranks    []int           // this node's, in order
	local    map[int]*member // by rank
	listener net.Listener
	files    leftovers
	mapping  func() string
	ctx      context.Context
	cancel   context.CancelFunc
	readers  sync.WaitGroup

	mu       sync.Mutex
	store    store
	fenced   map[*member]func(error) // who waits in the next fence, and how to answer
	busy     bool                    // the launcher has the fence
	departed *member                 // a rank that exited after MPI_Finalize
}

// A member is a rank on this node.
type member struct {
	rank, index int

	// These are guarded by the server's mu.
	stage   Stage
	socket  *os.File // our end of PMI_FD
	drained chan struct{}
	links   int // open PMIx connections
}

// Serve starts the server of job.Nodes[node].
func Serve(job Job, node int, launcher Launcher) (*Server, error) {
	if job.Name == "" || len(job.Name) > 200 || strings.ContainsFunc(job.Name, unfitForName) {
		return nil, fmt.Errorf("%.200q cannot name a job", job.Name)
	}
	s := &Server{job: job, node: node, launcher: launcher, local: map[int]*member{}, fenced: map[*member]func(error){}}
	for rank, place := range job.Ranks {
		if place.Node < 0 || place.Node >= len(job.Nodes) || place.Program < 0 {
			return nil, fmt.Errorf("rank %d has no place in the job", rank)
		}
		if place.Node == node {
			s.local[rank] = &member{rank: rank, index: len(s.ranks)}
			s.ranks = append(s.ranks, rank)
		}
	}
	if len(s.ranks) == 0 || len(s.ranks) > maxLocalRanks {
		return nil, fmt.Errorf("a node takes 1 to %d ranks, not %d", maxLocalRanks, len(s.ranks))
	}
	// PMIx clients speak nothing but TCP. Multipath TCP would only cost time.
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false)
	var err error
	if s.listener, err = config.Listen(context.Background(), "tcp4", "127.0.0.1:0"); err != nil {
		return nil, fmt.Errorf("cannot serve PMIx: %w", err)
	}
	s.files.folder = sessionFolder()
	s.mapping = sync.OnceValue(func() string { return processMapping(job.Ranks) })
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.readers.Go(s.acceptPMIx)
	return s, nil
}

func unfitForName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("-_.", r)
}

// Attach prepares the start of a local rank. Given the environment that the rank would
// have had, it returns the one to use, and a file that the rank must inherit as
// descriptor fd. The caller closes the file once the rank has started.
func (s *Server) Attach(rank, fd int, env []string) ([]string, *os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.local[rank]
	switch {
	case s.ctx.Err() != nil:
		return nil, nil, errors.New("the job has ended")
	case m == nil || m.socket != nil:
		return nil, nil, fmt.Errorf("rank %d is not waiting to start on this node", rank)
	}
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	_ = syscall.SetNonblock(pair[0], true) // cannot fail on an open socket
	m.socket, m.drained = os.NewFile(uintptr(pair[0]), "pmi"), make(chan struct{})
	s.readers.Go(func() {
		defer close(m.drained)
		s.servePMI1(m)
	})
	return s.environment(m, fd, slices.Clone(env)), os.NewFile(uintptr(pair[1]), "pmi"), nil
}

// Exited is to be called when a rank's process has ended. It takes in the rank's last
// words, so that any call of Abort for it has returned, and says how far it had come.
func (s *Server) Exited(rank int) Stage {
	m := s.local[rank]
	if m == nil {
		return Outside
	}
	s.mu.Lock()
	socket, drained := m.socket, m.drained
	s.mu.Unlock()
	// PMIx clients wait for answers, but PMI-1 has none to an abort. The end of the
	// socket cannot be awaited, since a child of the rank may hold it.
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RD) })
		_ = socket.SetWriteDeadline(time.Now())
		<-drained
	}
	defer s.checkFence()
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.stage == Finalized {
		s.departed = m
	}
	return m.stage
}

// Close stops serving, and removes the job's shared-memory and session files. Call it
// once the ranks are dead, or they may make more.
func (s *Server) Close() error {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.listener.Close()
	s.readers.Wait()
	return s.files.remove()
}

func (s *Server) reach(m *member, stage Stage) {
	s.mu.Lock()
	first := m.stage == Outside
	m.stage = stage
	s.mu.Unlock()
	if first {
		s.launcher.Joined(m.rank)
	}
}

// expel ends the job of a rank with which no more talk is possible.
func (s *Server) expel(m *member, why string) {
	s.launcher.Abort(m.rank, 1, why)
}
