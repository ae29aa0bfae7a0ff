package fileset

import (
	"errors"
	"io/fs"
	"sync"
)

// maxFailures is how many failures are named. The rest are counted.
const maxFailures = 50

// ErrChanged is the cause given for a file that is written to while it is copied.
var ErrChanged = errors.New("it changed during the copy")

// A Failure is a file that was not copied.
type Failure struct{ Path, Cause string }

// Failures is a bounded list.
type Failures struct {
	Named []Failure `json:",omitempty"`
	Count int       `json:",omitempty"`
}

// Add appends others, within the bounds.
func (f *Failures) Add(others Failures) {
	const longest = 600 // so that a full list fits one message, even if JSON escapes it all
	for _, each := range others.Named[:min(len(others.Named), maxFailures-len(f.Named))] {
		if len(each.Path) > longest {
			each.Path = "..." + each.Path[len(each.Path)-longest:]
		}
		f.Named = append(f.Named, Failure{each.Path, each.Cause[:min(len(each.Cause), longest/4)]})
	}
	f.Count += max(others.Count, len(others.Named))
}

// Failed is a list of one.
func Failed(path string, err error) Failures {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	return Failures{Named: []Failure{{path, err.Error()}}, Count: 1}
}

type failureLog struct {
	mu       sync.Mutex
	failures Failures
}

func (l *failureLog) add(path string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failures.Add(Failed(path, err))
}

// Failures lists what has failed so far.
func (l *failureLog) Failures() (copied Failures) {
	l.mu.Lock()
	defer l.mu.Unlock()
	copied.Add(l.failures)
	return copied
}
