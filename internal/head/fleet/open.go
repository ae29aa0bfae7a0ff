package fleet

import (
	"errors"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// Open returns some of the head's nodes, for work as root over logins of its own.
func Open(p paths.Paths, o cluster.Options) (_ *cluster.Cluster, err error) {
	if len(o.Nodes) == 0 { // which would be those of an allocation
		return nil, errors.New("there are no nodes")
	}
	if o.SSHConfig, err = p.UsualSSHConfig(); err != nil {
		return nil, err
	}
	o.User = "root"
	return cluster.Open(o)
}
