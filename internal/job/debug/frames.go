package debug

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/job/debug/mi"
	"github.com/huddle-hpc/huddle/internal/job/stacks"
)

const (
	maxFrames    = 200
	maxLibraries = 2000
	maxPath      = 1024
)

// A library is where some code was loaded. gdb names it only in frames that have no source.
type library struct {
	from, to uint64
	path     string
}

func address(text string) uint64 {
	number, _ := strconv.ParseUint(text, 0, 64) // zero is in no library
	return number
}

func (r *rank) loaded(record mi.Record) {
	for _, span := range record.Get("ranges").Items {
		if name := record.String("target-name"); len(r.libraries) < maxLibraries && len(name) <= maxPath {
			r.libraries = append(r.libraries, library{address(span.String("from")), address(span.String("to")), name})
		}
	}
}

// owns tells whether a file is the user's. A distribution's libraries name theirs by relative paths.
func (s *Session) owns(file string) bool { return strings.HasPrefix(file, s.options.Sources+"/") }

// stack returns the innermost frames of the selected thread, and which have the user's source.
func (r *rank) stack(limit int) (frames []stacks.Frame, sourced []bool, err error) {
	record, err := r.call(fmt.Sprint("-stack-list-frames 0 ", limit-1))
	r.session.mu.Lock()
	defer r.session.mu.Unlock()
	for _, item := range record.Get("stack").Items {
		frame := stacks.Frame{Function: item.String("func"), File: item.String("file"), Line: item.Int("line"), Module: r.Program}
		if frame.Function == "??" {
			frame.Function = ""
		}
		at := address(item.String("addr"))
		for _, l := range r.libraries { // a later one may be where an earlier one was
			if l.from <= at && at < l.to {
				frame.Module = l.path
			}
		}
		if from := item.String("from"); from != "" {
			frame.Module = from
		}
		own := r.session.owns(item.String("fullname"))
		if own && r.session.options.Sources != "" {
			frame.File = item.String("fullname")
		}
		frames, sourced = append(frames, frame), append(sourced, own)
	}
	return frames, sourced, err
}

// Stacks merges the stacks of the ranks that are stopped; the answers account for the
// others. Unless whole is set, what goes on inside MPI is left out.
func (s *Session) Stacks(ctx context.Context, ranks []int, whole bool) (*stacks.Tree, []Answer, error) {
	var all []stacks.Stack
	answers, err := s.ask(ctx, ranks, request{work: func(r *rank) error {
		frames, _, err := r.stack(maxFrames)
		if !whole {
			frames = stacks.Fold(frames)
		}
		if err == nil {
			s.update(func() { all = append(all, stacks.Stack{Rank: r.Rank, Frames: frames}) })
		}
		return err
	}})
	s.mu.Lock()
	defer s.mu.Unlock()
	return stacks.Merge(all), answers, err
}

// Variables gives each argument and local variable of a scope, once for each value.
func (s *Session) Variables(ctx context.Context, ranks []int, scope Scope) ([]Answer, error) {
	found := map[int][]mi.Value{}
	answers, err := s.ask(ctx, ranks, request{work: func(r *rank) error {
		record, err := r.callIn(scope, "-stack-list-variables --all-values")
		s.update(func() {
			if found[r.Rank] = record.Get("variables").Items; record.Broken {
				r.print(cutNote[1:])
			}
		})
		return err
	}})
	s.mu.Lock()
	defer s.mu.Unlock()
	var values []Answer
	order := map[string]int{}
	for _, r := range s.ranks {
		seen := map[string]bool{}
		for _, v := range found[r.Rank] {
			name := v.String("name")
			if !seen[name] { // or it is hidden by one in an inner block
				seen[name], values = true, append(values, Answer{Ranks: []int{r.Rank}, State: Stopped, Name: name, Value: v.String("value")})
			}
			if order[name] == 0 {
				order[name] = len(order) + 1
			}
		}
	}
	slices.SortStableFunc(values, func(a, b Answer) int { return order[a.Name] - order[b.Name] })
	return append(answers, fold(values, false)...), err
}
