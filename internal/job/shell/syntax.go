package shell

import (
	"errors"
	"os/exec"
	"strings"
)

// ErrUnfinished says that a command goes on in the next line.
var ErrUnfinished = errors.New("the command is unfinished")

// Check has this machine's shell read a command without running it. The body of an "if"
// must never reach the nodes as lines of its own.
func Check(command string) error {
	if backslashes := len(command) - len(strings.TrimRight(command, `\`)); backslashes%2 == 1 {
		return ErrUnfinished
	}
	err := parse(command)
	// The end of the text passes for the end of a here-document, but only there is ";;" no error.
	if err == nil && strings.Contains(command, "<<") && parse(command+"\n;;") == nil {
		return ErrUnfinished
	}
	return err
}

func parse(command string) error {
	parser := exec.Command("bash", "--norc", "-O", "extglob", "-n")
	if parser.Err != nil {
		parser = exec.Command("/bin/sh", "-n")
	}
	parser.Stdin, parser.Env = strings.NewReader(command+"\n"), []string{"LC_ALL=C"}
	said, err := parser.CombinedOutput()
	if !errors.As(err, new(*exec.ExitError)) {
		return err
	}
	for _, words := range []string{"unexpected end of file", "unexpected EOF", "end of file unexpected", "Unterminated", "Missing '", "EOF in"} {
		if strings.Contains(string(said), words) {
			return ErrUnfinished
		}
	}
	first, _, _ := strings.Cut(string(said), "\n")
	parts := strings.SplitN(first, ": ", 3) // the shell, the line, the cause
	return errors.New(parts[len(parts)-1])
}
