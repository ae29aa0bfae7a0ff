// Package report prints what happens on the nodes.
//
// Everything goes through one Console, which keeps lines whole, keeps the progress
// line out of their way, and makes control codes harmless on a terminal. A Printer
// is one way to show output. All of it is safe for concurrent use, and a slow
// reader blocks the callers instead of filling memory.
package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A Console is the program's stdout and stderr.
type Console struct {
	Out, Err *Channel
	// Program is the name that begins its notes.
	Program string

	broken func(error)
	mu     sync.Mutex
	status bool    // the progress line is on the screen
	screen *Screen // nil unless one is open
}

// A Channel is stdout or stderr.
type Channel struct {
	console  *Console
	file     *os.File
	terminal bool
	buffer   *bufio.Writer
	// unfinished is shared when both channels lead to one place.
	unfinished *bool
}

// NewConsole returns a console that calls broken when output cannot be written.
func NewConsole(stdout, stderr *os.File, broken func(error)) *Console {
	c := &Console{broken: broken}
	c.Out, c.Err = c.newChannel(stdout), c.newChannel(stderr)
	outInfo, outErr := stdout.Stat()
	if errInfo, err := stderr.Stat(); outErr == nil && err == nil && os.SameFile(outInfo, errInfo) {
		c.Err.unfinished = c.Out.unfinished
	}
	return c
}

func (c *Console) newChannel(file *os.File) *Channel {
	ch := &Channel{console: c, file: file, terminal: IsTerminal(file), unfinished: new(bool)}
	var to io.Writer = file
	if ch.terminal {
		to = &escaper{to: file}
	}
	ch.buffer = bufio.NewWriterSize(to, 64<<10)
	return ch
}

// IsTerminal tells whether a file is a terminal.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// inForeground tells whether this job may use the terminal without being stopped.
func inForeground(terminal *os.File) bool {
	group, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}

// print lets write put out lines, with nothing in between. Errors in writing stick
// to the buffer, so write returns only those of reading.
func (ch *Channel) print(write func(*bufio.Writer) error) error {
	ch.console.mu.Lock()
	defer ch.console.mu.Unlock()
	if ch.terminal {
		ch.console.clearStatus()
	}
	if *ch.unfinished {
		*ch.unfinished = false
		ch.buffer.WriteByte('\n')
	}
	err := write(ch.buffer)
	if flushed := ch.buffer.Flush(); flushed != nil {
		err = flushed
	}
	if err != nil {
		ch.console.broken(err)
	}
	return err
}

// Print is print for callers that have nothing to stop: the console's broken
// function hears of any error.
func (ch *Channel) Print(write func(*bufio.Writer) error) { _ = ch.print(write) }

// Printf prints a line.
func (ch *Channel) Printf(format string, args ...any) {
	ch.Print(func(w *bufio.Writer) error {
		fmt.Fprintf(w, format+"\n", args...)
		return nil
	})
}

// PrintJSON prints an object as a line.
func (ch *Channel) PrintJSON(object any) {
	ch.Print(func(w *bufio.Writer) error { return json.NewEncoder(w).Encode(object) })
}

// Note prints a line of the program's own on stderr.
func (c *Console) Note(format string, args ...any) {
	c.Err.Printf("%s: %s", c.Program, fmt.Sprintf(format, args...))
}

func (c *Console) clearStatus() {
	if c.status {
		c.status = false
		fmt.Fprint(c.Err.file, "\r\x1b[K")
	}
}

// setStatus shows the progress line, or removes it if text is empty.
func (c *Console) setStatus(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if text == "" || !inForeground(c.Err.file) {
		c.status = c.status && text == ""
		c.clearStatus()
		return
	}
	// A line that wraps could not be erased.
	if width, _, err := term.GetSize(int(c.Err.file.Fd())); err == nil && width > 4 && len(text) >= width {
		text = text[:width-4] + "..."
	}
	c.status = true
	fmt.Fprint(c.Err.file, "\r", text, "\x1b[K")
}
