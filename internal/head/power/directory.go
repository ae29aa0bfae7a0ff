package power

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/nodeset"
)

// A directory finds nodes' controllers and their passwords.
type directory struct {
	paths    paths.Paths
	files    map[string]*passwords
	owners   map[string][]*config.Node // by address
	ipmitool func() (ipmitool, error)
}

func newDirectory(p paths.Paths, c *config.Cluster) *directory {
	d := &directory{paths: p, files: map[string]*passwords{}, owners: map[string][]*config.Node{},
		ipmitool: sync.OnceValues(func() (ipmitool, error) { return findIpmitool(p) })}
	for _, n := range c.Nodes {
		address := strings.ToLower(n.BMC.Address)
		d.owners[address] = append(d.owners[address], n)
	}
	return d
}

func (d *directory) controller(n *config.Node, trust bool) (controller, error) {
	if n.BMC.Protocol == "ipmi" {
		return d.ipmi(n)
	}
	secret, err := d.password(n)
	return newRedfish(n.BMC, secret, pins{d.paths.InState("power/certificates"), trust}), cmp.Or(d.alone(n, false), err)
}

// alone refuses a controller through which another node's machine might be reached.
func (d *directory) alone(n *config.Node, byIPMI bool) error {
	for _, other := range d.owners[strings.ToLower(n.BMC.Address)] {
		mine, its := n.BMC.System, other.BMC.System
		switch {
		case other.Name == n.Name:
		case byIPMI:
			return fmt.Errorf("%s have the same bmc, %s, and IPMI cannot tell its systems apart", nodeset.Of(n.Name, other.Name), n.BMC.Address)
		case mine == "" || its == "" || filepath.Base(mine) == filepath.Base(its):
			return fmt.Errorf("%s have the same bmc, %s: give each its own address or system", nodeset.Of(n.Name, other.Name), n.BMC.Address)
		}
	}
	return nil
}

func (d *directory) password(n *config.Node) (string, error) {
	path := n.BMC.PasswordFile
	if path == "" {
		return "", fmt.Errorf("the bmc of %s needs a file with its password", n.Name)
	}
	if d.files[path] == nil {
		content, err := readPrivate(path)
		if err == nil {
			d.files[path], err = parsePasswords(path, string(content))
		}
		if err != nil {
			return "", err
		}
	}
	if password, found := d.files[path].of(n.Name); found {
		return password, nil
	}
	return "", fmt.Errorf("%s has no password for %s", path, n.Name)
}
