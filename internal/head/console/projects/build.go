package projects

import (
	"context"
	"errors"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
)

type order struct {
	Target string `json:"target"`
}

// An event is a line of output, with any problem that it completes, or else the result.
type event struct {
	Output  *string  `json:"output,omitempty"`
	Problem *problem `json:"problem,omitempty"`
	Result  *result  `json:"result,omitempty"`
}

type result struct {
	OK      bool    `json:"ok"`
	Seconds float64 `json:"seconds"`
	Advice  string  `json:"advice,omitempty"`
}

type builder struct {
	*desk.Desk
	// turns has a channel for each folder, which is full while make runs there.
	turns sync.Map
}

var validTarget = regexp.MustCompile(`^(\w[\w./+-]{0,200})?$`)

// build runs make until it ends or the caller leaves.
func (b *builder) build(r *http.Request, in order, send func(event) error) error {
	p, err := Find(b.Desk, r.PathValue("name"))
	switch {
	case err != nil:
		return err
	case !validTarget.MatchString(in.Target):
		return api.Errorf(http.StatusBadRequest, "%.100q is not the name of a target", in.Target)
	case p.Makefile == "":
		return errors.New("this project has no Makefile, so there is nothing to build with; add one, or look at a template's")
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(b.Life, cancel)()
	turn, _ := b.turns.LoadOrStore(p.Folder, make(chan struct{}, 1))
	select {
	case turn.(chan struct{}) <- struct{}{}:
		defer func() { <-turn.(chan struct{}) }()
	case <-ctx.Done():
		return ctx.Err()
	}

	log := transcript{problems: newFinder(b.Desk, p.Folder), send: func(e event) {
		if send(e) != nil {
			cancel()
		}
	}}
	log.add(strings.TrimSpace("$ make " + in.Target))
	start := time.Now()
	err = runMake(ctx, p.Folder, strings.Fields(in.Target), log.add)
	log.end()
	if _, ran := errors.AsType[*exec.ExitError](err); errors.Is(err, exec.ErrNotFound) {
		log.advice = adviceFor("make")
	} else if err == nil {
		log.advice = ""
	} else if !ran || ctx.Err() != nil {
		return err
	}
	return send(event{Result: &result{err == nil, time.Since(start).Seconds(), log.advice}})
}
