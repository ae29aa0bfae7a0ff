package debug

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// MaxCommand is the most that one command may hold, with all its lines.
const MaxCommand = 16 << 10

// Lists of gdb's commands. Any abbreviation will do that includes what is before the dot.
const (
	stepping    = "n next s step"
	resuming    = stepping + " c cont.inue fg si stepi ni nexti fin.ish u unt.il adv.ance j ju.mp sig.nal"
	breaking    = "b br.eak tb.reak hb.reak rb.reak dp.rintf d del.ete cl.ear dis disa.ble en.able cond.ition ig.nore comm.ands"
	restarting  = "r ru.n start starti at.tach tar.get core.-file"
	interactive = "tui lay.out ed.it pi python-i.nteractive expl.ore"
	blocks      = "if while comm.ands define doc.ument"
	scripts     = "py python gu guile" // which open a block if they stand alone
)

// A Command is a line of gdb's, cut after its first word.
type Command struct{ Word, Rest string }

// ParseCommand takes any text.
func ParseCommand(line string) Command {
	line = strings.TrimSpace(line)
	rest := strings.TrimLeftFunc(line, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == '_' })
	return Command{line[:len(line)-len(rest)], strings.TrimSpace(rest)}
}

// Is tells whether the command is one of a list such as "q.uit exit", where quit may be
// cut short anywhere after the dot.
func (c Command) Is(list string) bool {
	return slices.ContainsFunc(strings.Fields(list), func(name string) bool {
		least, more, _ := strings.Cut(name, ".")
		return strings.HasPrefix(c.Word, least) && strings.HasPrefix(least+more, c.Word)
	})
}

// Resumes tells whether the command lets a rank run.
func (c Command) Resumes() bool { return c.Is(resuming) }

// Unfinished tells whether some lines open a block that they do not end.
func Unfinished(lines string) bool {
	depth, foreign := 0, false
	for line := range strings.Lines(lines) {
		switch c := ParseCommand(line); {
		case c == Command{Word: "end"}:
			depth, foreign = depth-1, false
		case foreign:
		case c.Is(blocks), c.Is(scripts) && c.Rest == "":
			depth, foreign = depth+1, c.Is(scripts+" doc.ument")
		}
	}
	return depth > 0
}

// plan works out how to carry out a command.
func plan(line string) (request, error) {
	line = strings.TrimSpace(line)
	c := ParseCommand(line)
	q := request{}
	switch {
	case len(line) > MaxCommand:
		return q, fmt.Errorf("the command is longer than %d KiB", MaxCommand>>10)
	case Unfinished(line):
		return q, fmt.Errorf("%s lacks its end", c.Word)
	case c.Is(restarting):
		return q, fmt.Errorf("%s would part gdb from its rank, which has started already: use continue, or run huddle debug again", c.Word)
	case c.Is(interactive):
		return q, fmt.Errorf("%s needs a terminal, which the ranks' gdbs do not have", c.Word)
	case c.Is("she.ll"), c.Word == "" && strings.HasPrefix(line, "!"):
		line = "shell exec </dev/null 2>&1; " + strings.TrimPrefix(c.Rest, "!") // gdb's own are the machine interface
		q.hexIsData = true
	case c.Resumes():
		// Without the ampersand, gdb would read nothing more until the rank stopped.
		line, q.background = strings.CutSuffix(line, "&")
		line, q.resumes = line+" &", true
	case c.Is("p print ins.pect call"):
		q.name, q.hexIsData = c.Rest, strings.HasPrefix(c.Rest, "/")
		if q.hexIsData {
			q.name = ParseCommand(c.Rest[1:]).Rest
		}
	case c.Is("i inf.o"):
		topic := ParseCommand(c.Rest)
		q.whileRunning, q.hexIsData = topic.Is("b.reakpoints wat.chpoints"), topic.Is("r.egisters all.-registers vec.tor fl.oat")
	default:
		q.whileRunning, q.hexIsData = c.Is(breaking), c.Is("x output printf echo pipe "+scripts)
	}
	q.work = func(r *rank) error {
		depth := 0
		command := line
		fenced := r.isGo && c.Is(stepping+" fin.ish") && strings.Trim(c.Rest, "&") == "" && r.fence(c)
		r.session.update(func() {
			if fenced {
				command = "continue &"
			} else if c.Is(stepping) && r.depth > 0 {
				// gdb would step the library's frame, where the user sees only the caller's line.
				depth, command = r.depth, "finish &"
			}
			if q.resumes {
				r.resumed = command
			} else if !q.whileRunning {
				r.resumed = ""
			}
		})
		if depth > 0 {
			if _, err := r.call(fmt.Sprint("-stack-select-frame ", depth-1)); err != nil {
				return err
			}
		}
		return r.console(command)
	}
	return q, nil
}
