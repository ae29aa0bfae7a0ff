package projects

import "regexp"

const (
	mostLines    = 10_000
	mostProblems = 500
	// lastLines are sent however many came before, since they say why a build failed.
	lastLines = 100
)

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
