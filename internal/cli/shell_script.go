package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/await"
	"github.com/huddle-hpc/huddle/internal/service/exec"
)

// script runs the lines of stdin. It goes on after a line that fails, as sh does, but
// not after one that it cannot read, which may have been meant to guard the next.
func (r *shellRunner) script(ctx context.Context) error {
	r.CatchSignals()
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, exec.MaxLine)
	failures := map[cluster.State]cluster.Result{} // one of each kind settles the exit code
	var err error
	for number, first, last := 1, 1, false; err == nil && !last && len(r.session.Nodes()) > 0; number++ {
		if r.pending == "" {
			first = number
		}
		var line string
		if line, err = await.Call(ctx, func() (string, error) { return nextLine(lines) }, nil); err == nil {
			if number == 1 {
				line = strings.TrimPrefix(line, "\ufeff") // or a first cd would not be one
			}
			last = r.isExit(line) // for nodes that are held or down too
			err = r.enter(ctx, line)
		}
		var failed *cluster.Error
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.As(err, &failed):
			for _, result := range failed.Results {
				failures[result.State], err = result, nil
			}
		case errors.Is(err, io.EOF) && r.pending != "":
			return r.abandon(first, errors.New("the script ends inside this command"), failures)
		case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, errQuit):
			return r.abandon(first, err, failures)
		}
	}
	return worst(failures)
}

func nextLine(lines *bufio.Scanner) (string, error) {
	switch {
	case lines.Scan():
		return lines.Text(), nil
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return "", fmt.Errorf("the command is longer than %d KiB", exec.MaxLine>>10)
	}
	return "", cmp.Or(lines.Err(), io.EOF)
}

// abandon ends a script at a mistake. That is bad usage only if nothing has run.
func (r *shellRunner) abandon(line int, err error, failures map[cluster.State]cluster.Result) error {
	if err = fmt.Errorf("line %d: %w", line, err); !r.ran {
		return err
	}
	r.conclude(fmt.Errorf("%w; the rest was not run", err))
	return cmp.Or(worst(failures), error(QuietExit(ExitFailed)))
}

func worst(failures map[cluster.State]cluster.Result) error {
	if len(failures) == 0 {
		return nil
	}
	return &cluster.Error{Results: slices.Collect(maps.Values(failures))}
}
