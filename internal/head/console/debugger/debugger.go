// Package debugger serves package debug to a page. A session is a run in the sense of package
// runs. Looking at it asks nothing of gdb: its picture is drawn anew when a rank stops or goes
// on. Files of the project are named from its folder, and no other file has a path.
package debugger

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
	"github.com/huddle-hpc/huddle/internal/head/console/runs"
	"github.com/huddle-hpc/huddle/internal/job/debug"
)

const usualMinutes = 30

type breakpoints struct {
	Breakpoints []Place `json:"breakpoints"`
}

type start struct {
	runs.Request
	breakpoints
}

type control struct {
	Action string `json:"action"`
	Ranks  string `json:"ranks"`
}

type question struct {
	Expression string `json:"expression"`
	Ranks      string `json:"ranks"`
	Place
	Repeat int `json:"repeat"`
}

// Routes are the debugger's.
func Routes(d *desk.Desk) []api.Route {
	const path = "/api/my/debug/{project}"
	book := runs.NewBook[*session](d, "debugging session", usualMinutes)
	change := func(r *http.Request, act func(*session) error) (any, error) {
		s, err := book.Running(r)
		if err == nil {
			err = act(s)
		}
		if err != nil {
			return nil, err
		}
		return book.View(r)
	}
	ask := func(r *http.Request, q question, answer func(*session, []int, debug.Scope) ([]debug.Answer, error)) ([]debug.Answer, error) {
		s, err := book.Running(r)
		if err != nil {
			return nil, err
		}
		ranks, err := s.choose(q.Ranks)
		if err != nil {
			return nil, err
		}
		var answers []debug.Answer
		err = s.inTurn(r.Context(), func() (err error) {
			answers, err = answer(s, ranks, s.scope(q.Place, q.Repeat))
			return err
		})
		return values(answers), err
	}
	return append(book.Routes(path),
		api.Route{Pattern: "POST " + path, Role: api.Member, Handler: api.JSON(func(r *http.Request, in start) (any, error) {
			if err := check(in.Breakpoints); err != nil {
				return nil, err
			}
			return book.Start(r, in.Request, newSession(in.Breakpoints))
		})},
		api.Route{Pattern: "PUT " + path + "/breakpoints", Role: api.Member, Handler: api.JSON(func(r *http.Request, in breakpoints) (any, error) {
			if err := check(in.Breakpoints); err != nil {
				return nil, err
			}
			return change(r, func(s *session) error {
				return s.inTurn(r.Context(), func() error { return s.setBreakpoints(in.Breakpoints) })
			})
		})},
		api.Route{Pattern: "POST " + path + "/control", Role: api.Member, Handler: api.JSON(func(r *http.Request, in control) (any, error) {
			return change(r, func(s *session) error { return s.control(r.Context(), in) })
		})},
		api.Route{Pattern: "GET " + path + "/variables", Role: api.Member, Handler: api.Get(func(r *http.Request) ([]debug.Answer, error) {
			query := r.URL.Query()
			line, badLine := strconv.Atoi(cmp.Or(query.Get("line"), "0"))
			repeat, badRepeat := strconv.Atoi(cmp.Or(query.Get("repeat"), "0"))
			if badLine != nil || badRepeat != nil {
				return nil, api.Errorf(http.StatusBadRequest, "line and repeat must be numbers")
			}
			return ask(r, question{Ranks: query.Get("ranks"), Place: Place{query.Get("path"), line}, Repeat: repeat},
				func(s *session, ranks []int, scope debug.Scope) ([]debug.Answer, error) {
					return s.gdb.Variables(s.life, ranks, scope)
				})
		})},
		api.Route{Pattern: "POST " + path + "/evaluate", Role: api.Member, Handler: api.JSON(func(r *http.Request, q question) ([]debug.Answer, error) {
			if strings.TrimSpace(q.Expression) == "" || strings.Contains(q.Expression, "\x00") {
				return nil, api.Errorf(http.StatusBadRequest, "give an expression, such as count + 1")
			}
			return ask(r, q, func(s *session, ranks []int, scope debug.Scope) ([]debug.Answer, error) {
				return s.gdb.Evaluate(s.life, ranks, scope, q.Expression)
			})
		})},
	)
}

// values leaves out news of stops, which the picture has.
func values(answers []debug.Answer) []debug.Answer {
	kept := []debug.Answer{}
	for _, a := range answers {
		if a.Name != "" || a.Error != "" || a.State != debug.Stopped {
			a.Stop, a.Text = debug.Stop{}, ""
			kept = append(kept, a)
		}
	}
	return kept
}

func (s *session) choose(text string) ([]int, error) {
	ranks, err := s.gdb.Select(cmp.Or(text, "all"))
	if err != nil {
		return nil, api.Errorf(http.StatusBadRequest, "%w", err)
	}
	return ranks, nil
}

func (s *session) control(ctx context.Context, in control) error {
	ranks, err := s.choose(in.Ranks)
	if err != nil {
		return err
	}
	switch in.Action {
	case "pause":
		s.gdb.Interrupt(ranks) // out of turn, since it also ends a call that blocks
		return nil
	case "continue", "next", "step", "finish":
		return s.inTurn(ctx, func() error { return s.resume(ranks, in.Action) })
	}
	return api.Errorf(http.StatusBadRequest, "the action must be continue, next, step, finish or pause")
}

func (s *session) resume(ranks []int, action string) error {
	answers, err := s.gdb.Do(s.life, ranks, action+" &")
	s.draw(true)
	for _, a := range answers {
		if a.Error != "" && err == nil {
			err = errors.New(complaint(a))
		}
	}
	return err
}
