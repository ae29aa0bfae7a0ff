// Package lab makes a throw-away cluster on this machine, for tests and benchmarks:
// a head and nodes n1 and up, each with its own namespaces and a real sshd. It
// needs root. lab.sh does the work, and can be used by hand.
package lab

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

const script = "internal/lab/lab.sh"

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
	cmd := exec.Command(filepath.Join(checkout, script), args...)
	cmd.Env = append(os.Environ(), "LAB="+l.name)
	return cmd
}

// Do calls lab.sh and returns its output.
func (l *Lab) Do(args ...string) (string, error) { return output(l.Command(args...)) }

// Checkout returns the top folder of the source, in which the program must have been started.
func Checkout() string { return checkout }

// checkout is found before a test can change folder. Source paths would not do, since -trimpath cuts them.
var checkout = func() string {
	folder, _ := os.Getwd()
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, script)); err == nil {
			break
		}
	}
	return folder
}()

// Build builds the huddle program as a release is built. env may override that.
func Build(path string, env ...string) error { return BuildProgram("./cmd/huddle", path, env...) }

// BuildProgram is Build for any package. With "./cmd/...", path is a folder that exists.
// Go caches no linked programs, so they are kept in bin/lab, where it links only what is stale.
func BuildProgram(program, path string, env ...string) error {
	const build = `go build -trimpath -buildvcs=false -ldflags='-s -w' -o "$1/" "$2" && install "$1"/* "$3"`
	kept := filepath.Join(checkout, "bin/lab", url.PathEscape(strings.TrimPrefix(program, "./")+strings.Join(env, "")))
	if err := os.MkdirAll(kept, 0o755); err != nil {
		return err
	}
	cmd := exec.Command("flock", kept, "sh", "-c", build, "sh", kept, program, path)
	cmd.Dir, cmd.Env = checkout, append(append(os.Environ(), "CGO_ENABLED=0"), env...)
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
