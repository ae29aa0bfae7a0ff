package ranks

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/cores"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/pmi"
	"github.com/huddle-hpc/huddle/internal/service/exec"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// rankFiles is the most descriptors that a rank costs the agent: a child's, and one for each protocol.
const rankFiles = connect.SpawnFiles + 2

// A share is one node's part of a job. It is the pmi.Launcher.
type share struct {
	receiver
	plan     Plan
	node     int
	size     int // of the world
	ranks    []*rank
	commands map[int]command // by program
	binding  *cores.Binding
	server   *pmi.Server

	inAgentSession bool // or else each rank has its own

	joined   sync.Once
	released chan Gathered
}

// Serve is the node's side.
func Serve(stream *link.Stream) error {
	s := &share{receiver: receiver{stream: stream}, released: make(chan Gathered, 1)}
	m, err := s.next(maxPlan)
	if err != nil {
		return err
	}
	s.node, m.Data = number(m.Data)
	if err := m.Decode(&s.plan); err != nil {
		return err
	}
	readiness := s.prepare()
	if s.binding != nil {
		defer s.binding.Release()
	}
	if s.server != nil {
		defer s.server.Close()
	}
	if err := stream.SendJSON(kindReadiness, readiness); err != nil || readiness.Refusal != "" {
		return err
	}
	if m, err := stream.Recv(); err != nil || m.Kind != kindStart {
		return err
	}
	s.run()
	return nil
}

// prepare does all that can fail without starting a rank.
func (s *share) prepare() (r Readiness) {
	job := pmi.Job{Name: s.plan.Name, Nodes: s.plan.Nodes, Ranks: unfold(s.plan.Ranks)}
	for id, place := range job.Ranks {
		if place.Node == s.node {
			s.ranks = append(s.ranks, &rank{id: id, program: place.Program})
		}
	}
	s.size, s.commands = len(job.Ranks), map[int]command{}
	for _, rank := range s.ranks {
		if _, found := s.commands[rank.program]; found {
			continue
		}
		c, err := resolve(s.plan, s.plan.Programs[rank.program])
		if err != nil {
			return Readiness{Refusal: err.Error(), Missing: true}
		}
		s.commands[rank.program], r.Elsewhere = c, r.Elsewhere || c.elsewhere
	}

	var err error
	if s.binding, err = cores.Claim(s.plan.Binding, len(s.ranks)); err == nil {
		s.server, err = pmi.Serve(job, s.node, s)
	}
	// Running out later could leave a rank waiting to be let in by the server.
	if free := tree.ThisMachine().Files; err == nil && free < rankFiles*len(s.ranks) {
		err = fmt.Errorf("too few files may be open for more than %d ranks; raise ulimit -Hn", max(free, 0)/rankFiles)
	}
	if err != nil {
		r.Refusal = err.Error()
	}
	return r
}

// run starts the ranks and returns when they are gone.
func (s *share) run() {
	stopping, stop := context.WithCancel(s.stream.Context())
	defer stop()
	if s.inAgentSession = borrowSession(len(s.ranks)); s.inAgentSession {
		defer sessionLent.Store(false)
	}
	input := exec.NewInput()
	var watching sync.WaitGroup
	var pids []int
	var err error // after which no more are started
	for place, r := range s.ranks {
		if err = cmp.Or(err, context.Cause(stopping)); err == nil {
			err = s.start(place, r)
		}
		if err != nil {
			_ = s.stream.SendJSON(kindExit, Exit{Rank: r.id, NotRun: err.Error()}) // a dead stream stops the others
			_ = s.stream.Send(kindDone, numbered(r.id, nil))
			continue
		}
		if pids = append(pids, r.child.Pid()); r.id == 0 {
			go input.Feed(r.child.Stdin(), s.stream, kindTaken)
		} else {
			r.child.Stdin().Close()
		}
		watching.Go(func() { s.watch(r) })
	}
	if err == nil { // it may wait behind output, and a stop must not
		watching.Go(func() { _ = s.stream.SendJSON(kindStarted, pids) })
	}
	go s.listen(input, stop)
	gone := make(chan struct{})
	go func() {
		watching.Wait()
		close(gone)
	}()

	select {
	case <-gone:
	case <-stopping.Done():
	}
	s.sweep(s.ranks...)
	select {
	case <-gone:
	case <-s.stream.Context().Done():
		// Nobody is left to tell of a rank that cannot be killed.
		select {
		case <-gone:
		case <-time.After(2 * time.Second):
		}
	}
}

// listen never waits for anything but the root.
func (s *share) listen(input exec.Input, stop func()) {
	defer stop()
	for {
		m, err := s.next(MaxGathered)
		if err != nil {
			return
		}
		switch m.Kind {
		case kindStdin:
			input <- m.Data
		case kindStdinEnd:
			close(input)
		case kindFence:
			s.released <- m.Data
		case kindSignal:
			for _, r := range s.ranks {
				r.signal(syscall.Signal(m.Data[0]))
			}
		default:
			return
		}
	}
}

func (s *share) Fence(ctx context.Context, part []byte) ([][]byte, error) {
	if err := sendLong(s.stream, kindFence, part); err != nil {
		return nil, err
	}
	select {
	case gathered := <-s.released:
		return gathered.parts(), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (s *share) Joined(int) {
	s.joined.Do(func() { _ = s.stream.Send(kindJoined, nil) }) // a dead stream stops the ranks
}

func (s *share) Abort(rank, code int, message string) {
	for _, r := range s.ranks {
		if r.id == rank && !r.reaped.Load() {
			haltMPICH(int(r.pid.Load()))
		}
	}
	_ = s.stream.SendJSON(kindAbort, Abort{rank, code, clip(message)})
}
