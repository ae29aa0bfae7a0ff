package debugger

import (
	"cmp"
	"math"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

const mostBreakpoints, longestPath = 200, 2048

// A Breakpoint is one that was asked for. Once gdb has been told, it has At or Error.
type Breakpoint struct {
	Place
	// At is where ranks will stop: the first line with code from Line on.
	At    int    `json:"at,omitempty"`
	Error string `json:"error,omitempty"`

	number int // gdb's
}

func check(places []Place) error {
	if len(places) > mostBreakpoints {
		return api.Errorf(http.StatusBadRequest, "%d breakpoints is the most", mostBreakpoints)
	}
	for _, p := range places {
		if !filepath.IsLocal(p.Path) || len(p.Path) > longestPath || strings.Contains(p.Path, "\x00") || p.Line < 1 || p.Line > math.MaxInt32 {
			return api.Errorf(http.StatusBadRequest, "a breakpoint needs a path inside the project and a line from 1 on, not %.80q and %d", p.Path, p.Line)
		}
	}
	return nil
}

// setBreakpoints leaves only those at some places. One that cannot be removed stays listed. It needs the turn.
func (s *session) setBreakpoints(places []Place) (failure error) {
	now := []Breakpoint{}
	for _, b := range s.look().Breakpoints {
		if b.number == 0 {
			continue
		}
		if !slices.Contains(places, b.Place) {
			err := s.gdb.Clear(s.life, b.number)
			if failure = cmp.Or(failure, err); err == nil {
				continue
			}
		}
		now = append(now, b)
	}
	for _, place := range places {
		if slices.ContainsFunc(now, func(b Breakpoint) bool { return b.Place == place }) {
			continue
		}
		b := Breakpoint{Place: place}
		var err error
		if b.number, b.At, err = s.gdb.Break(s.life, filepath.Join(s.folder, place.Path), place.Line); err != nil {
			b.At, b.Error = 0, explain(err.Error())
		}
		now = append(now, b)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.picture.Breakpoints = now
	return failure
}

func explain(complaint string) string {
	switch {
	case strings.HasPrefix(complaint, "No source file named"), strings.HasPrefix(complaint, "No symbol table"):
		return "the program has no code from this file, or was built without -g"
	case strings.HasPrefix(complaint, "No line "), strings.HasPrefix(complaint, "No compiled code"):
		return "there is no code on this line or after it"
	}
	return complaint
}
