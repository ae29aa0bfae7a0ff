package debugger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/runs"
	"github.com/huddle-hpc/huddle/internal/job/debug"
	"github.com/huddle-hpc/huddle/internal/job/mpi"
	"github.com/huddle-hpc/huddle/internal/job/stacks"
)

const (
	// A gdb that is silent for five times patience is shown as busy.
	patience = 2 * time.Second
	// gathering lets ranks that stop at about the same time be drawn once.
	gathering = 30 * time.Millisecond
)

// traps are where MPI, gfortran and Go give up without a signal. A program has only some of them.
var traps = []string{"PMPI_Abort", "_gfortran_runtime_error_at", "_gfortran_runtime_error", "_gfortran_error_stop_string",
	"_gfortran_error_stop_numeric", "runtime.fatalpanic"}

type session struct {
	// These are fixed before the run has begun.
	life   context.Context
	gdb    *debug.Session
	all    []int
	folder string

	// A rank that is answering one question would miss the next, so all take turns.
	turn   chan struct{}
	drawn  []debug.Answer
	losses error

	mu      sync.Mutex
	picture picture
}

func newSession(places []Place) *session {
	s := &session{turn: make(chan struct{}, 1), picture: picture{Breakpoints: []Breakpoint{}}}
	for _, place := range places {
		s.picture.Breakpoints = append(s.picture.Breakpoints, Breakpoint{Place: place})
	}
	return s
}

func (s *session) inTurn(ctx context.Context, work func() error) error {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { <-s.turn }()
	err := work()
	if errors.Is(err, debug.ErrNoneStopped) {
		return api.Errorf(http.StatusConflict, "%w", err)
	}
	return err
}

func (s *session) Do(ctx context.Context, run *runs.Run, c *cluster.Cluster, job mpi.Job) (err error) {
	if s.folder, err = filepath.EvalSymlinks(job.Programs[0].Folder); err != nil {
		return err
	}
	if s.gdb, err = debug.Launch(ctx, c, job, debug.Options{Patience: patience, Sources: s.folder}); err != nil {
		if lack, more, found := strings.Cut(err.Error(), ", or name it with --gdb"); found { // a page has no such flag
			return errors.New(lack + more)
		}
		return err
	}
	defer s.gdb.Close()
	s.life = ctx
	s.all, _ = s.gdb.Select("all") // it cannot fail
	s.setOut()
	run.Begun()
	for {
		changed, over := s.gdb.Changed(), false
		if err := s.inTurn(ctx, func() error { over = s.draw(false); return s.losses }); err != nil {
			return cmp.Or(s.gdb.Failure(), err)
		}
		if over {
			return s.gdb.Verdict(ctx)
		}
		select {
		case <-changed:
			time.Sleep(gathering)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// setOut runs to the first breakpoint. Without one that works, the ranks stay at main.
func (s *session) setOut() {
	s.draw(true)
	for _, function := range traps {
		_ = s.gdb.Trap(s.life, function)
	}
	var places []Place
	for _, b := range s.look().Breakpoints {
		places = append(places, b.Place)
	}
	_ = s.setBreakpoints(places) // each says what went wrong with it
	now := s.look()
	works := func(b Breakpoint) bool { return b.At > 0 }
	reached := func(b Breakpoint) bool { return works(b) && now.Groups[0].Frame.Place == Place{b.Path, b.At} }
	if slices.ContainsFunc(now.Breakpoints, works) && !slices.ContainsFunc(now.Breakpoints, reached) {
		_ = s.resume(s.all, "continue") // ranks that could not stay where they are
	}
}

func complaint(a debug.Answer) string {
	return fmt.Sprintf("rank %s: %s", stacks.FormatRanks(a.Ranks), a.Error)
}
