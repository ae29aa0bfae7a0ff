package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// A direct execution has no agent: the ssh server runs the command.
type direct struct {
	contact tree.Contact
	command Command
	flow    *flow
	shell   connect.Process
	prelude prelude
	guard   *guard

	ctx    context.Context // ends when it is abandoned
	cancel context.CancelFunc
}

func startDirectly(ctx context.Context, contact tree.Contact, command Command, flow *flow) (execution, error) {
	timeout := cmp.Or(contact.Target.Timeout, connect.DefaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the login shell did not start in %v", timeout))
	defer cancel()
	shell, err := contact.Direct.Start(ctx, exporting(command.environment())+preamble+command.Line)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	stop := context.AfterFunc(ctx, shell.Close)
	// Later, the server's answer might be stuck behind the command's output.
	startGuard, _ := contact.Direct.Reserve(ctx) // without it the guard logs in again
	d := &direct{contact: contact, command: command, flow: flow, shell: shell, prelude: readPrelude(shell)}
	if d.prelude.pid == 0 {
		_, err = shell.Wait()
	}
	stop()
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		shell.Close()
		return nil, err
	}
	d.ctx, d.cancel = context.WithCancel(contact.Direct.Context())
	d.guard = &guard{ctx: d.ctx, contact: contact, start: startGuard, session: d.prelude.pid, decided: make(chan struct{})}
	return d, nil
}

func (d *direct) stop() { d.guard.trip() }

func (d *direct) abandon() {
	d.cancel()
	d.shell.Close()
}

func (d *direct) wait() (ending, error) {
	defer d.abandon()
	if d.prelude.pid == 0 {
		exit, err := d.shell.Wait()
		return d.prelude.refusal(exit, d.command.Stdout, d.command.Stderr), err
	}
	letGo(d.shell)
	var guarding sync.WaitGroup
	var stopped bool
	var guardErr error
	guarding.Go(func() { stopped, guardErr = d.guard.keep() })
	go d.feed()
	var copying sync.WaitGroup
	var outErr, errErr error
	copying.Go(func() { outErr = connect.Pump(d.command.Stdout, d.shell.Stdout()) })
	copying.Go(func() { errErr = connect.Pump(d.command.Stderr, d.shell.Stderr()) })
	copied := make(chan struct{})
	go func() {
		copying.Wait()
		close(copied)
	}()

	exit, err := d.shell.Wait()
	if err != nil {
		d.shell.Close()
		<-copied
		return ending{}, err
	}
	d.guard.dismiss()
	guarding.Wait()
	err = guardErr
	onlyDaemons := d.drain(copied)
	d.shell.Close()
	<-copied
	for _, cut := range []error{outErr, errErr} {
		if !errors.Is(cut, io.EOF) && !onlyDaemons {
			err = cmp.Or(err, fmt.Errorf("the command ended, but its output was cut short: %w", cut))
		}
	}
	return ending{Exit: exit, Stopped: stopped}, err
}

// drain waits for the end of the output, or until all that is left open belongs
// to a daemon. A server with a backlog sends whole packets between its replies, so
// next to nothing over two round trips means that the command's own output is in.
func (d *direct) drain(copied <-chan struct{}) (onlyDaemons bool) {
	atExit := d.flow.written.Load()
	for pause := linger; !d.flow.await(copied, pause); pause = tick {
		before, idle := d.flow.written.Load(), d.flow.writing.Load() == 0
		if before-atExit > maxInFlight {
			return true
		}
		// If a round trip fails, the output is about to end with the same error.
		answered := d.contact.Direct.RoundTrip(d.ctx) == nil && !d.flow.await(copied, tick) && d.contact.Direct.RoundTrip(d.ctx) == nil
		if answered && idle && d.flow.writing.Load() == 0 && d.flow.written.Load()-before < 4<<10 {
			return true
		}
	}
	return false
}

// feed keeps about a second of input on its way. The guard's heartbeats share the
// connection, and on a slow link they would be late behind more.
func (d *direct) feed() {
	burst, sent := 16<<10, 0
	whole := d.flow.feed(d.command.Stdin, func(piece []byte) error {
		if _, err := d.shell.Stdin().Write(piece); err != nil {
			return err
		}
		if sent += len(piece); sent < burst {
			return nil
		}
		began := time.Now()
		err := d.contact.Direct.RoundTrip(d.ctx)
		if sent = 0; time.Since(began) < time.Second/2 {
			burst = min(2*burst, 1<<20)
		} else {
			burst = max(burst/2, 16<<10)
		}
		return err
	})
	if whole {
		d.shell.Stdin().Close()
	}
}
