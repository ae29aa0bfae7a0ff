package report

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"
)

// MakeRaw has a terminal pass on every key at once, until restore is called.
func MakeRaw(terminal *os.File) (restore func(), err error) {
	fd := int(terminal.Fd())
	before, err := term.MakeRaw(fd)
	return func() { _ = term.Restore(fd, before) }, err // it fails if the terminal is gone
}

// WatchSize reports a terminal's size now, if it has one, and whenever it changes.
func WatchSize(terminal *os.File, resized func(columns, rows int)) (stop func()) {
	measure := func() {
		if columns, rows, err := term.GetSize(int(terminal.Fd())); err == nil && columns > 0 {
			resized(columns, rows)
		}
	}
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, syscall.SIGWINCH)
	measure()
	go func() {
		for range changes {
			measure()
		}
	}()
	return func() {
		signal.Stop(changes)
		close(changes)
	}
}
