// Package srun reaches the nodes of a Slurm allocation through job steps, so that its
// limits and accounting hold and scancel ends everything.
//
// One step covers all nodes that have the same number of GPUs.
//
// srun cannot give each task an input of its own, so each
// task calls back over TCP, as Slurm's own daemons do, and both ends show a secret that
// went through srun's input. A node that cannot do that, or is logged in to again, gets
// a step of its own and talks through srun.
package srun

import (
	"context"
	"fmt"
	"os/exec"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

// Timeout suits a login through srun, which may wait for a busy controller or a prolog.
const Timeout = time.Minute

// stepGrace is how long a step may take to end by itself, and so count as completed.
const stepGrace = 2 * time.Second

// A Connector must be closed.
type Connector struct {
	job   slurm.Job
	steps map[string]*step // by node
}

// New returns a connector for some of a job's nodes, and starts no step. gpus is nil
// if steps inherit the job's request.
func New(job slurm.Job, nodes []string, gpus map[string]int) (*Connector, error) {
	if _, err := exec.LookPath("srun"); err != nil {
		return nil, fmt.Errorf("this is Slurm job %s, but srun is not on PATH; use --connect to reach its nodes otherwise", job.ID)
	}
	c := &Connector{job: job, steps: map[string]*step{}}
	alike := map[int]*step{}
	for _, node := range nodes {
		if c.steps[node] != nil { // under two names
			continue
		}
		count, counted := gpus[node]
		if !counted {
			count = slurm.Inherited
		}
		if alike[count] == nil {
			alike[count] = newStep(job, count)
		}
		c.steps[node] = alike[count]
		c.steps[node].add(node)
	}
	return c, nil
}

// Login implements connect.Connector.
func (c *Connector) Login(ctx context.Context, target connect.Target) (connect.Login, error) {
	step := c.steps[target.Host]
	if step == nil {
		return nil, fmt.Errorf("it is not a node of Slurm job %s", c.job.ID)
	}
	if login, err := step.await(ctx, target); login != nil || err != nil {
		return login, err
	}
	return &ownStep{job: c.job, step: slurm.Step{Nodes: []string{target.Host}, GPUs: step.GPUs, Unbuffered: true}}, nil
}

// Delegate implements connect.Connector.
func (c *Connector) Delegate(connect.Target) (connect.Ticket, connect.Asker, error) {
	return connect.Ticket{}, nil, connect.ErrRootOnly
}

// Identify implements connect.Identifier.
func (c *Connector) Identify(_ context.Context, target connect.Target) (string, error) {
	return "srun " + c.job.ID + " " + target.Host, nil
}

// Close waits for the steps to end, after the logins have been closed.
func (c *Connector) Close() {
	var closing sync.WaitGroup
	for node, step := range c.steps {
		if node == step.Nodes[0] {
			closing.Go(step.close)
		}
	}
	closing.Wait()
}

// A launcher is a running srun.
type launcher struct{ *connect.Child }

// launch keeps srun from hearing of this program's death, at which it would kill the
// agents before they had cleaned up. They notice by themselves.
func launch(job slurm.Job, step slurm.Step, argv ...string) (launcher, error) {
	words, env := job.Command(step, argv...)
	cmd := exec.Command("/bin/sh", append([]string{"-c", `trap : TERM; "$@"; exit`, "sh"}, words...)...)
	cmd.Env = env
	child, err := connect.Spawn(cmd)
	return launcher{child}, err
}

func (l launcher) Close() {
	l.Stdin().Close()
	select {
	case <-l.Done():
	case <-time.After(stepGrace):
	}
	l.Child.Close()
}

// An ownStep is a login that runs srun for one node.
type ownStep struct {
	job  slurm.Job
	step slurm.Step

	mu      sync.Mutex
	started []launcher
}

func (o *ownStep) Start(_ context.Context, line string) (connect.Process, error) {
	l, err := launch(o.job, o.step, "/bin/sh", "-c", line)
	if err != nil {
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.started = append(o.started, l)
	return l, nil
}

func (o *ownStep) Files() int { return connect.SpawnFiles }

func (o *ownStep) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, l := range o.started {
		l.Close()
	}
}
