package debug

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/job/debug/mi"
	"github.com/huddle-hpc/huddle/internal/service/gdb"
)

const (
	// maxText is how much of a gdb's output is kept until it is told.
	maxText = 1 << 20
	cutNote = "\n(the rest is left out)\n"
	// tellDelay is how long text that nobody asked for may wait for the stop that it belongs to.
	tellDelay = 300 * time.Millisecond
	// firstToken is unlike any number that a shell command's output is likely to end in.
	firstToken = 730_000_000
)

var errGone = errors.New("gdb has ended")

// A rank is a process and its gdb. Methods that call gdb are used without the session's
// lock, and the others with it.
type rank struct {
	Process
	session *Session
	node    *node
	turn    sync.Mutex    // one call at a time
	gone    chan struct{} // closed at a final state
	stopped chan struct{} // holds a token after a stop

	state   State
	busy    bool // with a command of the user's
	leaving bool
	stop    Stop   // the latest
	news    Answer // what has not been told

	calls   int
	token   string // of the call that is waiting
	result  chan mi.Record
	text    []byte // printed, and not yet part of the news
	telling bool   // a timer is going to move it there

	halt        *mi.Record // a stop that is being looked into
	examining   bool
	interrupted bool   // a stop was asked for
	signalled   bool   // one ever was
	resumed     string // the command that last let it run
	depth       int    // of the frame that was selected for the user
	breakpoints int    // the last number that gdb gave out
	libraries   []library
	isGo        bool
	posts       []int // the breakpoints that end a step in Go
}

func (r *rank) active() bool { return !r.state.Over() && (r.busy || r.state == Running) }

func (r *rank) status() State {
	if r.busy && r.state == Stopped {
		return Busy
	}
	return r.state
}

func (r *rank) order(action gdb.Action) {
	r.node.Order(gdb.Order{Action: action, Rank: r.Rank, PID: r.PID, Owned: r.session.owned})
}

// call gives gdb a command of the machine interface, and waits for its result.
func (r *rank) call(command string) (mi.Record, error) { return r.callWith(command, "") }

func (r *rank) callWith(command, script string) (mi.Record, error) {
	r.turn.Lock()
	defer r.turn.Unlock()
	result := make(chan mi.Record, 1)
	r.session.mu.Lock()
	r.calls++
	r.token, r.result = strconv.Itoa(firstToken+r.calls), result
	order := gdb.Order{Action: gdb.Write, Rank: r.Rank, Line: r.token + command, Script: script}
	r.session.mu.Unlock()
	r.node.Order(order)
	select {
	case <-r.gone:
		return mi.Record{}, errGone
	case record := <-result:
		if record.Class == "error" {
			return record, errors.New(record.String("msg"))
		}
		return record, nil
	}
}

// console runs a command as typed, or several lines of them.
func (r *rank) console(command string) (err error) {
	script := ""
	if strings.Contains(command, "\n") {
		command, script = "source "+gdb.ScriptFile, command+"\n"
	}
	_, err = r.callWith("-interpreter-exec console "+mi.Quote(command), script)
	return err
}

// carry does some work for a rank that was marked busy, and makes news of the outcome.
func (r *rank) carry(work func() error) {
	err := work()
	r.session.mu.Lock()
	cancelled := r.interrupted && r.state == Stopped
	r.session.mu.Unlock()
	if cancelled {
		_ = r.console("echo") // takes a SIGINT that came too late, and would cut the next command short
	}
	r.session.update(func() {
		if r.busy = false; err != nil && !errors.Is(err, errGone) {
			r.news.Error = err.Error()
		}
		if r.interrupted = r.interrupted && r.state == Running; r.halt == nil && r.state == Running {
			r.tellLines()
		} else if r.halt == nil {
			r.tell(false)
		}
	})
}

