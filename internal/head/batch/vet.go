package batch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/head/render"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

// Vet keeps queues from taking the nodes of a site's own Slurm. It also has Slurm,
// if that is installed, read the extra lines, and names the first that it refuses.
func Vet(ctx context.Context, p paths.Paths, c *config.Cluster) error {
	path := Client(p, c).Config
	if info, err := os.Stat(path); len(c.Queues) > 0 && err == nil && info.Size() > 0 && !render.IsOwn(path) {
		return fmt.Errorf("%s was not made by huddle-head: move it away, or leave the queues out to use that Slurm as it is", path)
	}
	if len(c.Slurm.Extra) == 0 {
		return nil
	}
	folder, err := os.MkdirTemp("", "huddle-slurm-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	client := slurm.Client{Config: filepath.Join(folder, "slurm.conf")}
	try := func(count int) error {
		some := *c
		some.Slurm.Extra = c.Slurm.Extra[:count]
		if err := os.WriteFile(client.Config, render.Marked(slurmConf(&some, nil)...), 0o600); err != nil {
			return err
		}
		return client.ReadConfig(ctx)
	}
	if err := try(len(c.Slurm.Extra)); err == nil || errors.Is(err, slurm.ErrAbsent) {
		return nil
	}
	for i, line := range c.Slurm.Extra {
		if err := try(i + 1); err != nil {
			return config.Mistakes{fmt.Sprintf("%s: Slurm refuses %.80q: %v", line.Origin(), line.Text, err)}
		}
	}
	return nil
}
