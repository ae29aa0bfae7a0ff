package deploy

import (
	"bufio"
	"fmt"
	"io"
	"time"
)

// Protocol is the version of all that root and agent say to each other.
const Protocol = 5

// Greet is the agent's side of Start. It tells how many descriptors the agent can
// spare for logins, and learns how long the link may be silent.
func Greet(in *bufio.Reader, out io.Writer, files int) (silence time.Duration, err error) {
	if _, err := fmt.Fprintf(out, "\n%s agent %d %d\n", marker, Protocol, files); err != nil {
		return 0, err
	}
	line, err := in.ReadSlice('\n')
	if err != nil {
		return 0, err
	}
	var version int
	if _, err := fmt.Sscan(string(line), &version, &silence); err != nil || version != Protocol || silence < time.Millisecond {
		return 0, fmt.Errorf("expected a greeting of protocol %d, got %q", Protocol, line)
	}
	return silence, nil
}

func answerGreeting(greeting string, out io.Writer, silence time.Duration) (files int, err error) {
	var version int
	if _, err := fmt.Sscan(greeting, &version, &files); err != nil || version != Protocol {
		return 0, fmt.Errorf("the agent speaks protocol %d and this program %d: use one version of Huddle", version, Protocol)
	}
	_, err = fmt.Fprintf(out, "%d %d\n", Protocol, silence)
	return files, err
}
