package debug

// These calls are for programs. Their texts reach gdb as quoted arguments, and never as commands.

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/huddle-hpc/huddle/internal/job/debug/mi"
)

// A Scope is each rank's frame at a line. The zero Scope is the selected frame.
type Scope struct {
	File string
	Line int
	// Repeat is how many of the frame's callers are at that line too, as in recursion.
	Repeat int
}

// callIn leaves the selected frame as it was.
func (r *rank) callIn(scope Scope, command string) (mi.Record, error) {
	if scope == (Scope{}) {
		return r.call(command)
	}
	frames, _, _ := r.stack(maxFrames)
	var depths []int
	for depth, f := range slices.Backward(frames) {
		if f.File == scope.File && f.Line == scope.Line {
			depths = append(depths, depth)
		}
	}
	if scope.Repeat < 0 || scope.Repeat >= len(depths) {
		return mi.Record{}, errors.New("not in this call")
	}
	selected, err := r.call("-stack-info-frame")
	if err != nil {
		return selected, err
	}
	const choose = "-stack-select-frame "
	defer func() { _, _ = r.call(fmt.Sprint(choose, selected.Get("frame").Int("level"))) }()
	if record, err := r.call(fmt.Sprint(choose, depths[scope.Repeat])); err != nil {
		return record, err
	}
	return r.call(command)
}

// Evaluate gives an expression's value in a scope, once for each value. A function that it calls
// stops at no breakpoint, which would leave the rank there. Afterwards all are enabled.
func (s *Session) Evaluate(ctx context.Context, ranks []int, scope Scope, expression string) ([]Answer, error) {
	if len(expression) > MaxCommand {
		return nil, fmt.Errorf("the expression is longer than %d KiB", MaxCommand>>10)
	}
	return s.ask(ctx, ranks, request{name: expression, work: func(r *rank) error {
		_, _ = r.call("-break-disable")
		defer func() {
			if _, err := r.call("-break-enable"); err != nil { // an interrupt may have come late
				_, _ = r.call("-break-enable")
			}
		}()
		// With the blank, gdb cannot take it for an option.
		record, err := r.callIn(scope, "-data-evaluate-expression "+mi.Quote(" "+expression))
		if err == nil {
			s.update(func() { r.print("$ = " + record.String("value") + "\n") })
		}
		return err
	}})
}

// Break sets a breakpoint on all ranks, running or not. It returns the number, and the line
// that gdb chose, which is the next with code. With an error, some ranks may still have it.
func (s *Session) Break(ctx context.Context, file string, line int) (number, chosen int, _ error) {
	return s.insert(ctx, fmt.Sprint("--source ", mi.Quote(file), " --line ", line))
}

// Trap has the ranks stop as [Trapped] in a function by which programs give up, such as MPI_Abort.
func (s *Session) Trap(ctx context.Context, function string) error {
	number, _, err := s.insert(ctx, "--function "+mi.Quote(function))
	s.update(func() { s.traps = append(s.traps, number) })
	return err
}

// Clear removes a breakpoint from all ranks.
func (s *Session) Clear(ctx context.Context, number int) error {
	return s.everywhere(ctx, func(r *rank) error {
		_, err := r.call(fmt.Sprint("-break-delete ", number))
		return err
	})
}

func (s *Session) insert(ctx context.Context, place string) (number, line int, _ error) {
	var set mi.Value
	err := s.everywhere(ctx, func(r *rank) error {
		record, err := r.call("-break-insert " + place)
		if err == nil {
			s.update(func() { r.numbered(record); set = record.Get("bkpt") })
		}
		return err
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if places := set.Get("locations").Items; len(places) > 0 {
		return set.Int("number"), places[0].Int("line"), err
	}
	return set.Int("number"), set.Int("line"), err
}

// everywhere returns the first complaint, unless every rank that lives has done the work.
func (s *Session) everywhere(ctx context.Context, work func(*rank) error) error {
	var free []int
	s.update(func() {
		for _, r := range s.ranks {
			if !r.busy {
				free = append(free, r.Rank)
			}
		}
	})
	outcomes := map[int]error{}
	_, err := s.ask(ctx, free, request{whileRunning: true, work: func(r *rank) error {
		err := work(r)
		s.update(func() { outcomes[r.Rank] = err })
		return nil
	}})
	// Work on breakpoints is slow in a large program, but always ends.
	asked := s.pick(free)
	s.until(ctx, func() bool {
		return !slices.ContainsFunc(asked, func(r *rank) bool { return r.busy && r.active() })
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.ranks {
		switch failure, done := outcomes[r.Rank]; {
		case r.state.Over():
		case !done:
			return fmt.Errorf("the gdb of rank %d is busy", r.Rank)
		case failure != nil:
			return failure
		}
	}
	return err
}
