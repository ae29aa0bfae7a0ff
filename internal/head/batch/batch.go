// Package batch makes a running Slurm of the queues in cluster.yaml.
//
// It has a munged of its own on each machine, with its own key and socket, so a
// distribution's is left as it is. All daemons run as root, so no uids need agree. They
// outlive serve, and are restarted when their files change, which running jobs outlive.
package batch

import (
	"path/filepath"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

// Client speaks to the cluster's Slurm: Huddle's if there are queues, and else the site's own.
func Client(p paths.Paths, c *config.Cluster) slurm.Client {
	if len(c.Queues) == 0 {
		return slurm.Client{Config: c.Slurm.Config}
	}
	return slurm.Client{Config: filepath.Join(p.Slurm, "slurm.conf")}
}
