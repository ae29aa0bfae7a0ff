// Package paths says where the head keeps things.
package paths

import "path/filepath"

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
}

// In returns the system's places if dir is empty, and else places inside dir.
func In(dir string) Paths {
	if dir == "" {
		return Paths{
			Config:     "/etc/huddle/cluster.yaml",
			State:      "/var/lib/huddle",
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
	return Paths{Config: in("cluster.yaml"), State: in("state"), Logs: in("log"),
		Groups: in("groups.yaml"), SSHConfig: in("ssh_config"), KnownHosts: in("known_hosts")}
}

// InState returns a place in the state folder.
func (p Paths) InState(name string) string { return filepath.Join(p.State, name) }