// hear takes in a line from gdb.
func (r *rank) hear(line string) {
	if r.state.Over() {
		return
	}
	// A shell command's last line may have no end.
	if at := strings.Index(line, r.token+"^"); r.token != "" && at > 0 && !strings.ContainsAny(line[:1], "~&@") {
		r.print(line[:at] + "\n")
		line = line[at:]
	}
	switch record := mi.Parse(line); {
	case record.Text == "Run till exit from " && bytes.HasPrefix(r.text, []byte("#")):
		r.text = append([]byte(record.Text), r.text...) // gdb 18 prints the end of this line first
	case record.Class == "":
		r.print(record.Text)
		if record.Broken {
			r.print(cutNote)
		}
	case record.Kind == mi.Notice:
		r.notice(record)
	case record.Kind == mi.Exec && record.Class == "stopped":
		r.halted(record)
	default:
		if record.Class == "running" {
			r.state, r.halt, r.depth = Running, nil, 0
		}
		if record.Kind == mi.Result {
			r.answered(record)
		}
	}
}

func (r *rank) answered(record mi.Record) {
	waited := r.token != "" && record.Token == r.token
	if message := record.String("msg"); message != "" {
		r.text = []byte(strings.TrimSuffix(string(r.text), message+"\n")) // gdb says it twice
		if !waited {
			r.news.Error = message
			r.session.announce()
		}
	}
	if waited {
		r.token = ""
		r.result <- record
	}
}

func (r *rank) notice(record mi.Record) {
	switch record.Class {
	case "breakpoint-created":
		r.numbered(record)
	case "thread-selected":
		r.depth = 0
	case "library-loaded":
		r.loaded(record)
	}
}

func (r *rank) numbered(record mi.Record) {
	const maxStep = 100 // every other rank has to count up to it
	r.breakpoints = max(r.breakpoints, min(record.Get("bkpt").Int("number"), r.breakpoints+maxStep))
	r.session.breakpoints = max(r.session.breakpoints, r.breakpoints)
}

// catchUp uses up the numbers of the breakpoints that were set on other ranks only. So gdb's
// own numbers agree everywhere, and no command or answer needs translating.
func (r *rank) catchUp(missed int) error {
	for range missed {
		record, err := r.call("-break-insert -d *0")
		if err != nil {
			return err
		}
		r.session.update(func() { r.numbered(record) })
		if _, err := r.call(fmt.Sprint("-break-delete ", record.Get("bkpt").Int("number"))); err != nil {
			return err
		}
	}
	return nil
}

func (r *rank) print(text string) {
	if r.text = bounded(r.text, text); r.telling || text == "" {
		return
	}
	r.telling = true
	time.AfterFunc(tellDelay, func() {
		r.session.update(func() {
			if r.telling = false; !r.busy && r.halt == nil {
				r.tellLines()
			}
		})
	})
}

// tellLines leaves a line that gdb is in the middle of, which could not be filtered.
func (r *rank) tellLines() {
	whole := bytes.LastIndexByte(r.text, '\n') + 1
	begun := r.text[whole:]
	r.text = r.text[:whole]
	r.tell(r.state == Running)
	r.text = begun
}

func bounded(text []byte, more string) []byte {
	switch room := maxText - len(text); {
	case room < 0:
		return text
	case room < len(more):
		return append(append(text, more[:room]...), cutNote...)
	}
	return append(text, more...)
}

// tell moves what gdb has printed to the news, if need be without its words about running
// and stopping.
func (r *rank) tell(filtered bool) {
	text := string(r.text)
	if r.text = nil; filtered {
		text = chatter().ReplaceAllString(text, "")
	}
	if text != "" {
		r.news.Text = string(bounded([]byte(r.news.Text), strings.TrimSuffix(text, "\n")+"\n"))
	}
}

func (r *rank) end(state State, stop Stop) {
	if !r.state.Over() {
		r.state, r.stop, r.news.Stop, r.news.State = state, stop, stop, state
		close(r.gone)
		r.session.announce()
	}
}

func (r *rank) lose(why string) {
	if !r.state.Over() {
		r.end(Lost, Stop{})
		r.news.Error = why
	}
}

// outlive notes that gdb has ended.
func (r *rank) outlive(how string) {
	switch r.text = nil; {
	case how == "":
		r.end(Exited, Stop{Reason: Killed})
	case r.leaving:
		r.end(Detached, Stop{})
	default:
		r.lose(r.Node + ": " + how)
	}
}
