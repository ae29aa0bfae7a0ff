package batch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/exec"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// Scripts for a node that the head has logged in to. Their shell's parent is the agent.
const (
	// Without systemd, nothing else starts the daemons after a reboot.
	wakeScript = `PATH=$PATH:/usr/local/sbin:/usr/sbin; [ -d /run/systemd/system ] || [ ! -x ` + nodeScript + ` ] || ` + nodeScript + " start >&2\n"
	copyScript = `to=` + AgentCopy + `; mkdir -p -m 755 ${to%/*} && { cmp -s /proc/$PPID/exe $to || { install /proc/$PPID/exe $to.new && mv $to.new $to; }; } || exit` + "\n"
	sizeScript = "slurmd -C"

	visitsAtOnce = 64
	visitAgain   = 30 * time.Second
	storeAgain   = 10 * time.Second
)

// A visit is one to a node during one login.
type visit struct {
	login   time.Time
	worker  bool
	again   time.Time // zero if it went well
	trouble string
}

// A learner finds the sizes of the nodes, once for each login.
type learner struct {
	*Keeper

	mu     sync.Mutex
	visits map[string]visit
	found  machines // and not yet served
	// unserved is why they are not, if that has failed.
	unserved string
	retryAt  time.Time
}

func (k *Keeper) learn(ctx context.Context) {
	l := &learner{Keeper: k, visits: map[string]visit{}, found: machines{}}
	var visiting sync.WaitGroup
	defer visiting.Wait()
	room := make(chan struct{}, visitsAtOnce)
	var stored time.Time
	for tick := time.Tick(time.Second); await(ctx, tick); {
		c := k.Served()
		for _, n := range c.Nodes {
			if len(n.Cluster.Queues) > 0 && len(room) < cap(room) && l.claim(n) {
				room <- struct{}{}
				visiting.Go(func() { l.visit(ctx, n); <-room })
			}
		}
		// Each change restarts every slurmd, so a large cluster gathers them for longer.
		if time.Since(stored) > time.Duration(len(c.Nodes))*20*time.Millisecond && l.store(ctx, c) {
			stored = time.Now()
		}
	}
}

func await(ctx context.Context, tick <-chan time.Time) bool {
	select {
	case <-ctx.Done():
	case <-tick:
	}
	return ctx.Err() == nil
}

// claim says whether a visit is due, and keeps a second from starting.
func (l *learner) claim(n *config.Node) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	record, last, worker := l.Board.Get(n.Name), l.visits[n.Name], n.Cluster.Slurm.Workers.Contains(n.Name)
	isDone := last.login.Equal(record.Since) && last.worker == worker && (last.again.IsZero() || time.Now().Before(last.again))
	if record.Stage != board.Ready || isDone || !n.Cluster.Slurm.Has(n.Name) {
		return false
	}
	l.visits[n.Name] = visit{login: record.Since, worker: worker, trouble: last.trouble}
	return true
}

func (l *learner) visit(ctx context.Context, n *config.Node) {
	script, worker := wakeScript, n.Cluster.Slurm.Workers.Contains(n.Name)
	if worker && n.Image == "" {
		script = copyScript + script
	}
	if worker {
		script += sizeScript
	}
	var m machine
	out, err := l.ask(ctx, n.Name, script)
	if err == nil && worker {
		m, err = parseMachine(out)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := l.visits[n.Name]; err != nil && ctx.Err() == nil {
		if last.trouble != err.Error() {
			l.Log(fmt.Sprintf("%s: not ready for Slurm: %v", n.Name, err))
		}
		last.again, last.trouble = time.Now().Add(visitAgain), err.Error()
		l.visits[n.Name] = last
	} else if err == nil && worker {
		m.MAC = n.MAC.String()
		l.found[n.Name] = m
	}
}

func (l *learner) ask(ctx context.Context, node, script string) (string, error) {
	var stdout, stderr connect.Tail
	var outcome service.Outcome
	err := l.Call(ctx, node, exec.Name, func(stream *link.Stream) {
		outcome = exec.Run(ctx, tree.Contact{Stream: stream}, exec.Command{Line: script, Node: node, Stdout: &stdout, Stderr: &stderr, Timeout: 2 * time.Minute})
	})
	if err = cmp.Or(err, outcome.Err); err == nil && outcome.Exit != (connect.Exit{}) {
		err = fmt.Errorf("%.300q", strings.TrimSpace(string(stderr.Bytes())))
	}
	return string(stdout.Bytes()), err
}

// store has what is new served, and says whether there was any.
func (l *learner) store(ctx context.Context, c *config.Cluster) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.found) == 0 || time.Now().Before(l.retryAt) {
		return false
	}
	old, damaged, err := readMachines(l.Paths, c)
	next := machines{}
	for _, n := range c.Nodes {
		was, known := old.of(n)
		if m, found := l.found.of(n); found && (!known || m.outgrows(was)) {
			next[n.Name] = m
		} else if known {
			next[n.Name] = was
		}
	}
	if err == nil && (damaged || !maps.Equal(old, next)) {
		if err = next.write(l.Paths); err == nil && damaged {
			l.Log(machinesPath(l.Paths) + " was damaged, and is made anew from the sizes that Slurm has")
		}
	} else if err == nil && l.unserved == "" {
		clear(l.found)
		return false
	}
	if err == nil {
		l.Follow(ctx) // before any slurmd starts, and is given a job under its old size
		err = l.Reload()
	}
	if err == nil {
		l.unserved, l.retryAt = "", time.Time{}
		clear(l.found)
	} else if l.retryAt = time.Now().Add(storeAgain); err.Error() != l.unserved {
		l.unserved = err.Error()
		l.Log("the nodes' sizes are not given to Slurm, which is tried again: " + l.unserved)
	}
	return true
}
