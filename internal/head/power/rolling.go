package power

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/await"
	"github.com/huddle-hpc/huddle/internal/head/batch"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/fleet"
	"github.com/huddle-hpc/huddle/internal/head/status"
	"github.com/huddle-hpc/huddle/internal/job/check"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

const (
	rollOwner = "reboot"
	// settling is how long a system that has just started may fail its checks.
	settling = 2 * time.Minute
)

var errUntouched = errors.New("it was left as it is")

// Rolling is how to reboot a few nodes at a time.
type Rolling struct {
	AtOnce int
	// Limit is how long a node may take to come back well. Its jobs may take as long as they do.
	Limit time.Duration
	// Step is told what a node is waiting for. Calls may be concurrent.
	Step func(node, step string)
}

type roll struct {
	*Job
	Rolling
	slurm slurm.Client
}

// Roll carries a Reboot out in place of Run. Each node is drained, and once its jobs have
// ended it is rebooted, checked and resumed. After a failure, or when ctx ends, no other is
// rebooted. A node stays drained only if it was told to reboot, now or earlier, and was not then found well.
func (j *Job) Roll(ctx context.Context, how Rolling) ([]Result, error) {
	described := j.Nodes[0].Cluster
	r := &roll{j, how, batch.Client(j.paths, described)}
	if err := r.slurm.Ping(ctx); err != nil && (described.NamesSlurm() || !errors.Is(err, slurm.ErrAbsent)) {
		return nil, fmt.Errorf("nothing was rebooted, since jobs may be running: %w", err)
	}
	going, stop := context.WithCancel(ctx)
	defer stop()
	var working sync.WaitGroup
	room := make(chan struct{}, how.AtOnce)
	for _, m := range j.machines {
		if m.ended() {
			j.end(m, m.result.State, "", m.result.Err)
			continue
		}
		room <- struct{}{}
		working.Go(func() {
			defer func() { <-room }()
			switch err := r.one(ctx, going, m.node); {
			case err == nil:
				j.end(m, cluster.OK, "rebooted and checked", nil)
			case errors.Is(err, errUntouched), ctx.Err() != nil:
				j.end(m, cluster.Cancelled, "", err)
			default:
				stop()
				j.end(m, cluster.Failed, "", err)
			}
		})
	}
	working.Wait()
	return j.results(), nil
}

// one gives the order to reboot only while going lasts.
func (r *roll) one(ctx, going context.Context, n *config.Node) error {
	if going.Err() != nil {
		return errUntouched
	}
	lasting := context.WithoutCancel(ctx)
	hold := func(why string) error {
		return patiently(lasting, func() error { return r.slurm.Drain(lasting, n.Name, rollOwner, why) })
	}
	release := func() error {
		if err := patiently(lasting, func() error { return r.slurm.Release(lasting, n.Name, rollOwner) }); err != nil {
			return fmt.Errorf("it may still be drained: %w", err)
		}
		return nil
	}
	// A node that an earlier run left drained has still not been found well.
	undo := release
	if err := patiently(lasting, func() error {
		found, err := r.slurm.Nodes(lasting, n.Name)
		for _, node := range found {
			if why, held := node.Holds()[rollOwner]; held {
				undo = func() error { return hold(why) }
			}
		}
		return err
	}); err != nil {
		return err
	}
	system, started, queued, err := r.empty(going, n)
	if going.Err() != nil {
		return cmp.Or(undo(), errUntouched)
	} else if err != nil {
		return errors.Join(err, undo())
	}
	if err = r.reboot(ctx, n); err == nil {
		err = r.comeBack(ctx, n, system, started, queued)
	}
	if err == nil {
		return release()
	} else if queued && hold("failed: "+err.Error()) == nil {
		err = fmt.Errorf("%w; it stays drained", err)
	}
	return err
}

// patiently outlasts a restart of the controller, and needs no Slurm.
func patiently(ctx context.Context, call func() error) error {
	for began := time.Now(); ; {
		if err := call(); errors.Is(err, slurm.ErrAbsent) {
			return nil
		} else if !errors.Is(err, slurm.ErrDown) || time.Since(began) > time.Minute || !await.Pause(ctx, time.Second) {
			return err
		}
	}
}

