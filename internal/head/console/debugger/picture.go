package debugger

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/console/runs"
	"github.com/huddle-hpc/huddle/internal/job/debug"
	"github.com/huddle-hpc/huddle/internal/job/stacks"
)

// A Place is a line of one of the project's files.
type Place struct {
	Path string `json:"path,omitempty"`
	Line int    `json:"line,omitempty"`
}

// A Frame is a call. One outside the project has only the last name of its file, or else of its library.
type Frame struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Place
}

// A Group is the ranks that are in the same state at the same place. The rest is as in debug.Stop.
type Group struct {
	Ranks  []int        `json:"ranks"`
	State  debug.State  `json:"state"`
	Reason debug.Reason `json:"reason,omitempty"`
	Signal string       `json:"signal,omitempty"`
	Code   int          `json:"code,omitempty"`
	Frame  Frame        `json:"frame,omitzero"`
	Inside string       `json:"inside,omitempty"`
}

// A Call is as a stacks.Tree.
type Call struct {
	Frame
	// Repeat is as in debug.Scope.
	Repeat int    `json:"repeat,omitempty"`
	Ranks  []int  `json:"ranks"`
	Calls  []Call `json:"calls"`
}

// A picture's lists are replaced, never changed.
type picture struct {
	// Version grows when ranks have moved, after which their variables may differ.
	Version     int          `json:"version"`
	Groups      []Group      `json:"groups"`
	Stacks      []Call       `json:"stacks"`
	Breakpoints []Breakpoint `json:"breakpoints"`
}

type view struct {
	runs.Status
	picture
}

func (s *session) look() picture {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.picture
}

func (s *session) View(status runs.Status) any {
	now := s.look()
	if status.State != runs.Running {
		now.Groups, now.Stacks = []Group{}, []Call{}
	}
	return view{status, now}
}

// draw brings the picture up to date, and says whether the job is over. It needs the turn.
func (s *session) draw(moved bool) (over bool) {
	news, status := s.gdb.News(), s.gdb.Status(s.all)
	over = s.gdb.Failure() != nil || !slices.ContainsFunc(status, func(a debug.Answer) bool { return !a.State.Over() })
	// The other ranks would wait for a lost one for ever.
	if at := slices.IndexFunc(status, func(a debug.Answer) bool { return a.State == debug.Lost }); at >= 0 {
		lost := status[at]
		for _, a := range news {
			if a.State == debug.Lost {
				lost.Error = a.Error
			}
		}
		lost.Error = cmp.Or(lost.Error, "its node or its gdb is gone")
		s.losses = cmp.Or(s.losses, fmt.Errorf("the debugger lost %s", complaint(lost)))
	}
	if !moved && reflect.DeepEqual(status, s.drawn) {
		return over
	}
	s.drawn = status
	groups, stopped := []Group{}, []int(nil)
	for _, a := range status {
		groups = append(groups, Group{a.Ranks, a.State, a.Stop.Reason, a.Stop.Signal, a.Stop.Code, s.frame(a.Stop.Frame), a.Stop.Inside})
		if a.State == debug.Stopped {
			stopped = append(stopped, a.Ranks...)
		}
	}
	tree := &stacks.Tree{}
	if stopped != nil {
		tree, _, _ = s.gdb.Stacks(s.life, stopped, false) // the groups account for any that it lacks
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.picture.Version, s.picture.Groups, s.picture.Stacks = s.picture.Version+1, groups, s.calls(tree, map[Place]int{})
	return over
}

func (s *session) calls(tree *stacks.Tree, callers map[Place]int) []Call {
	calls := []Call{}
	for _, call := range tree.Calls {
		frame := s.frame(call.Frame)
		repeat := callers[frame.Place]
		if frame.Path != "" {
			callers[frame.Place]++
		}
		calls = append(calls, Call{frame, repeat, call.Ranks, s.calls(call, callers)})
		callers[frame.Place] = repeat
	}
	return calls
}

func (s *session) frame(f stacks.Frame) Frame {
	frame := Frame{Function: f.Function, Place: Place{Line: f.Line}}
	if path, own := strings.CutPrefix(f.File, s.folder+"/"); own {
		frame.Path = filepath.Clean(path)
	} else if name := cmp.Or(f.File, f.Module); name != "" {
		frame.File = filepath.Base(name)
	}
	return frame
}

func (s *session) scope(place Place, repeat int) debug.Scope {
	if place == (Place{}) {
		return debug.Scope{}
	}
	return debug.Scope{File: filepath.Join(s.folder, place.Path), Line: place.Line, Repeat: repeat}
}
