package console

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// stopPatience is for a child to clear up, such as by giving back an allocation.
const stopPatience = 10 * time.Second

// A child is this program again, under another uid. It is told things on its input, and
// ends when that does, so also when serve is killed.
type child struct {
	process *os.Process
	input   *os.File
	ended   chan struct{}
	// failure is set by the time that it has ended.
	failure error
}

// startChild leaves the uid as it is if there is no credential.
func startChild(command string, as *syscall.Credential, env []string, files []*os.File, settings any) (*child, error) {
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer output.Close()
	var said firstWords
	// By this path it starts even if the program was replaced, or lies where its user cannot look.
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{"huddle-head", command}, Dir: "/", Env: env, ExtraFiles: files,
		Stdin: output, Stderr: &said, WaitDelay: time.Second, SysProcAttr: &syscall.SysProcAttr{Credential: as, Setsid: true}}
	if err := cmd.Start(); err != nil {
		input.Close()
		return nil, err
	}
	c := &child{process: cmd.Process, input: input, ended: make(chan struct{})}
	go func() {
		defer close(c.ended)
		defer input.Close()
		if err := cmd.Wait(); err != nil {
			c.failure = fmt.Errorf("%w: %s", err, strings.TrimSpace(string(said)))
		}
	}()
	if err := c.tell(settings); err != nil {
		c.stop()
		return nil, err
	}
	return c, nil
}

func (c *child) tell(settings any) error {
	_ = c.input.SetWriteDeadline(time.Now().Add(stopPatience)) // writing fails too if it is closed
	return json.NewEncoder(c.input).Encode(settings)
}

func (c *child) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

func (c *child) stop() {
	c.input.Close()
	defer time.AfterFunc(stopPatience, func() { _ = c.process.Kill() }).Stop()
	<-c.ended
}

// firstWords keeps the beginning of what a child prints, which says why it failed.
type firstWords []byte

func (w *firstWords) Write(p []byte) (int, error) {
	*w = append(*w, p[:min(len(p), 1000-len(*w))]...)
	return len(p), nil
}
