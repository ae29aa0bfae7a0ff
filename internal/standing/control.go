package standing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// defaultIdle is how long a tree stands after its last command.
const defaultIdle = time.Hour

// A Join says how nodes join the standing tree.
type Join struct {
	// Idle, unless zero, replaces the time for which the tree stands unused.
	Idle time.Duration
	// Limit is the most logins at once, or zero.
	Limit  int
	Prompt connect.Prompter
	// Done is called, perhaps concurrently, for each node that joins or cannot.
	Done func(node string, contact tree.Contact, err error)
}

// Join adds the Tree's nodes to the standing tree, which it starts if need be. This
// program must be huddle. After an error, Done may have been called for only some nodes.
func (t *Tree) Join(ctx context.Context, j Join) error {
	daemon, err := reachDaemon(ctx)
	if err != nil {
		return err
	}
	defer daemon.close()
	errs := make([]error, len(t.ways))
	var joining sync.WaitGroup
	for i, w := range t.ways {
		joining.Go(func() { errs[i] = j.send(ctx, daemon, w) })
	}
	joining.Wait()
	return cmp.Or(errs...)
}

func (j Join) send(ctx context.Context, daemon *connection, w *way) error {
	order := joining{Plan: w.plan, Idle: j.Idle, Limit: j.Limit}
	order.Plan.Agent, _ = w.agents.Path()
	if order.Plan.Dir == "" {
		order.Plan.Dir, _ = os.Getwd() // if it is gone, so are the files in it
	}
	for _, variable := range os.Environ() {
		order.Env = append(order.Env, []byte(variable))
	}
	stream, err := daemon.ask(ctx, verbJoin)
	if err == nil {
		err = sendLarge(stream, order)
	}
	for err == nil {
		var m link.Message
		var a arrival
		if m, err = stream.Recv(); err != nil {
			break
		}
		if m.Kind == kindPrompt {
			err = j.answer(ctx, stream, string(m.Data))
		} else if err = m.Decode(&a); err == nil {
			var failure error
			if a.Error != "" {
				failure = errors.New(a.Error)
			}
			j.Done(w.plan.Members[a.Index].Name, tree.Contact{Via: a.Via, Login: a.Login}, failure)
		}
	}
	return unlessEOF(err)
}

func (j Join) answer(ctx context.Context, stream *link.Stream, prompt string) error {
	secret, err := j.Prompt(ctx, prompt)
	if err != nil {
		return stream.Send(kindNoSecret, []byte(err.Error()))
	}
	return stream.Send(kindSecret, []byte(secret))
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("the standing tree: %w", err)
}

// dialStanding outwaits a daemon that is just ending or being replaced.
func dialStanding(ctx context.Context) (*connection, error) {
	for began := time.Now(); ; time.Sleep(briefly / 20) {
		standing, err := roster.Read()
		if err != nil {
			return nil, err
		}
		daemon, err := dial(ctx, patiently, 0)
		if err == nil {
			return daemon, nil
		}
		if time.Since(began) >= patiently {
			return nil, fmt.Errorf("the standing tree, process %d, cannot be reached (%w); huddle up replaces it, and huddle down ends it", standing.Pid, err)
		}
	}
}

// call sends one request to the daemon that is standing, and lets talk do the rest.
func call(ctx context.Context, verb string, talk func(*link.Stream) error) error {
	daemon, err := dialStanding(ctx)
	if err != nil {
		return err
	}
	defer daemon.close()
	stream, err := daemon.ask(ctx, verb)
	if err != nil {
		return err
	}
	return talk(stream)
}

// Leave takes nodes, named as in the roster, out of the standing tree, and ends the work on them.
func Leave(ctx context.Context, names []string) error {
	defer func() { _ = tellAll(enlisted(), prune) }() // only those that are gone cannot be told
	return call(ctx, verbLeave, func(stream *link.Stream) error {
		err := sendLarge(stream, names)
		if err == nil {
			_, err = stream.Recv()
		}
		return unlessEOF(err)
	})
}

// tell signals the daemon, which the kernel has just named as the holder of the roster.
func tell(standing *roster.Roster, signal syscall.Signal) error {
	if standing.Pid == 0 {
		return errors.New("the standing tree belongs to another container; use huddle there, or set TMPDIR")
	}
	return tellAll([]int{standing.Pid}, signal)
}
