package srun

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

//go:embed task.sh
var taskScript string

// callPatience is how long after its start a task may take to call. A firewall may drop calls silently.
const callPatience = 3 * time.Second

// A step runs a task on each of its nodes, from the first time that one is awaited.
type step struct {
	slurm.Step
	job          slurm.Job
	tasks        map[string]*task
	ours, theirs string // the secrets that the root and the tasks show

	start      sync.Once
	listener   net.Listener
	srun       launcher
	complaints *connect.Tail
	unsettled  atomic.Int64
	ended      chan struct{}
	err        error // set before ended is closed, if no task ever began
}

type task struct {
	settle  sync.Once
	call    chan *net.TCPConn // holds at most one, and is closed when no other can come
	awaited atomic.Bool
}

func newStep(job slurm.Job, gpus int) *step {
	return &step{
		Step: slurm.Step{GPUs: gpus}, job: job, tasks: map[string]*task{},
		ours: rand.Text(), theirs: rand.Text(), ended: make(chan struct{}),
	}
}

func (s *step) add(node string) {
	s.Nodes, s.tasks[node] = append(s.Nodes, node), &task{call: make(chan *net.TCPConn, 1)}
	s.unsettled.Add(1)
}

// await returns neither login nor error if the node needs a step of its own.
func (s *step) await(ctx context.Context, target connect.Target) (connect.Login, error) {
	task := s.tasks[target.Host]
	if task.awaited.Swap(true) {
		return nil, nil
	}
	s.start.Do(func() {
		if s.err = s.launch(); s.err != nil {
			close(s.ended)
		}
	})
	select {
	case conn := <-task.call:
		if conn == nil {
			return nil, nil
		}
		return &call{TCPConn: conn, secret: s.ours, closed: make(chan struct{})}, nil
	case <-s.ended:
		return nil, s.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-time.After(target.Patience()):
		return nil, fmt.Errorf("Slurm started no step in %v: %s", target.Patience(), s.complaint()) //nolint:staticcheck // a name
	}
}

func (s *step) complaint() string {
	return cmp.Or(connect.LastLine(s.complaints.Bytes()), "srun says nothing")
}

func (s *step) launch() (err error) {
	if s.listener, err = net.Listen("tcp", ":0"); err != nil {
		return err
	}
	if s.srun, err = launch(s.job, s.Step, "/bin/sh", "-c", taskScript); err != nil {
		s.listener.Close()
		return err
	}
	s.complaints = connect.NewTail(s.srun.Stderr())
	// If srun is gone already, its stderr says why.
	fmt.Fprintln(s.srun.Stdin(), s.listener.Addr().(*net.TCPAddr).Port, s.theirs, s.ours)
	s.srun.Stdin().Close()
	go s.accept()
	go s.follow()
	return nil
}

// follow reads what the tasks say, until srun ends.
func (s *step) follow() {
	defer close(s.ended)
	defer s.listener.Close()
	begun := map[*task]bool{}
	for lines := bufio.NewScanner(s.srun.Stdout()); lines.Scan(); {
		switch task := s.tasks[lines.Text()]; {
		case task == nil: // a prolog's words
		case begun[task]:
			s.settle(task, nil)
		default:
			begun[task] = true
			time.AfterFunc(callPatience, func() { s.settle(task, nil) })
		}
	}
	_, _ = io.Copy(io.Discard, s.srun.Stdout()) // after a line that was too long
	if s.complaints.Settle(); len(begun) == 0 {
		s.err = errors.New(s.complaint())
	}
}

func (s *step) accept() {
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors, for now
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go func() {
			_ = conn.SetReadDeadline(time.Now().Add(callPatience))
			line, err := bufio.NewReaderSize(conn, 512).ReadSlice('\n')
			_ = conn.SetReadDeadline(time.Time{})
			secret, node, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
			known := err == nil && subtle.ConstantTimeCompare([]byte(secret), []byte(s.theirs)) == 1 && s.tasks[node] != nil
			if !known || !s.settle(s.tasks[node], conn.(*net.TCPConn)) {
				conn.Close()
			}
		}()
	}
}

// settle gives a task its call, or none, unless that was decided already.
func (s *step) settle(t *task, conn *net.TCPConn) (accepted bool) {
	t.settle.Do(func() {
		if accepted = true; conn != nil {
			t.call <- conn
		}
		close(t.call)
		if s.unsettled.Add(-1) == 0 {
			s.listener.Close()
		}
	})
	return accepted
}

// close dismisses the tasks that were never used.
func (s *step) close() {
	if s.start.Do(func() {}); s.srun.Child == nil {
		return
	}
	for _, task := range s.tasks {
		s.settle(task, nil)
		if conn := <-task.call; conn != nil {
			conn.Close()
		}
	}
	s.srun.Close()
}
