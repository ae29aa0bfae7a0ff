package projects

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
)

const (
	mostLine     = 4096
	mostLines    = 10_000
	mostProblems = 500
	// lastLines are sent however many came before, since they say why a build failed.
	lastLines = 100
	// grace lets make delete what it has half made.
	grace = 2 * time.Second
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

func runMake(ctx context.Context, folder string, args []string, line func(string)) error {
	runtime.LockOSThread() // Pdeathsig goes by the thread
	defer runtime.UnlockOSThread()
	said, say := io.Pipe()
	cmd := exec.CommandContext(ctx, "make", args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = folder, say, say, grace
	// Messages must be in English to be understood, and a make around the desk is not this one's parent.
	cmd.Env = append(os.Environ(), "PWD="+folder, "LANGUAGE=C", "MAKEFLAGS=", "MAKELEVEL=")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	if err := cmd.Start(); err != nil {
		return err
	}
	var reading sync.WaitGroup
	reading.Go(func() { eachLine(said, line) })
	err := cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // whatever is left
	say.Close()
	reading.Wait()
	if errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	return err
}

// eachLine gives only the start of a very long line.
func eachLine(from io.Reader, line func(string)) {
	lines := bufio.NewReaderSize(from, mostLine)
	for {
		start, more, err := lines.ReadLine()
		if err != nil {
			return
		} else if !more {
			line(string(start))
			continue
		}
		line(string(start) + "…")
		for more {
			_, more, _ = lines.ReadLine()
		}
	}
}

// A transcript sends a build's output, within limits.
type transcript struct {
	send         func(event)
	problems     *finder
	lines, found int
	held         []string
	advice       string
}

var colour = regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]`)

func (t *transcript) add(line string) {
	line = colour.ReplaceAllString(line, "")
	if t.advice == "" {
		t.advice = adviceOn(line)
	}
	e := event{Output: &line, Problem: t.problems.read(line)}
	// Warnings get only half of the room, so that they cannot crowd out the error.
	if e.Problem != nil && (t.found >= mostProblems || t.found >= mostProblems/2 && e.Problem.Severity != "error") {
		e.Problem = nil
	} else if e.Problem != nil {
		t.found++
	}
	if t.lines++; t.lines == mostLines+1 {
		t.send(event{Output: new("… the output is long, so only its problems and its end follow")})
	}
	if t.lines <= mostLines || e.Problem != nil {
		t.send(e)
	} else {
		t.held = append(t.held[max(0, len(t.held)+1-lastLines):], line)
	}
}

func (t *transcript) end() {
	for _, line := range t.held {
		t.send(event{Output: &line})
	}
}
