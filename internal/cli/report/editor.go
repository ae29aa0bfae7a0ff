package report

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/huddle-hpc/huddle/internal/await"
)

// maxTyped is where term.Terminal begins to drop keys.
const maxTyped = 4096

// ErrDiscarded says that a line was given up, as with Ctrl-C.
var ErrDiscarded = errors.New("the line was discarded")

// Recall gives earlier lines, the newest first.
type Recall interface {
	Len() int
	At(age int) string
}

// readOnly leaves it to the caller which lines are kept.
type readOnly struct{ Recall }

func (readOnly) Add(string) {}

// An Editor reads lines from a terminal, which is raw only meanwhile.
type Editor struct {
	keys   *os.File
	screen *os.File
	recall Recall
}

// NewEditor writes to the terminal itself, since stdout may lead elsewhere.
func NewEditor(keys *os.File, recall Recall) (*Editor, error) {
	screen, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0)
	if err != nil {
		screen, err = os.OpenFile(keys.Name(), os.O_WRONLY|unix.O_NOCTTY, 0)
	}
	return &Editor{keys, screen, recall}, err
}

// Close closes what NewEditor opened.
func (e *Editor) Close() { e.screen.Close() }

// ReadLine returns io.EOF for Ctrl-D. After ctx has ended it must not be called again.
func (e *Editor) ReadLine(ctx context.Context, prompt string) (string, error) {
	line, err := e.read(ctx, prompt, e.screen, func(*term.Terminal) {})
	if err != nil {
		return "", err
	}
	return line, nil
}

// read tells show which terminal is editing, and nil afterwards. ErrDiscarded comes with
// what had been typed.
func (e *Editor) read(ctx context.Context, prompt string, screen io.Writer, show func(*term.Terminal)) (string, error) {
	restore, err := e.takeKeys()
	if err != nil {
		return "", err
	}
	defer restore()
	keys := &keyReader{editor: e}
	t := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keys, screen}, prompt)
	t.History = readOnly{e.recall}
	// A tab that is dropped from pasted text would join two words.
	t.AutoCompleteCallback = func(line string, at int, key rune) (string, int, bool) {
		if key != '\t' || !e.TypedAhead() {
			return "", 0, false
		}
		return line[:at] + "\t" + line[at:], at + 1, true
	}
	defer WatchSize(e.keys, func(columns, rows int) { _ = t.SetSize(columns, rows) })() // ReadLine sees a dead screen
	show(t)
	defer show(nil)

	line, err := await.Call(ctx, t.ReadLine, nil)
	switch {
	case err != nil:
		fmt.Fprint(e.screen, "\r\n")
	case keys.interrupted:
		line, err = line[:len(line)-min(len(line), len("^C"))], ErrDiscarded
	case utf8.RuneCountInString(line) >= maxTyped:
		fmt.Fprintf(e.screen, "huddle: the prompt takes lines of under %d characters; use a script\r\n", maxTyped)
		e.DropTyped()
		err = ErrDiscarded
	}
	return line, err
}

// takeKeys is MakeRaw for input alone. What stdout is piped to may still be printing, and
// needs its newlines translated at every moment.
func (e *Editor) takeKeys() (restore func(), err error) {
	fd := int(e.keys.Fd())
	before, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return nil, err
	}
	raw := *before
	raw.Iflag &^= unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
	raw.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
	raw.Cc[unix.VMIN], raw.Cc[unix.VTIME] = 1, 0
	restore = func() { _ = unix.IoctlSetTermios(fd, unix.TCSETS, before) } // it fails if the terminal is gone
	return restore, unix.IoctlSetTermios(fd, unix.TCSETS, &raw)
}

// TypedAhead tells whether more input is waiting.
func (e *Editor) TypedAhead() bool {
	waiting, err := unix.IoctlGetUint32(int(e.keys.Fd()), unix.TIOCINQ)
	return err == nil && waiting > 0
}

// DropTyped discards the input that is waiting.
func (e *Editor) DropTyped() { _ = unix.IoctlSetInt(int(e.keys.Fd()), unix.TCFLSH, unix.TCIFLUSH) }

// ClearLine erases the line that the cursor is on.
func (e *Editor) ClearLine() { fmt.Fprint(e.screen, "\r\x1b[K") }

// A keyReader takes one key at a time, so that what follows a line stays in the terminal.
type keyReader struct {
	editor      *Editor
	interrupted bool
}

// spelling gives term.Terminal the one sequence that it knows for each of these keys.
func spelling(key string) string {
	switch key {
	case "\x1b[1~", "\x1b[7~":
		return "\x1b[H"
	case "\x1b[4~", "\x1b[8~":
		return "\x1b[F"
	case "\x1bb", "\x1b[1;5D":
		return "\x1b[1;3D"
	case "\x1bf", "\x1b[1;5C":
		return "\x1b[1;3C"
	}
	if len(key) == 3 && key[1] == 'O' {
		return "\x1b[" + key[2:]
	}
	return key
}

func (k *keyReader) Read(p []byte) (int, error) {
	var key []byte
	for unfinished := true; unfinished; {
		var next [1]byte
		if _, err := io.ReadFull(k.editor.keys, next[:]); err != nil {
			return 0, err
		}
		b := next[0]
		if b == 3 { // term.Terminal would take Ctrl-C for Ctrl-D, so end the line instead
			k.interrupted = true
			return copy(p, "\x05^C\r"), nil
		}
		key = append(key, b)
		unfinished = key[0] == '\x1b' && len(key) < 16 && (len(key) == 1 || len(key) == 2 && (b == '[' || b == 'O') || len(key) > 2 && b < '@')
	}
	if key[0] == '\x1b' && len(key) == 2 && spelling(string(key)) == string(key) {
		return 0, nil // term.Terminal would swallow keys up to the next letter
	}
	return copy(p, spelling(string(key))), nil
}
