package debug

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/huddle-hpc/huddle/internal/job/debug/mi"
	"github.com/huddle-hpc/huddle/internal/job/stacks"
	"github.com/huddle-hpc/huddle/internal/service/gdb"
)

// chatter matches the lines in which gdb says what a Stop says. They show arguments and
// threads, so no two ranks' would fold. Source lines, displays and values are left.
var chatter = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(?:|Continuing\.|Run till exit .*|Using host libthread_db .*|The program no longer exists\.` +
		`|\[(?:Switching to|Inferior|Thread debugging) .*|(?:Program|Thread .*) (?:received|terminated with) signal .*` +
		`|(?:warning: )?\d+\t(?:in \S+|\S+: No such file or directory\.?)` +
		`|[^#$\n][^\t\n]* \(.*\)(?: at .*:\d+| from /.*)|(?:.*, )?0x[0-9a-f]+ in .* \(.*\))\n`)
})

// sourceLine matches a line of source.
var sourceLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^(?:0x[0-9a-f]+\t)?\d+\t.*\n`) })

// halted takes in gdb's report of a stop.
func (r *rank) halted(record mi.Record) {
	switch reason := record.String("reason"); {
	case strings.HasPrefix(reason, "exited"):
		stop := Stop{Reason: Finished, Signal: record.String("signal-name")}
		if code, err := strconv.ParseUint(record.String("exit-code"), 8, 8); err == nil {
			stop.Code = int(code)
		} else if stop.Signal != "" {
			stop.Reason = Killed
		}
		r.tell(true)
		r.end(Exited, stop)
		go r.order(gdb.Release)
	case r.state != Running && reason == "signal-received": // in a call, which gdb unwinds and reports
		r.text, r.interrupted = nil, false
	case !r.leaving:
		if r.state, r.halt = Running, &record; !r.examining {
			r.examining = true
			go r.examine()
		}
	}
}

// examine looks into stops until one lasts: a breakpoint's commands may go on from it.
// The rank counts as running meanwhile.
func (r *rank) examine() {
	s := r.session
	for {
		s.mu.Lock()
		halt, asked, signalled, resumed := r.halt, r.interrupted, r.signalled, r.resumed
		traps := s.traps
		r.examining = halt != nil && !r.state.Over()
		if !r.examining {
			s.mu.Unlock()
			return
		}
		s.mu.Unlock()

		stop := readStop(*halt, asked)
		if stop.Signal == "SIGSTOP" && signalled {
			// An interrupt lost the race with an earlier stop, and has come before anything could run.
			s.update(func() { r.text = nil })
			if resumed != "" && r.console(resumed) == nil {
				continue
			}
			stop = Stop{Reason: Interrupted}
		}
		if stop.Reason == Breakpoint && slices.Contains(traps, stop.Number) {
			stop = Stop{Reason: Trapped}
		}
		r.unfence(&stop)
		depth := r.locate(&stop)
		if stop.Reason == Attached && resumed != "" { // gdb gives no reason for a finish out of a tail call
			stop.Reason = Stepped
		}
		s.update(func() {
			if r.halt != halt || r.state.Over() {
				return
			}
			r.state, r.halt, r.interrupted, r.depth = Stopped, nil, false, depth
			r.stop, r.news.Stop = stop, stop
			r.tell(true)
			select {
			case r.stopped <- struct{}{}:
			default:
			}
		})
	}
}

func readStop(record mi.Record, asked bool) Stop {
	stop := Stop{Reason: Reason(record.String("reason")), Signal: record.String("signal-name"), Number: record.Int("bkptno")}
	switch stop.Reason {
	case "":
		stop.Reason = Attached
	case "breakpoint-hit":
		stop.Reason = Breakpoint
	case "end-stepping-range", "function-finished", "location-reached":
		stop.Reason = Stepped
	case "watchpoint-trigger", "read-watchpoint-trigger", "access-watchpoint-trigger":
		stop.Reason = Watchpoint
		stop.Number = cmp.Or(record.Get("wpt").Int("number"), record.Get("hw-rwpt").Int("number"), record.Get("hw-awpt").Int("number"))
	case "signal-received":
		stop.Reason = Signalled
		if asked && (stop.Signal == "SIGSTOP" || stop.Signal == "SIGINT") {
			stop = Stop{Reason: Interrupted}
		}
	}
	return stop
}

// locate says where a rank has stopped. If the user did not choose the place, it selects
// the innermost frame of the user's own, where the variables are, and returns its depth.
func (r *rank) locate(stop *Stop) int {
	if stop.Reason == Interrupted && r.isGo {
		r.selectOwnThread()
	} else if stop.Reason == Interrupted {
		_, _ = r.call("-thread-select 1") // any thread may take the signal
	}
	chosen, limit := !slices.Contains([]Reason{Interrupted, Attached, Signalled, Trapped}, stop.Reason), maxFrames
	if chosen {
		limit = 1
	}
	frames, sourced, _ := r.stack(limit) // without one, the place stays unknown
	if len(frames) == 0 {
		return 0
	}
	if stop.Frame = frames[0]; chosen {
		return 0
	}
	folded := stacks.Fold(frames)
	for i, frame := range folded {
		depth := slices.Index(frames, frame)
		if depth < 0 || !sourced[depth] {
			continue
		}
		if i > 0 {
			r.selectFrame(depth)
			stop.Frame, stop.Inside = frame, cmp.Or(folded[i-1].Function, path.Base(folded[i-1].Module))
		}
		return depth
	}
	stop.Frame = folded[0]
	return 0
}

// selectFrame also puts the frame's line of source in place of the one that gdb showed.
func (r *rank) selectFrame(depth int) {
	var before []byte
	r.session.update(func() { before, r.text = sourceLine().ReplaceAll(r.text, nil), nil })
	_ = r.console(fmt.Sprint("frame ", depth))
	r.session.update(func() { r.text = slices.Concat(before, sourceLine().Find(r.text)) })
}
