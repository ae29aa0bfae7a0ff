package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"
)

// endless sleeps for longer than the soak waits for a process to go. Without an agent it
// does not, since a command is then unwatched for its first moments, as docs/run.md says.
const endless = `case $(cat /proc/$PPID/comm) in agent-*) sleep 3600;; *) sleep 10;; esac`

// A script is a command, and what it must do on every node.
type script struct {
	line    string
	stdin   []byte
	stdout  string // after the node's name
	stderr  string
	exit    int
	endless bool
}

// A claim is what Huddle said of a command on a node.
type claim struct {
	node       *host
	job, state string
}

func (c *client) command(j job) {
	s := script{stderr: j.id + "\n"}
	var args []string
	switch size := c.IntN(1 << c.IntN(21)); c.IntN(6) {
	case 0:
		s.line, s.stdout = fmt.Sprintf("head -c %d /mnt/text", size), string(c.text[:size])
	case 1:
		s.line, s.stdin = "sha256sum", c.text[:size]
		s.stdout = fmt.Sprintf("%x  -\n", sha256.Sum256(s.stdin))
	case 2:
		s.line, s.stdout = fmt.Sprintf("sleep %.2f; echo awake", 3*c.Float64()), "awake\n"
	case 3:
		s.exit = 1 + c.IntN(255)
		s.line = fmt.Sprint("exit ", s.exit)
	case 4:
		s.line, s.endless = endless+"; echo awake", true
		args = []string{"--timeout", between(c.Rand, time.Second/10, 4*time.Second).String()}
	default:
		s.line = "true"
	}
	args = append(args, fmt.Sprintf("echo >>starts/%s; echo %[1]s >&2; hostname; %s", j.id, s.line))
	c.carryOut(j, "run", s.stdin, args, func(node *host, r record) error {
		c.mu.Lock()
		c.claims = append(c.claims, claim{node, j.id, r.State})
		c.mu.Unlock()
		return s.judge(node.name, r)
	})
}

func (s script) judge(node string, r record) error {
	stdout := node + "\n" + s.stdout
	switch r.State {
	case "ok", "failed":
		return cmp.Or(
			unless(!s.endless && r.Exit == s.exit && (r.State == "ok") == (s.exit == 0), "exit %d, where the command's is %d", r.Exit, s.exit),
			unless(r.Stdout == stdout && r.Stderr == s.stderr, "wrong output: %.100q and %.100q", r.Stdout, r.Stderr))
	case "timeout":
		if !s.endless {
			return unless(false, "it had no time limit")
		}
	}
	// A shell may tell on stderr that its child was ended.
	return unless(strings.HasPrefix(stdout, r.Stdout), "wrong output: %.100q", r.Stdout)
}

// judgeClaims comes last, since a command that was given up might yet start.
func (s *soak) judgeClaims() {
	for _, c := range s.claims {
		starts, _ := os.ReadFile(c.node.path("starts", c.job)) // one byte for each
		if err := judgeStarts(c.state, len(starts)); err != nil {
			s.fault("%s: run %s is %q: %v", c.node.name, c.job, c.state, err)
		}
	}
}

func judgeStarts(state string, starts int) error {
	fits := starts <= 1
	switch state {
	case "ok", "failed":
		fits = starts == 1
	case "unreachable":
		fits = starts == 0
	}
	return unless(fits, "it started %d times", starts)
}

// lines returns text in which no stretch is like another.
func lines(random *rand.Rand, size int) (text []byte) {
	for len(text) < size {
		text = fmt.Appendf(text, "%d %x\n", len(text), random.Uint64())
	}
	return text[:size]
}
