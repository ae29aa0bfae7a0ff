// Package lab makes a throw-away cluster on this machine, for tests and benchmarks:
// a head and nodes n1 and up, each with its own namespaces and a real sshd. It
// needs root. lab.sh does the work, and can be used by hand.
package lab

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
)

// A Lab is a running cluster.
type Lab struct{ name string }

// Up starts a lab, in place of any other of that name.
func Up(name string, nodes int) (*Lab, error) {
	l := &Lab{name}
	_, err := l.Do("up", strconv.Itoa(nodes))
	return l, err
}

// Down removes the lab and ends all its processes.
func (l *Lab) Down() error {
	_, err := l.Do("down")
	return err
}

// Command prepares a call of lab.sh, such as "run", "hostname".
func (l *Lab) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(Checkout(), "internal/lab/lab.sh"), args...)
	cmd.Env = append(os.Environ(), "LAB="+l.name)
	return cmd
}

// Do calls lab.sh and returns its output.
func (l *Lab) Do(args ...string) (string, error) { return output(l.Command(args...)) }

// Checkout returns the top folder of the source.
func Checkout() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "../../..")
}

// Build builds the huddle program as a release is built. env may override that.
func Build(path string, env ...string) error { return BuildProgram("./cmd/huddle", path, env...) }

// BuildProgram is Build for any package. With "./cmd/...", path is a folder that exists.
func BuildProgram(program, path string, env ...string) error {
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", path, program)
	cmd.Dir, cmd.Env = Checkout(), append(append(os.Environ(), "CGO_ENABLED=0"), env...)
	_, err := output(cmd)
	return err
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%v: %w: %s", cmd.Args, err, stderr.Bytes())
	}
	return string(bytes.TrimSpace(stdout)), err
}
