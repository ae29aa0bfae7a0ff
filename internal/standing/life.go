package standing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/internal/stored"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// retire tells a daemon that another has taken over. All versions must agree on it.
const retire = syscall.SIGUSR1

// prune tells a retired daemon that nodes have left its successor.
const prune = syscall.SIGUSR2

// Serve is the daemon. It returns at once if a sound one is standing. Otherwise it
// calls ready when it can be reached, with the reason if it could not take over all
// the nodes of the one before.
func Serve(ready func(lost error)) error {
	connect.RelaxTimers()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, retire, prune)
	ctx, end := context.WithCancelCause(context.Background())
	defer end(nil)
	d := &daemon{ctx: ctx, began: time.Now(), changed: make(chan struct{}, 1), nodes: map[string]*node{}, idle: defaultIdle}
	d.program, d.shrink = thisProgram(), time.AfterFunc(rest, shrink)

	unlock, err := lockFolder()
	if err != nil {
		return err
	}
	defer unlock()
	before, err := roster.Read()
	if err != nil && !errors.Is(err, roster.ErrNoTree) {
		return err
	}
	var lost error
	if before != nil {
		if sound, err := d.displace(before); sound || err != nil {
			return err
		}
		lost = d.adopt(before)
	}
	if err := enlist(); err != nil {
		return err
	}
	listener, err := listen()
	if err != nil {
		return err
	}
	if err := d.writer.Write(d.roster()); err != nil {
		return err
	}
	unlock()
	go d.accept(listener)
	ready(lost)

	d.stand(signals)
	listener.Close()
	// The roster goes last, since Down waits for that.
	return d.owning(func(current bool) error {
		end(errTakenDown)
		d.branches.Wait()
		if !current {
			return nil
		}
		socket, err := roster.Path("sock")
		return errors.Join(err, os.Remove(socket), d.writer.Remove())
	})
}

// displace gets the daemon before out of the way, unless it is this program and answers.
func (d *daemon) displace(before *roster.Roster) (sound bool, err error) {
	if before.Program != d.program {
		return false, tell(before, retire)
	}
	daemon, err := dial(d.ctx, patiently, 0)
	switch {
	case err == nil:
		daemon.close()
		return true, nil
	case errors.Is(err, errNoAnswer):
		return false, tell(before, syscall.SIGKILL)
	}
	return false, tell(before, retire)
}

// stand returns when it is time to end.
func (d *daemon) stand(signals <-chan os.Signal) {
	for retired := false; ; {
		d.mu.Lock()
		left := d.timeLeft()
		d.closing = d.connections == 0 && (retired || left <= 0)
		over := d.closing
		d.mu.Unlock()
		if over {
			return
		}
		select {
		case <-d.changed:
		case <-time.After(min(max(left, briefly/10), time.Minute)):
			// Once somebody has cleaned out the folder, no command can find this tree.
			d.publishing.Lock()
			retired = retired || !d.writer.IsCurrent()
			d.publishing.Unlock()
		case s := <-signals:
			if s == prune {
				d.prune()
			} else if retired = true; s != retire {
				d.update(func() { d.closing = true })
				return
			}
		}
	}
}

// prune takes out the nodes that the daemon's successor no longer has.
func (d *daemon) prune() {
	d.publishing.Lock()
	defer d.publishing.Unlock()
	if d.writer.IsCurrent() {
		return
	}
	successor, err := roster.Read()
	if err != nil {
		return
	}
	staying := maps.Collect(successor.Nodes())
	d.mu.Lock()
	names := slices.Collect(maps.Keys(d.nodes))
	d.mu.Unlock()
	d.takeOut(slices.DeleteFunc(names, func(name string) bool { return staying[name] != nil }))
}

// lockFolder makes daemons take turns at the socket's name and the roster.
func lockFolder() (unlock func(), err error) {
	path, err := roster.Path("lock")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), 3*patiently, fmt.Errorf("%s %w", path, stored.ErrLocked))
	defer cancel()
	file, err := stored.Lock(ctx, path)
	if err != nil {
		return nil, err
	}
	return func() { file.Close() }, nil
}

// owning calls do with whether the roster is still this daemon's, which cannot change meanwhile.
func (d *daemon) owning(do func(current bool) error) error {
	d.publishing.Lock()
	defer d.publishing.Unlock()
	if !d.writer.IsCurrent() {
		return do(false)
	}
	unlock, err := lockFolder()
	if err != nil {
		return cmp.Or(do(false), err)
	}
	defer unlock()
	return do(d.writer.IsCurrent())
}

// publish brings the roster up to date.
func (d *daemon) publish() error {
	return d.owning(func(current bool) error {
		if !current {
			return errReplaced
		}
		return d.writer.Write(d.roster())
	})
}

func (d *daemon) roster() roster.Roster {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := roster.Roster{Program: d.program, Idle: d.idle}
	var branches []*branch
	best := map[string]*branch{}
	for name, n := range d.nodes {
		n.mu.Lock()
		best[name] = n.places()[0].branch
		n.mu.Unlock()
		if !slices.Contains(branches, best[name]) {
			branches = append(branches, best[name])
		}
	}
	for _, b := range branches {
		plan := b.plan.Only(func(m tree.Member) bool { return best[roster.NameOf(m)] == b })
		if b.agent() == d.program {
			plan.Agent = "" // so that an upgrade sends itself
		}
		r.Plans = append(r.Plans, plan)
	}
	return r
}
