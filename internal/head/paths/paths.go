// Package paths says where the head keeps things.
package paths

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// DirVariable is the environment's form of --dir.
const DirVariable = "HUDDLE_DIR"

// Paths are absolute, and need not exist.
type Paths struct {
	// Config is cluster.yaml.
	Config string
	// State is a folder for root alone. Each package has its own place in it.
	State string
	// Logs has a file for each node.
	Logs string
	// Groups, SSHConfig and KnownHosts let every user of the head reach the nodes.
	Groups, SSHConfig, KnownHosts string
	// Exports is read by the kernel's NFS server. It is empty where that is left alone.
	Exports string
	// Slurm is the folder of slurm.conf.
	Slurm string
}

// In returns the system's places if dir is empty, and else places inside dir.
func In(dir string) Paths {
	if dir == "" {
		return Paths{
			Config:     "/etc/huddle/cluster.yaml",
			State:      "/var/lib/huddle",
			Slurm:      "/etc/slurm",
			Logs:       "/var/log/huddle",
			Groups:     "/etc/huddle/groups.yaml",
			SSHConfig:  "/etc/ssh/ssh_config.d/huddle.conf",
			KnownHosts: "/etc/huddle/known_hosts",
			Exports:    "/etc/exports.d/huddle.exports",
		}
	}
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	in := func(name string) string { return filepath.Join(dir, name) }
	return Paths{Config: in("cluster.yaml"), State: in("state"), Logs: in("log"), Slurm: in("slurm"),
		Groups: in("groups.yaml"), SSHConfig: in("ssh_config"), KnownHosts: in("known_hosts")}
}

// UsualSSHConfig returns what ssh -F needs in order to read its usual files and Huddle's.
// That is nothing where Huddle's is among the usual ones, or nothing was ever applied.
func (p Paths) UsualSSHConfig() (string, error) {
	if p.SSHConfig == In("").SSHConfig {
		return "", nil
	}
	path := p.InState("ssh_config")
	err := renameio.WriteFile(path, fmt.Appendf(nil, "Include ~/.ssh/config \"%s\" /etc/ssh/ssh_config\n", p.SSHConfig), 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return path, err
}

// InState returns a place in the state folder.
func (p Paths) InState(name string) string { return filepath.Join(p.State, name) }
