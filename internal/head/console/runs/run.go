package runs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
	"github.com/huddle-hpc/huddle/internal/head/console/jobs"
	"github.com/huddle-hpc/huddle/internal/head/console/projects"
	"github.com/huddle-hpc/huddle/internal/job/mpi"
	"github.com/huddle-hpc/huddle/internal/job/place"
	"github.com/huddle-hpc/huddle/internal/slurm"
	"github.com/huddle-hpc/huddle/nodeset"
)

const (
	usualRanks, mostRanks, mostLocalRanks = 2, 64, 16
	mostMinutes                           = 240
	mostArgs                              = 64 << 10
)

var errStopped = errors.New("stopped")

// A Request says how to run a project. All of it is optional.
type Request struct {
	Ranks int `json:"ranks"`
	// Args are the project's own if they are left out.
	Args    []string `json:"args"`
	Minutes int      `json:"minutes"`
	Queue   string   `json:"queue"`
	Account string   `json:"account"`
}

// A State is how far a run has come.
type State string

// The states. The last three are final, and then the allocation has been given back.
const (
	None     State = "none"
	Waiting  State = "waiting" // for Slurm
	Starting State = "starting"
	Running  State = "running"
	Done     State = "done"
	Failed   State = "failed"
	Stopped  State = "stopped"
)

// A Status is a run at one moment.
type Status struct {
	ID string `json:"id"`
	Request
	State State `json:"state"`
	// Job is Slurm's id, and Why says in plain words why that waits.
	Job   string `json:"job,omitempty"`
	Why   string `json:"why,omitempty"`
	Nodes string `json:"nodes,omitempty"`
	// Seconds have passed since it got its nodes, up to its end.
	Seconds    float64 `json:"seconds"`
	Error      string  `json:"error,omitempty"`
	Exit       *int    `json:"exit,omitempty"`
	FailedRank *int    `json:"failed_rank,omitempty"`
	Output     Output  `json:"output"`
}

// A Run is one try of a project.
type Run struct {
	project  projects.Project
	settings *desk.Settings
	name     string // of Slurm's job, or empty without Slurm
	request  Request
	output   *transcript
	cancel   context.CancelCauseFunc
	ended    chan struct{}

	mu     sync.Mutex
	status Status
	began  time.Time
}

// prepare refuses what can be told at once.
func prepare(ctx context.Context, settings *desk.Settings, project projects.Project, kind string, in Request, minutes int) (*Run, error) {
	in.Ranks, in.Minutes = cmp.Or(in.Ranks, usualRanks), cmp.Or(in.Minutes, minutes)
	if in.Args == nil {
		in.Args = append([]string{}, project.Args...)
	}
	switch words := strings.Join(in.Args, " ") + in.Queue + in.Account; {
	case in.Ranks < 1 || in.Ranks > mostRanks:
		return nil, api.Errorf(http.StatusBadRequest, "a %s takes 1 to %d ranks; for more, submit a job", kind, mostRanks)
	case in.Minutes < 1 || in.Minutes > mostMinutes:
		return nil, api.Errorf(http.StatusBadRequest, "a %s takes 1 to %d minutes; for more, submit a job", kind, mostMinutes)
	case len(words) > mostArgs || strings.Contains(words, "\x00"):
		return nil, api.Errorf(http.StatusBadRequest, "the arguments may hold %d KiB, and no NUL", mostArgs>>10)
	}
	if _, err := os.Stat(project.Program); errors.Is(err, os.ErrNotExist) {
		return nil, api.Errorf(http.StatusConflict, "there is no program %s: build the project first", project.Program)
	}
	run := &Run{project: project, settings: settings, output: newTranscript(), ended: make(chan struct{})}
	state := Starting
	switch queues, err := settings.Slurm.Queues(ctx); {
	case errors.Is(err, slurm.ErrAbsent) && in.Ranks > mostLocalRanks:
		return nil, api.Errorf(http.StatusBadRequest, "without Slurm, a %s takes up to %d ranks", kind, mostLocalRanks)
	case errors.Is(err, slurm.ErrAbsent):
		in.Queue, in.Account = "", ""
	case err != nil:
		return nil, fmt.Errorf("%w, so nothing was run; try again later, or tell the administrator", err)
	default:
		run.name, state = kind+" of "+project.Name, Waiting
		if at := slices.IndexFunc(queues, func(q slurm.Queue) bool { return q.Name == in.Queue || in.Queue == "" && q.Default }); at >= 0 {
			in.Minutes = int(queues[at].Allows(time.Duration(in.Minutes) * time.Minute).Minutes())
		}
	}
	run.request, run.status = in, Status{ID: rand.Text(), Request: in, State: state}
	return run, nil
}

