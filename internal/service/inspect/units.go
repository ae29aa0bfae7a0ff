package inspect

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
)

var errNoSystemd = errors.New("systemd does not run here")

func (n *Node) hasSystemd() bool {
	_, err := os.Stat(n.path("run/systemd/system"))
	return err == nil
}

// ask runs a program for its output. One that cannot be killed is not started again.
func (n *Node) ask(ctx context.Context, program string, args ...string) (string, error) {
	out, err := patiently(ctx, n, program+" "+strings.Join(args, " "), func() ([]byte, error) {
		limited, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		var complaint connect.Tail
		cmd := exec.CommandContext(limited, program, args...)
		cmd.Dir, cmd.Stderr, cmd.WaitDelay = "/", &complaint, time.Second
		out, err := cmd.Output()
		if err != nil {
			err = fmt.Errorf("%w: %s %.200s", err, complaint.Bytes(), out)
		}
		return out, err
	})
	if err != nil {
		return "", fmt.Errorf("%s: %w", filepath.Base(program), err)
	}
	return string(out), nil
}

func (n *Node) readServices(ctx context.Context, f *Facts, names []string) error {
	if !n.hasSystemd() {
		return errNoSystemd
	}
	out, err := n.ask(ctx, "systemctl", append([]string{"show", "--property=LoadState,ActiveState,SubState,Type", "--"}, names...)...)
	if err != nil {
		return err
	}
	units := strings.Split(strings.TrimSpace(out), "\n\n")
	if len(units) != len(names) {
		return fmt.Errorf("systemctl described %d units in place of %d", len(units), len(names))
	}
	f.Stopped = map[string]string{}
	for i, unit := range units {
		is := settings(unit)
		switch state := is["ActiveState"]; {
		case is["SubState"] == "auto-restart":
			f.Stopped[names[i]] = "restarting after it ended"
		// slurmd runs its health check while it starts.
		case state == "active", state == "reloading", state == "refreshing", state == "activating":
		case is["LoadState"] == "not-found":
			f.Stopped[names[i]] = "not installed"
		case state == "inactive" && is["Type"] == "oneshot" && is["LoadState"] == "loaded": // it has no need to stay
		default:
			f.Stopped[names[i]] = clip(state)
		}
	}
	return nil
}

func (n *Node) readFailedUnits(ctx context.Context, f *Facts) error {
	if !n.hasSystemd() {
		return errNoSystemd
	}
	out, err := n.ask(ctx, "systemctl", "list-units", "--state=failed", "--plain", "--no-legend", "--full")
	for line := range strings.Lines(out) {
		if words := strings.Fields(line); len(words) > 0 && len(f.FailedUnits) < mostItems {
			f.FailedUnits = append(f.FailedUnits, clip(words[0]))
		}
	}
	return err
}

// settings reads lines of NAME=VALUE.
func settings(text string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		values[name] = strings.Trim(value, `"'`)
	}
	return values
}
