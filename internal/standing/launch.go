package standing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/hosts/roster"
)

// Argument makes the huddle program call Serve.
const Argument = "standing-tree"

// Renew replaces a daemon that is another program than this one, which must be huddle.
func Renew(ctx context.Context) error {
	if standing, err := roster.Read(); err != nil || standing.Program == thisProgram() {
		return nil //nolint:nilerr // there is nothing to replace
	}
	return launch(ctx)
}

// reachDaemon connects to a daemon that is this program, and starts one if need be.
func reachDaemon(ctx context.Context) (*connection, error) {
	var failure error
	// A daemon may end at any moment before it is greeted, so this takes a few tries.
	for tries := 0; ; tries++ {
		standing, err := roster.Read()
		if err == nil && standing.Program == thisProgram() {
			var daemon *connection
			if daemon, err = dial(ctx, briefly+time.Duration(tries)*patiently, 0); err == nil {
				return daemon, nil
			}
		}
		if tries == 3 || failure != nil {
			return nil, fmt.Errorf("the standing tree did not start: %w", cmp.Or(failure, err, errReplaced))
		}
		failure = launch(ctx)
	}
}

// launch starts a daemon that shares nothing with this process but its environment.
// It returns when the daemon closes its stderr: it is then serving, or has said why not.
func launch(ctx context.Context) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	temporary, err := filepath.Abs(os.TempDir())
	if err != nil {
		return err
	}
	// Whoever waits for a pipe or a lock that we inherited must not wait for the daemon.
	inherited, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range inherited {
		if fd, _ := strconv.Atoi(entry.Name()); fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	said, stderr, err := os.Pipe()
	if err != nil {
		return err
	}
	defer said.Close()
	cmd := exec.Command(program, Argument)
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = "/", stderr, &syscall.SysProcAttr{Setsid: true}
	if temporary != os.TempDir() {
		cmd.Env = append(os.Environ(), "TMPDIR="+temporary)
	}
	err = cmd.Start()
	if stderr.Close(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	ctx, cancel := within(ctx, 4*patiently)
	defer cancel()
	context.AfterFunc(ctx, func() { said.Close() })
	complaint, err := io.ReadAll(said)
	if len(complaint) > 0 {
		return errors.New(strings.TrimPrefix(strings.TrimSpace(string(complaint)), "huddle: "))
	}
	return cmp.Or(context.Cause(ctx), err)
}