func (r *Run) carryOut(ctx context.Context, work Work) error {
	limit := time.Duration(r.request.Minutes) * time.Minute
	if r.name == "" {
		return r.on(ctx, cluster.Options{Local: 1}, limit, work)
	}
	held, err := r.settings.Slurm.Allocate(ctx, slurm.Wish{
		Name: r.name, Queue: r.request.Queue, Account: r.request.Account, Tasks: r.request.Ranks, Limit: limit,
		Waiting: func(id, reason string) { r.update(func(s *Status) { s.Job, s.Why = id, jobs.WhyWaiting(reason) }) },
	})
	if err != nil {
		return err
	}
	defer held.Release()
	r.update(func(s *Status) { s.Job, s.Why, s.State = held.ID(), "", Starting })
	inside, leave := context.WithCancel(ctx)
	defer leave()
	go func() { <-held.Gone; leave() }()
	err = r.on(inside, cluster.Options{Srun: true, Allocation: held.Env}, limit, work)
	// The ranks' own story is then of a signal or a lost node, which would mislead.
	if err != nil && !errors.As(err, new(timeLimit)) && ctx.Err() == nil && held.Revoked(ctx) {
		return fmt.Errorf("the allocation was ended by Slurm: job %s was cancelled, ran out of time, or lost a node", held.ID())
	}
	return err
}

type timeLimit time.Duration

func (t timeLimit) Error() string {
	return fmt.Sprintf("the time limit of %.0f min ran out", time.Duration(t).Minutes())
}

func (r *Run) on(ctx context.Context, options cluster.Options, limit time.Duration, work Work) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, timeLimit(limit))
	defer cancel()
	options.Agent = r.settings.Huddle
	c, err := cluster.Open(options)
	if err != nil {
		return err
	}
	defer c.Close()
	nodes, err := place.Ranks(c.Listing(), r.request.Ranks, place.Policy{})
	if err != nil {
		return err
	}
	job := mpi.Job{
		Programs:    []mpi.Program{{Args: append([]string{r.project.Program}, r.request.Args...), Folder: r.project.Folder}},
		Environment: os.Environ(),
		Notice:      r.output.note,
		Output: func(rank int) (_, _ io.Writer) {
			return r.output.writer(ctx, rank, "stdout"), r.output.writer(ctx, rank, "stderr")
		},
		Done: r.output.finish,
	}
	if options.Srun {
		job.Environment = slurm.WithoutStep(options.Allocation)
	}
	for _, node := range nodes {
		job.Ranks = append(job.Ranks, mpi.Rank{Node: node})
	}
	r.update(func(s *Status) { s.Nodes, r.began = nodeset.Of(nodes...).String(), time.Now() })
	defer r.update(func(s *Status) { s.Seconds, r.began = time.Since(r.began).Seconds(), time.Time{} })
	return work.Do(ctx, r, c, job)
}

// Begun says that the ranks have started.
func (r *Run) Begun() {
	r.update(func(s *Status) {
		if s.State == Starting { // a short job may have ended
			s.State = Running
		}
	})
}

func (r *Run) end(ctx context.Context, err error) {
	r.update(func(s *Status) {
		switch failure, known := errors.AsType[*mpi.Failure](err); {
		case err == nil:
			s.State, s.Exit = Done, new(0)
		case known:
			if s.State, s.Error, s.Exit = Failed, err.Error(), &failure.Code; failure.Rank >= 0 {
				s.FailedRank = &failure.Rank
			}
		case ctx.Err() != nil:
			s.State = Stopped
		default:
			s.State, s.Error = Failed, err.Error()
		}
		s.Why = ""
		close(r.ended)
	})
	r.cancel(nil)
}

func (r *Run) update(change func(*Status)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.status)
}

func (r *Run) state() (state State) {
	r.update(func(s *Status) { state = s.State })
	return state
}

func (r *Run) over() bool { return slices.Contains([]State{Done, Failed, Stopped}, r.state()) }

// look reads the output last, so that a final state comes with all of it.
func (r *Run) look(after int) (status Status) {
	r.update(func(s *Status) {
		if status = *s; !r.began.IsZero() {
			status.Seconds = time.Since(r.began).Seconds()
		}
	})
	status.Output = r.output.since(after)
	return status
}
