package exec

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/connect"
)

// The preamble goes before the command, and reads the same in sh, csh and fish.
// It marks the end of the start-up files' noise on both outputs, tells the shell's
// pid, and holds the command back until a line comes on stdin. So a command whose
// pid is unknown never runs.
const (
	preamble = `/bin/sh -c 'm=huddle; echo $m-ready 0 >&2; echo $m-ready $PPID; read m' || exit; `
	ready    = "huddle-ready "
	maxNoise = 4 << 10
)

// exporting returns a line for any of those shells that sets variables. One of
// its halves may fail, and that is noise too.
func exporting(environment []string) string {
	setenv := strings.ReplaceAll("setenv "+strings.Join(environment, "; setenv "), "=", " ")
	return "export " + strings.Join(environment, " ") + " || eval '" + setenv + "'; "
}

// A prelude is what a shell printed before the command.
type prelude struct {
	pid            int // zero if the shell ended first
	stdout, stderr []byte
}

// readPid reads stdout up to its mark. Nothing follows that before the command is
// let go, so no output of its own is swallowed.
func (p *prelude) readPid(stdout io.Reader) {
	in := newScanner(stdout)
	// A start-up file may have sent stderr, and so its mark, this way too.
	for err := error(nil); p.pid == 0 && err == nil; {
		if p.pid, p.stdout, err = skipNoise(in); p.pid < 2 { // to kill, these mean many processes
			p.pid = 0
		}
	}
}

// copyStderr copies what follows the mark, and returns as connect.Pump does. Nobody
// may wait for that mark: a start-up file may have sent stderr elsewhere.
func (p *prelude) copyStderr(to io.Writer, stderr io.Reader) (err error) {
	in := newScanner(stderr)
	if _, p.stderr, err = skipNoise(in); err != nil {
		return err
	}
	return connect.Pump(to, in)
}

func newScanner(output io.Reader) *bufio.Reader { return bufio.NewReaderSize(output, 256) }

// skipNoise reads past the next mark, and returns its number and the end of the noise.
func skipNoise(in *bufio.Reader) (number int, noise []byte, err error) {
	for {
		piece, err := in.ReadSlice('\n')
		noise = append(noise[max(0, len(noise)-maxNoise):], piece...)
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil {
			return 0, noise, err
		}
		if at := bytes.LastIndex(noise, []byte(ready)); at >= 0 {
			if number, err := strconv.Atoi(string(bytes.TrimSpace(noise[at+len(ready):]))); err == nil {
				return number, noise[:at], nil
			}
		}
	}
}

func letGo(shell connect.Process) {
	_, _ = shell.Stdin().Write([]byte{'\n'}) // if the shell is gone, waiting for it says so
}

// refusal reports a shell that ended before the command. If it failed, as at a
// syntax error, what it printed is the explanation.
func (p *prelude) refusal(exit connect.Exit, stdout, stderr io.Writer) ending {
	if exit == (connect.Exit{}) {
		said := cmp.Or(connect.LastLine(p.stderr), connect.LastLine(p.stdout), "it said nothing")
		return ending{NotRun: "the login shell ended without running the command: " + said}
	}
	_, _ = stdout.Write(p.stdout)
	_, _ = stderr.Write(p.stderr)
	return ending{Exit: exit}
}