// empty drains a node and waits for its jobs. It returns what tells its system and its slurmd from the next.
func (r *roll) empty(ctx context.Context, n *config.Node) (system string, started time.Time, queued bool, err error) {
	for told := false; ; told = true {
		var found []slurm.Node
		var suspended bool
		// Each time, since a person may resume it meanwhile.
		err = patiently(ctx, func() (err error) {
			if err = r.slurm.Drain(ctx, n.Name, rollOwner, "rolling"); err == nil {
				found, err = r.slurm.Nodes(ctx, n.Name)
			}
			if queued = len(found) > 0; queued {
				started, err = r.slurm.Started(ctx, n.Name)
			}
			if queued && err == nil {
				suspended, err = r.slurm.Suspended(ctx, n.Name)
			}
			return err
		})
		if err != nil || !queued || !found[0].Busy() && !suspended {
			break
		} else if !told {
			r.Step(n.Name, "waiting for its jobs")
		}
		await.Pause(ctx, time.Second)
	}
	if err == nil {
		system, err = r.system(ctx, n)
	}
	return system, started, queued, err
}

func (r *roll) system(ctx context.Context, n *config.Node) (string, error) {
	var result cluster.Result
	if err := r.ssh(ctx, []string{n.Name}, identify, func(r cluster.Result) { result = r }); err != nil {
		return "", err
	} else if result.State != cluster.OK {
		return "", errors.New(result.Cause())
	}
	return strings.TrimSpace(string(result.Stdout)), nil
}

func (r *roll) reboot(ctx context.Context, n *config.Node) error {
	r.Step(n.Name, "rebooting")
	request := r.Request
	request.Nodes, request.Done = []*config.Node{n}, nil
	job, err := Prepare(r.paths, request)
	if err != nil {
		return err
	}
	return job.Run(ctx)[0].Err
}

func (r *roll) comeBack(parent context.Context, n *config.Node, oldSystem string, oldStart time.Time, queued bool) error {
	ctx, cancel := context.WithTimeout(parent, r.Limit)
	defer cancel()
	until := func(ctx context.Context, try func() error) (err error) {
		for {
			if latest := try(); latest == nil || ctx.Err() == nil || err == nil {
				err = latest
			}
			if err == nil || !await.Pause(ctx, time.Second) {
				return err
			}
		}
	}
	err := until(ctx, func() error {
		if system, err := r.system(ctx, n); err != nil || system == oldSystem {
			return cmp.Or(err, errors.New("it has not gone down"))
		} else if err := r.isServed(ctx, n); err != nil || !queued {
			return err
		} else if started, err := r.slurm.Started(ctx, n.Name); err != nil || started.IsZero() || started.Equal(oldStart) {
			return cmp.Or(err, errors.New("its slurmd has not called the controller"))
		}
		return nil
	})
	if parent.Err() != nil {
		return errors.New("it was told to reboot, and is not yet back")
	} else if err != nil {
		return fmt.Errorf("it is not back after %v: %w", r.Limit, err)
	}
	r.Step(n.Name, "checking")
	settled, cancel := context.WithTimeout(ctx, settling)
	defer cancel()
	return until(settled, func() error { return r.check(parent, n) })
}

// isServed waits for serve, if that runs, to have given the node its files.
func (r *roll) isServed(ctx context.Context, n *config.Node) error {
	report, err := status.Read(ctx, r.paths, []*config.Node{n})
	if err != nil || !report.Serving {
		return err
	}
	if now := report.Nodes[0]; now.Stage != board.Ready || now.Stale == fleet.Updating {
		return errors.New(strings.TrimSpace(fmt.Sprintf("its stage is %s %s", now.Stage, now.Notes())))
	}
	return nil
}

func (r *roll) check(ctx context.Context, n *config.Node) error {
	c, err := r.open([]string{n.Name}, false)
	if err != nil {
		return err
	}
	defer c.Close()
	reports, err := check.Nodes(ctx, c, check.Options{})
	if reports != nil && reports[0].State != cluster.OK {
		return fmt.Errorf("it fails its check: %s", reports[0].Cause())
	}
	return err
}
