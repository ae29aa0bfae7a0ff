package ranks

import (
	"os"
	osexec "os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service/exec"
)

const (
	// pmiDescriptor is where a child gets the first of its ExtraFiles.
	pmiDescriptor = 3
	// idLength is how much of a job's name may be shown. The whole of it lets a rank in.
	idLength = 8
)

type rank struct {
	id, program int
	child       *connect.Child // nil if it was not started
	pid         atomic.Int64   // the child's, for the PMI server's goroutines
	reaped      atomic.Bool
	swept       atomic.Bool // what it started has been seen to
}

// start starts the rank that has this place among the node's.
func (s *share) start(place int, r *rank) error {
	c := s.commands[r.program]
	env, socket, err := s.server.Attach(r.id, pmiDescriptor, slices.Concat(c.env, []string{
		"HUDDLE_JOB=" + s.plan.Name[:idLength], "HUDDLE_NODE=" + s.plan.Nodes[s.node],
		"HUDDLE_RANK=" + strconv.Itoa(r.id), "HUDDLE_COUNT=" + strconv.Itoa(s.size),
	}))
	if err != nil {
		return err
	}
	defer socket.Close()
	if s.plan.Hold {
		// Go's signal would take a goroutine off a breakpoint and back onto it, which gdb counts as a new stop.
		env = append(env, "GODEBUG="+strings.TrimPrefix(connect.Origin{Env: env}.Getenv("GODEBUG")+",asyncpreemptoff=1", ","))
	}
	cmd := &osexec.Cmd{Path: c.path, Args: c.args, Env: env, Dir: c.folder, ExtraFiles: []*os.File{socket}}
	if s.inAgentSession {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	}
	return s.binding.Start(place, func() (err error) {
		if r.child, err = spawnTraceable(cmd, s.plan.Hold); err == nil {
			r.pid.Store(int64(r.child.Pid()))
		}
		return err
	})
}

// watch reports on a rank until it is gone. If the stream dies, the rank is stopped.
func (s *share) watch(r *rank) {
	defer r.child.Close()
	stdout, stderr := r.child.Pipes()
	var copying sync.WaitGroup
	var outEnded, errEnded bool
	copying.Go(func() { outEnded = exec.CopyOutput(output{s.stream, kindStdout, r.id}, stdout) })
	copying.Go(func() { errEnded = exec.CopyOutput(output{s.stream, kindStderr, r.id}, stderr) })

	exit := Exit{Rank: r.id}
	var err error
	if exit.Exit, err = r.child.Wait(); err != nil {
		s.stream.Close(err)
	}
	r.reaped.Store(true)
	exit.Stage = s.server.Exited(r.id)
	_ = exec.Linger(r.child) // the pipes are open
	_ = s.stream.SendJSON(kindExit, exit)
	copying.Wait()

	// A search of all processes is too dear for each rank that shows no sign of leaving any.
	if outEnded && errEnded && exit.Exit == (connect.Exit{}) && syscall.Kill(-r.child.Pid(), 0) != nil {
		r.swept.Store(true)
	}
	if !s.inAgentSession {
		s.sweep(r)
	}
	_ = s.stream.Send(kindDone, numbered(r.id, nil))
}

type output struct {
	stream *link.Stream
	kind   link.Kind
	rank   int
}

func (o output) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, 32<<10) {
		if err := o.stream.Send(o.kind, numbered(o.rank, piece)); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
