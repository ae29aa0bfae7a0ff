// Package shell runs line after line on a set of nodes that may change, as if each
// node had a shell that stayed open.
//
// The shells' states are kept here, so a node has its state again after it was left
// out, lost or rebooted. A node that is not where the user believes it to be, or lacks
// a variable that a line uses, is held: it fails with the reason and runs nothing.
//
// A Session is for one goroutine.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/exec"
	"github.com/huddle-hpc/huddle/internal/service/terminal"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// Options are those of a Session.
type Options struct {
	// Open returns a cluster, not OneOff, of the nodes in a set that the user typed.
	Open func(set string) (*cluster.Cluster, error)
	// Timeout and Fanout are as in cluster.Command.
	Timeout time.Duration
	Fanout  int
	// Watched tells whether the user will see how a line ended before giving the next.
	// It is nil for a script, which waits for every node, and in which exit ends a node's part.
	Watched func() bool
	// Notice is told what the user should know about some nodes.
	Notice func(nodes []string, text string)
}

// A Session is the shells of all nodes that were ever in its set.
type Session struct {
	Options
	clusters []*cluster.Cluster
	known    map[string]*node
	set      []*node
	moves    int             // lines so far that changed folder
	assigned map[string]bool // variables that any line so far has set
}

type node struct {
	name    string
	cluster *cluster.Cluster
	target  connect.Target
	state   terminal.State
	tried   bool
	exited  bool
	told    bool // of a login shell that is not the one in use

	down  error // why it was not reached last time
	probe chan error

	move     int    // the last of the session's moves that it was in the set for
	behind   Held   // why it is not where that led, if it is not
	goal     string // a folder in which it can catch up
	assigned map[string]bool
}

// Output is where a line's output and results go; see cluster.Command.
type Output interface {
	Output(node string) (stdout, stderr io.Writer)
	Done(cluster.Result)
}

// New begins with the nodes of a cluster, which the session will close.
func New(first *cluster.Cluster, options Options) *Session {
	s := &Session{Options: options, known: map[string]*node{}, assigned: map[string]bool{}}
	s.set = s.adopt(first)
	return s
}

// Close logs out of all nodes.
func (s *Session) Close() {
	for _, c := range s.clusters {
		c.Close()
	}
}

// A turn is one node's part in one line.
type turn struct {
	*node
	rank   int
	start  terminal.Start
	result cluster.Result
	report terminal.Report
}

// Run runs a line on the nodes of the set, and returns as cluster.Run does.
func (s *Session) Run(ctx context.Context, line string, output Output) ([]cluster.Result, error) {
	switch {
	case len(line) > exec.MaxLine:
		return nil, fmt.Errorf("the command is longer than %d KiB", exec.MaxLine>>10)
	case strings.ContainsRune(line, 0):
		return nil, errors.New("the command holds a NUL byte")
	}
	s.probe(ctx)
	text, here := read(line), placeOf(s.set)
	var turns, going []*turn
	for rank, n := range s.set {
		if n.exited {
			continue
		}
		t := &turn{node: n, rank: rank, start: terminal.Start{State: n.state}}
		turns = append(turns, t)
		if n.down != nil && s.Watched != nil {
			t.refuse(cluster.Unreachable, n.down)
		} else if err := s.admit(t, text, here); err != nil {
			t.refuse(cluster.Failed, err)
		} else {
			going = append(going, t)
			continue
		}
		output.Done(t.result)
	}
	s.visit(ctx, going, line, output)
	s.noteVariables(turns, text)
	s.keep(going)
	s.noteMoves(turns, text)

	return resultsOf(turns)
}

func resultsOf(turns []*turn) (results []cluster.Result, err error) {
	var failed []cluster.Result
	for _, t := range turns {
		if results = append(results, t.result); t.result.State != cluster.OK {
			failed = append(failed, t.result)
		}
	}
	if failed != nil {
		return results, &cluster.Error{Results: failed}
	}
	return results, nil
}

