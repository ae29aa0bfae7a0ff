package farm

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/service/exec"
)

var errTooLong = fmt.Errorf("the command would be longer than %d KiB", exec.MaxLine>>10)

// A Task is one entry of a List.
type Task struct {
	Number int // of its line, from 1
	Text   string

	repeat   int             // how many equal tasks came before it; counted only for a log
	attempts int             // on nodes that were lost
	lost     *cluster.Result // the last of those
}

// A List is where tasks come from.
type List struct {
	Name string // for errors
	Text io.Reader
	// Null says that a NUL ends each task, and that all else is exact.
	Null bool
	// Complete says that nothing is waited for, so that the list can be checked before a task starts.
	Complete bool
}

// tasks yields each task as soon as its line is whole. An error comes last.
func (l List) tasks(template Template) iter.Seq2[Task, error] {
	return func(yield func(Task, error) bool) {
		in, end := bufio.NewReaderSize(l.Text, exec.MaxLine+len("\r\n")), byte('\n')
		if l.Null {
			end = 0
		}
		for number, more := 1, true; more; number++ {
			line, err := in.ReadSlice(end)
			task := Task{Number: number}
			switch more = err == nil; {
			case errors.Is(err, bufio.ErrBufferFull):
				err = errTooLong
			case !more && !errors.Is(err, io.EOF):
			case l.Null:
				task.Text, err = string(bytes.TrimSuffix(line, []byte{0})), nil
			default:
				task.Text, err = plainLine(string(line), number == 1)
			}
			if err == nil {
				if l.isFiller(task.Text, template) {
					continue
				}
				err = template.check(task)
			}
			if err != nil {
				yield(task, fmt.Errorf("%s:%d: %w", l.Name, number, err))
				return
			}
			more = yield(task, nil) && more
		}
	}
}

// isFiller is true of blank lines, and of comments among commands.
func (l List) isFiller(text string, template Template) bool {
	if l.Null {
		return text == ""
	}
	text = strings.TrimSpace(text)
	return text == "" || text[0] == '#' && template.source == ""
}

// plainLine takes off what editors add. Lists that were joined have a byte-order mark in the middle.
func plainLine(line string, first bool) (string, error) {
	line, ended := strings.CutSuffix(strings.TrimPrefix(line, "\ufeff"), "\n")
	line = strings.TrimRight(line, "\r")
	switch {
	case strings.Contains(line, "\x00"):
		return "", errors.New("a NUL byte: convert UTF-16 to UTF-8, or give -0 if NULs end the tasks")
	case first && !ended && strings.Contains(line, "\r"):
		return "", errors.New("the lines end in carriage returns alone; convert them to newlines")
	}
	return line, nil
}
