package debug

import (
	"fmt"
	"strings"

	"github.com/huddle-hpc/huddle/internal/service/gdb"
)

// settings come before anything else. A gdb that lacks one does without.
var settings = [...]string{
	"set mi-async on",
	"set debuginfod enabled off",
	"set confirm off",
	"set pagination off",
	"set width 0",
	"set print thread-events off",
	"set print inferior-events off",
	"set breakpoint pending off", // or a misspelt name would be no error
	"set unwindonsignal on",      // an interrupted call leaves the rank where it was
	"handle SIGSTOP stop print nopass",
	"handle SIGCONT nostop noprint pass",
	"handle SIGPIPE nostop noprint pass",
}

// attach brings a rank under its gdb, and a new one to the start of its program.
func (r *rank) attach() error {
	s := r.session
	r.order(gdb.Start)
	for _, setting := range settings {
		_ = r.console(setting)
	}
	if s.owned {
		// This is how a failed job ends. A stop would hide the cause, and the kill follows in a second.
		_ = r.console("handle SIGTERM nostop noprint pass")
	} else {
		// A process that is let go inside a call, which gdb cannot always unwind, returns to nowhere.
		_ = r.console("set may-call-functions off")
	}
	s.update(func() { r.text = nil })
	if _, err := r.call(fmt.Sprint("-target-attach ", r.PID)); err != nil {
		why := "cannot attach: " + err.Error()
		if strings.Contains(why, "not permitted") {
			why += " It may be another user's, or traced already, or barred by the sysctl kernel.yama.ptrace_scope."
		}
		s.update(func() { r.text = nil; r.lose(why) })
		r.order(gdb.Release)
		return nil
	}
	if !r.awaitStop() || !s.owned {
		return nil
	}
	r.order(gdb.Wake)
	for _, main := range []string{"MAIN__", "main.main", "main"} { // gfortran's own main only calls the first; the second is Go's
		record, err := r.call("-break-insert -t " + main)
		if err != nil {
			continue
		}
		s.update(func() { r.numbered(record); r.text, r.news, r.isGo = nil, Answer{}, main == "main.main" })
		_, err = r.call("-exec-continue")
		r.awaitStop()
		s.update(func() {
			if r.state == Stopped && r.stop.Reason == Breakpoint {
				r.stop.Reason, r.stop.Number = Started, 0
				r.news.Stop = r.stop
			}
		})
		return err
	}
	s.update(func() {
		r.stop.Reason, r.news.Stop.Reason = Started, Started
		r.text, r.news.Text = nil, "There is no symbol main, so this is the program's first instruction.\n"
	})
	return nil
}

// awaitStop is false if the session ends first. With Session.until, every change of any
// rank would wake all the others.
func (r *rank) awaitStop() bool {
	for s := r.session; ; {
		s.mu.Lock()
		running := r.state == Running
		s.mu.Unlock()
		if !running {
			return true
		}
		select {
		case <-r.stopped:
		case <-r.gone:
		case <-s.ctx.Done():
			return false
		}
	}
}