// Strangers returns the nodes of the set that have never been tried.
func (s *Session) Strangers() (names []string) {
	for _, n := range s.set {
		if !n.tried {
			names = append(names, n.name)
		}
	}
	return names
}

// Greet runs an empty line on the strangers, so that their folders are known.
func (s *Session) Greet(ctx context.Context, done func(cluster.Result)) ([]cluster.Result, error) {
	var turns []*turn
	for rank, n := range s.set {
		if !n.tried {
			turns = append(turns, &turn{node: n, rank: rank, start: terminal.Start{Goal: n.goal}})
		}
	}
	s.visit(ctx, turns, ":", silent(done))
	s.keep(turns)
	return resultsOf(turns)
}

type silent func(cluster.Result)

func (silent) Output(string) (stdout, stderr io.Writer) { return io.Discard, io.Discard }
func (s silent) Done(result cluster.Result)             { s(result) }

func (t *turn) refuse(state cluster.State, err error) {
	t.result = cluster.Result{Node: t.name, State: state, Exit: -1, Err: err}
}

// visit runs a line on nodes that may belong to several clusters.
func (s *Session) visit(ctx context.Context, turns []*turn, line string, output Output) {
	var visits sync.WaitGroup
	defer visits.Wait()
	for _, c := range s.clusters {
		var names []string
		byName := map[string]*turn{}
		for _, t := range turns {
			if t.cluster == c {
				names, byName[t.name] = append(names, t.name), t
			}
		}
		if names == nil {
			continue
		}
		work := cluster.Work{Service: terminal.Name, Fanout: s.Fanout}
		work.On = func(ctx context.Context, _ int, contact tree.Contact, result *cluster.Result) (outcome service.Outcome) {
			t := byName[result.Node]
			command := exec.Command{Line: line, Node: t.name, Rank: t.rank, Count: len(s.set), Timeout: s.Timeout}
			command.Stdout, command.Stderr = output.Output(t.name)
			t.target, result.Login = contact.Target, 0
			outcome, t.report = terminal.RunLine(ctx, contact, command, t.start)
			return outcome
		}
		work.Done = func(result cluster.Result) {
			t := byName[result.Node]
			if t.result = result; t.report.Barred && !t.start.Anywhere {
				t.refuse(cluster.Failed, t.barred())
			}
			output.Done(t.result)
		}
		visits.Go(func() { _, _ = c.DoOn(ctx, names, work) }) // Done has seen every result
		if s.Fanout > 0 {
			visits.Wait()
		}
	}
}

// keep takes in the states that a line left.
func (s *Session) keep(turns []*turn) {
	notices := map[string][]string{}
	notice := func(t *turn, text string) { notices[text] = append(notices[text], t.name) }
	for _, t := range turns {
		result, report := t.result, t.report
		neverAnswered := t.state.Folder == "" && result.State == cluster.Cancelled && !result.Started
		if t.tried, t.down = true, nil; result.State == cluster.Unreachable || result.State == cluster.Lost || neverAnswered {
			t.down = result.Err
		}
		t.settle()
		t.state.Folder = cmp.Or(report.Folder, t.state.Folder)
		if report.Script != nil {
			t.state.Script = report.Script
		} else if result.Started && result.State != cluster.Lost {
			notice(t, "the shell's state could not be saved, so it is as it was before this line")
		}
		if t.state.Status = result.Exit; result.Exit < 0 {
			t.state.Status = 1
		}
		t.exited = s.Watched == nil && report.Exited && result.Exit >= 0
		if !t.told && slices.Contains([]string{"csh", "tcsh", "fish", "zsh"}, report.Login) {
			t.told = true
			notice(t, fmt.Sprintf("your login shell is %s, but these lines go to %s", report.Login, report.Shell))
		}
	}
	for _, text := range slices.Sorted(maps.Keys(notices)) {
		s.Notice(notices[text], text)
	}
}
