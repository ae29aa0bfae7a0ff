package tree

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/deploy"
	"github.com/huddle-hpc/huddle/internal/link"
)

// A Service handles one stream on a node, which is closed with the error it
// returns. When the stream's context ends it must end its work and return.
type Service func(*link.Stream) error

// An Agent is the tree's part of a node.
type Agent struct {
	Services  map[string]Service
	Redeemers map[string]connect.Redeemer // by the kind of ticket
	Machine   Machine
}

// Serve speaks to the parent until the link or ctx ends, and returns once every
// service has cleaned up.
func (a Agent) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	reader := bufio.NewReader(in)
	var silence time.Duration
	greeted := make(chan error, 1)
	go func() {
		var err error
		silence, err = deploy.Greet(reader, out, a.Machine.Files)
		greeted <- err
	}()
	select {
	case <-ctx.Done():
		return nil
	case err := <-greeted:
		if err != nil {
			return err
		}
	}
	r := newRelay(a)
	var handlers sync.WaitGroup
	l := link.New(reader, out, silence, func(stream *link.Stream) {
		handlers.Go(func() { stream.Close(a.handle(r, stream)) })
	})
	select {
	case <-ctx.Done():
	case <-l.Context().Done():
	}
	l.Close(link.ErrClosed)
	handlers.Wait()
	if err := context.Cause(l.Context()); !errors.Is(err, link.ErrClosed) {
		return err
	}
	return nil
}

func (a Agent) handle(r *relay, stream *link.Stream) error {
	var to address
	if err := json.Unmarshal(stream.Header, &to); err != nil {
		return err
	}
	switch {
	case len(to.Hops) > 0:
		return r.forward(stream, to)
	case to.Service == loginService:
		return r.login(stream)
	case to.Service == windowService:
		return r.reportWindow(stream)
	case to.Service == lendService:
		return deploy.Lend(stream)
	}
	if err := stream.Send(kindAccepted, nil); err != nil {
		return err
	}
	if service := a.Services[to.Service]; service != nil {
		return service(stream)
	}
	return fmt.Errorf("the agent has no service %q", to.Service)
}
