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
	flow    *Flow
	shell   connect.Process
	prelude prelude
	guard   *guard

	copying        sync.WaitGroup
	outErr, errErr error

	ctx    context.Context // ends when it is abandoned
	cancel context.CancelFunc
}

func startDirectly(ctx context.Context, contact tree.Contact, command Command, flow *Flow) (execution, error) {
	timeout := contact.Target.Patience()
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the login shell did not start within the connect time-out of %v", timeout))
	defer cancel()
	shell, err := contact.Direct.Start(ctx, exporting(command.environment())+preamble+command.Line)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	d := &direct{contact: contact, command: command, flow: flow, shell: shell}
	d.ctx, d.cancel = context.WithCancel(contact.Direct.Context())
	stop := context.AfterFunc(ctx, d.abandon)
	err = d.prepare()
	stop()
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		d.abandon()
		d.copying.Wait()
		return nil, err
	}
	return d, nil
}

// prepare does all that comes before the command is let go.
func (d *direct) prepare() error {
	d.guard = newGuard(d.ctx, d.contact, d.flow)
	d.copying.Go(func() { d.errErr = d.prelude.copyStderr(d.command.Stderr, d.shell.Stderr()) })
	d.prelude.readPid(d.shell.Stdout())
	if d.prelude.pid == 0 {
		_, err := d.shell.Wait()
		d.copying.Wait()
		return err
	}
	d.guard.watch(d.prelude.pid)
	return nil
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
	go d.feed()
	d.copying.Go(func() { d.outErr = connect.Pump(d.command.Stdout, d.shell.Stdout()) })
	copied := make(chan struct{})
	go func() {
		d.copying.Wait()
		close(copied)
	}()

	exit, err := d.shell.Wait()
	if err != nil {
		d.shell.Close()
		<-copied
		return ending{}, err
	}
	stopped, err := d.guard.dismiss()
	onlyDaemons := d.drain(copied)
	d.shell.Close()
	<-copied
	if cut := d.outputCut(); cut != nil && !onlyDaemons {
		err = cmp.Or(err, fmt.Errorf("the command ended, but its output may be cut short: %w", cut))
	}
	return ending{Exit: exit, Stopped: stopped}, err
}

func (d *direct) outputCut() error {
	for _, err := range []error{d.outErr, d.errErr} {
		if !errors.Is(err, io.EOF) {
			return err
		}
	}
	if d.flow.written.Load() < 32<<10 {
		return nil
	}
	// A server that hangs up on a backlog can look like the end of the output.
	return d.contact.Direct.RoundTrip(d.ctx)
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
	whole := d.flow.Feed(d.command.Stdin, func(piece []byte) error {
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
