package shell

import (
	"errors"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"
)

// Unfinished says that a command goes on in the next line.
type Unfinished struct {
	// Until, if set, ends a here-document. A line without it cannot finish the command.
	Until string
}

func (Unfinished) Error() string { return "the command is unfinished" }

// Check has this machine's shell read a command without running it. The body of an "if"
// must never reach the nodes as lines of its own.
func Check(command string) error {
	if backslashes := len(command) - len(strings.TrimRight(command, `\`)); backslashes%2 == 1 {
		return Unfinished{}
	}
	until, err := parse(command)
	// The end of the text passes for the end of a here-document, but only there is ";;" no error.
	if err == nil && strings.Contains(command, "<<") {
		if _, err := parse(command + "\n;;"); err == nil {
			return Unfinished{until}
		}
	}
	return err
}

// parse also returns the word for which bash has found a here-document to be waiting.
func parse(command string) (until string, _ error) {
	parser := exec.Command("bash", "--norc", "-O", "extglob", "-n")
	if parser.Err != nil {
		parser = exec.Command("/bin/sh", "-n")
	}
	fd, err := unix.MemfdCreate("huddle-line", unix.MFD_CLOEXEC) // from a pipe, it would read byte by byte
	if err != nil {
		return "", err
	}
	text := os.NewFile(uintptr(fd), "")
	defer text.Close()
	if _, err := text.WriteAt([]byte(command+"\n"), 0); err != nil {
		return "", err
	}
	parser.Stdin, parser.Env = text, []string{"LC_ALL=C"}
	said, err := parser.CombinedOutput()
	_, wanted, _ := strings.Cut(string(said), "delimited by end-of-file (wanted `")
	until, _, _ = strings.Cut(wanted, "'")
	if !errors.As(err, new(*exec.ExitError)) {
		return until, err
	}
	for _, words := range []string{"unexpected end of file", "unexpected EOF", "end of file unexpected", "Unterminated", "Missing '", "EOF in"} {
		if strings.Contains(string(said), words) {
			return until, Unfinished{until}
		}
	}
	first, _, _ := strings.Cut(string(said), "\n")
	parts := strings.SplitN(first, ": ", 3) // the shell, the line, the cause
	return "", errors.New(parts[len(parts)-1])
}
