package slurm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var (
	// ErrAbsent says that this machine has no Slurm, or no configuration for it.
	ErrAbsent = errors.New("there is no Slurm")
	// ErrDown says that the controller does not answer. A change that was asked for may have been made.
	ErrDown = errors.New("the controller of Slurm does not answer")
)

const (
	// Slurm's commands go on trying a dead controller for long, so a slow one is pinged.
	pingAfter = time.Second
	patience  = 30 * time.Second
)

// A Client runs Slurm's commands as the user of this process. It is safe for concurrent use.
type Client struct {
	// Config is slurm.conf. If it is empty, the usual places are tried.
	Config string
}

func (c Client) command(ctx context.Context, program string, args ...string) (*exec.Cmd, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return nil, fmt.Errorf("%w: %s is not installed", ErrAbsent, program)
	}
	places := []string{"/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf", filepath.Join(path, "../../etc/slurm.conf")}
	if named := cmp.Or(c.Config, os.Getenv("SLURM_CONF")); named != "" {
		places = []string{named}
	}
	at := slices.IndexFunc(places, func(place string) bool { _, err := os.Stat(place); return err == nil })
	if at < 0 {
		return nil, fmt.Errorf("%w: %s is missing", ErrAbsent, places[0])
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return among(variable, "SLURM_* SINFO_* SQUEUE_* SBATCH_* SALLOC_* SCANCEL_* SCONTROL_* SACCT_*") && !among(variable, "SLURM_JWT")
	})
	cmd.Env, cmd.WaitDelay = append(cmd.Env, "SLURM_CONF="+places[at]), time.Second
	return cmd, nil
}

func (c Client) run(ctx context.Context, program string, args ...string) (string, error) {
	return c.runWith(ctx, func(*exec.Cmd) {}, program, args...)
}

func (c Client) runWith(ctx context.Context, prepare func(*exec.Cmd), program string, args ...string) (string, error) {
	ctx, stop := context.WithTimeoutCause(ctx, patience, ErrDown)
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cmd, err := c.command(ctx, program, args...)
	if err != nil {
		return "", err
	}
	defer time.AfterFunc(pingAfter, func() {
		if errors.Is(c.Ping(ctx), ErrDown) {
			cancel(ErrDown)
		}
	}).Stop()
	var out, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &stderr
	prepare(cmd)
	err = cmd.Run()
	switch complaint := strings.Join(strings.Fields(stderr.String()), " "); {
	case err == nil:
		return out.String(), nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case strings.Contains(complaint, "Unable to contact slurm controller"), strings.Contains(complaint, "Socket timed out"),
		strings.Contains(complaint, "Transport endpoint is not connected"):
		return "", ErrDown
	default:
		return "", fmt.Errorf("%s: %.500s", program, cmp.Or(strings.TrimPrefix(complaint, program+": "), strings.TrimSpace(out.String()), err.Error()))
	}
}

// Ping returns nil if a controller answers.
func (c Client) Ping(ctx context.Context) error {
	cmd, err := c.command(ctx, "scontrol", "ping")
	if err != nil {
		return err
	}
	switch out, err := cmd.CombinedOutput(); { // its exit code differs between versions
	case bytes.Contains(out, []byte(" UP")):
		return nil
	case bytes.Contains(out, []byte(" DOWN")):
		return ErrDown
	default:
		return fmt.Errorf("scontrol ping: %.300q: %w", out, cmp.Or(err, errors.ErrUnsupported))
	}
}

// ReadConfig returns what Slurm has against its configuration file. It needs no controller.
func (c Client) ReadConfig(ctx context.Context) error {
	cmd, err := c.command(ctx, "scontrol", "show", "hostnames", "any")
	if err != nil {
		return err
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		first, _, _ := strings.Cut(string(out), "\n")
		return errors.New(cmp.Or(strings.TrimPrefix(first, "scontrol: error: "), err.Error()))
	}
	return nil
}
