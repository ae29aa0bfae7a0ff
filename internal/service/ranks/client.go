package ranks

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/pmi"
	"github.com/huddle-hpc/huddle/internal/service/exec"
)

// A Node is the root's end. What is sent to it may wait for the link, and reports no
// error: Watch learns of a dead stream.
type Node struct {
	receiver
	unread exec.Window
}

// A Watcher hears of one node, in order. Ranks are that node's and are not done yet.
type Watcher interface {
	Started(pids []int) // for the node's ranks, in order
	Output(rank int, stderr bool, data []byte)
	Joined() // some rank has begun MPI_Init
	Fence(part []byte)
	Aborted(Abort)
	Exited(Exit)
	Done(rank int)
}

// Prepare sends a Plan, as JSON, to the node that has this index in it.
func Prepare(stream *link.Stream, plan []byte, index int) (*Node, Readiness, error) {
	var r Readiness
	err := sendLong(stream, kindPlan, numbered(index, plan))
	if err == nil {
		err = stream.RecvJSON(kindReadiness, &r)
	}
	r.Refusal = clip(r.Refusal)
	return &Node{receiver{stream: stream}, exec.NewWindow()}, r, err
}

// Start starts the ranks.
func (n *Node) Start() { _ = n.stream.Send(kindStart, nil) }

// Stop ends the ranks, or the wait for Start.
func (n *Node) Stop() { _ = n.stream.Send(kindStop, nil) }

// Signal signals every rank's process group.
func (n *Node) Signal(signal syscall.Signal) { _ = n.stream.Send(kindSignal, []byte{byte(signal)}) }

// Feed passes stdin to rank 0, which the node must have.
func (n *Node) Feed(flow *exec.Flow, stdin io.Reader) {
	if flow.Feed(stdin, func(piece []byte) error { return n.unread.Send(n.stream, kindStdin, piece) }) {
		_ = n.stream.Send(kindStdinEnd, nil)
	}
}

// Gathered is the parts that nodes have given to a fence.
type Gathered []byte

// With returns g with one more part.
func (g Gathered) With(part []byte) Gathered {
	if len(part) == 0 {
		return g
	}
	return append(binary.BigEndian.AppendUint32(g, uint32(len(part))), part...)
}

func (g Gathered) parts() (parts [][]byte) {
	for len(g) > 0 {
		size, rest := number(g)
		parts, g = append(parts, rest[:size:size]), rest[size:]
	}
	return parts
}

// Release ends a fence.
func (n *Node) Release(g Gathered) { _ = sendLong(n.stream, kindFence, g) }

// Watch reports on the node's ranks, which are given in order. It returns nil if all
// have exited and the node has cleaned up.
func (n *Node) Watch(ranks []int, w Watcher) error {
	exited, done := make([]bool, len(ranks)), make([]bool, len(ranks))
	for {
		m, err := n.next(pmi.MaxFence)
		if errors.Is(err, io.EOF) && !slices.Contains(done, false) {
			return nil
		}
		if err != nil {
			return err
		}
		rank, data := number(m.Data)
		place := 0
		running := func(rank int) error {
			var found bool
			if place, found = slices.BinarySearch(ranks, rank); !found || done[place] {
				return fmt.Errorf("%w: the node spoke for rank %d", link.ErrProtocol, rank)
			}
			return nil
		}
		switch m.Kind {
		case kindStarted:
			var pids []int
			if err = m.Decode(&pids); err == nil && len(pids) != len(ranks) {
				err = m.Unexpected()
			} else if err == nil {
				w.Started(pids)
			}
		case kindStdout, kindStderr:
			if err = running(rank); err == nil {
				w.Output(rank, m.Kind == kindStderr, data)
			}
		case kindTaken:
			n.unread.Taken()
		case kindJoined:
			w.Joined()
		case kindFence:
			w.Fence(m.Data)
		case kindAbort:
			var a Abort
			if err = m.Decode(&a); err == nil && running(a.Rank) == nil { // its children may outlive a rank
				w.Aborted(Abort{a.Rank, a.Code, clip(a.Message)})
			}
		case kindExit:
			var e Exit
			err = m.Decode(&e)
			if err = cmp.Or(err, running(e.Rank)); err == nil && e.Code != e.Code&0xff {
				err = m.Unexpected()
			} else if err == nil {
				exited[place], e.NotRun, e.Signal = true, clip(e.NotRun), clip(e.Signal)
				w.Exited(e)
			}
		case kindDone:
			if err = running(rank); err == nil && !exited[place] {
				err = m.Unexpected()
			} else if err == nil {
				done[place] = true
				w.Done(rank)
			}
		default:
			err = m.Unexpected()
		}
		if err != nil {
			return err
		}
	}
}

func numbered(n int, data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(data)), uint32(n)), data...)
}

// number undoes numbered, and gives -1 for what is too short.
func number(data []byte) (n int, rest []byte) {
	if len(data) < 4 {
		return -1, nil
	}
	return int(binary.BigEndian.Uint32(data)), data[4:]
}
