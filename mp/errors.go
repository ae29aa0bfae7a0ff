package mp

import (
	"errors"
	"fmt"
)

// ErrMismatch is in the error of a receive whose message has another type or is too long,
// and of a collective about which the ranks disagree.
var ErrMismatch = errors.New("mismatch")

var errEnded = errors.New("mp: the job has ended")

// A RankError says that a call failed because of another rank.
type RankError struct {
	Rank  int    // among all ranks of the job, whichever Comm the call was on
	Cause string // what became of it
}

func (e *RankError) Error() string { return fmt.Sprintf("mp: rank %d %s", e.Rank, e.Cause) }

type mismatch string

func (m mismatch) Error() string { return string(m) }
func (m mismatch) Unwrap() error { return ErrMismatch }

func mismatchf(format string, args ...any) error {
	return mismatch("mp: " + fmt.Sprintf(format, args...))
}
