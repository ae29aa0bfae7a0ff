package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// hung is when a huddle that has not ended is made to print its stacks.
const hung = 5 * time.Minute

// A client is a user who does one job after another.
type client struct {
	*soak
	*rand.Rand
	name string
	jobs int
	puts puts
}

// A job is one call of huddle.
type job struct {
	id    string
	nodes []*host
	stop  stop
}

// A stop is a signal that a huddle gets, unless it has ended by then.
type stop struct {
	signal string
	after  time.Duration
}

func (c *client) work() {
	c.jobs++
	j := job{id: fmt.Sprint(c.name, "-", c.jobs), nodes: c.nodes}
	if c.IntN(3) == 0 {
		j.nodes = nil
		for _, i := range c.Perm(c.count)[:1+c.IntN(c.count)] {
			j.nodes = append(j.nodes, c.nodes[i])
		}
	}
	if c.IntN(5) == 0 {
		j.stop = stop{[]string{"INT", "KILL"}[c.IntN(2)], between(c.Rand, 10*time.Millisecond, time.Second<<c.IntN(3)/2)}
	}
	[]func(job){c.command, c.command, c.command, c.put, c.put, c.get}[c.IntN(6)](j)
}

// carryOut runs a job and judges what holds for every kind. For each node it then calls
// judge, with an empty state if a huddle that was stopped did not tell.
func (c *client) carryOut(j job, verb string, stdin []byte, args []string, judge func(node *host, r record) error) {
	var names []string
	for _, node := range j.nodes {
		names = append(names, node.name)
	}
	line := []string{verb, "--json", "-w", "@up&" + "n[" + strings.ReplaceAll(strings.Join(names, ","), "n", "") + "]"}
	if c.IntN(8) == 0 {
		line = append(line, "-f", fmt.Sprint(c.count/2))
	}
	called := c.call(stdin, j.stop, append(line, args...)...)

	exit := 0
	for _, node := range j.nodes {
		r := called.records[node.name]
		delete(called.records, node.name)
		c.note(verb+":", cmp.Or(r.State, "stopped untold"))
		exit = max(exit, map[string]int{"failed": 1, "timeout": 3, "unreachable": 3, "lost": 3}[r.State])
		err := judgeState(r.State, j.stop.signal != "", c.troubledSince(node, called.began))
		if err = cmp.Or(err, judge(node, r)); err != nil {
			c.fault("%s: %s %s is %q (%s): %v", node.name, verb, j.id, r.State, r.Error, err)
		}
	}
	if len(called.records) > 0 || j.stop.signal == "" && called.exit != exit || strings.Contains(called.stderr, "goroutine ") {
		c.fault("%s %s: exit %d where the states mean %d, and %d nodes too many: %s", verb, j.id, called.exit, exit, len(called.records), called.stderr)
	}
}

// judgeState leaves "ok", "failed" and "timeout" to those who know what was asked for.
func judgeState(state string, stopped, troubled bool) error {
	switch state {
	case "ok", "failed", "timeout":
		return nil
	case "unreachable", "lost":
		return unless(troubled, "nothing was done to the node")
	case "cancelled", "":
		return unless(stopped, "nobody stopped huddle")
	}
	return unless(false, "there is no such state")
}

func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// A record is a line of --json.
type record struct {
	Node, State, Error, Stdout, Stderr string
	Exit                               int
}

type called struct {
	began   time.Time
	records map[string]record
	stderr  string
	exit    int
}

func (s *soak) call(stdin []byte, stop stop, args ...string) called {
	cmd := s.lab.Command(append([]string{
		"run", "timeout", "--foreground", "--preserve-status", "--signal", cmp.Or(stop.signal, "QUIT"),
		fmt.Sprint(cmp.Or(stop.after, hung).Seconds()), "huddle",
	}, args...)...)
	var stderr strings.Builder
	if cmd.Stderr = &stderr; stdin != nil {
		cmd.Stdin = bytes.NewReader(stdin)
	}
	c := called{began: time.Now(), records: map[string]record{}}
	stdout, _ := cmd.Output() // the exit code is judged
	c.stderr, c.exit = stderr.String(), cmd.ProcessState.ExitCode()
	for line := range bytes.Lines(stdout) {
		var r record
		err := json.Unmarshal(line, &r)
		if _, twice := c.records[r.Node]; err == nil && !twice {
			c.records[r.Node] = r
		} else if stop.signal == "" || bytes.HasSuffix(line, []byte("\n")) {
			s.fault("huddle %s: a line that is no JSON, or names a node again: %.200s", args[0], line)
		}
	}
	return c
}
