package power

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/nodeset"
)

// A directory finds nodes' controllers and their passwords.
type directory struct {
	paths    paths.Paths
	files    map[string][]password
	owners   map[string][]*config.Node // by address
	ipmitool func() (ipmitool, error)
}

func newDirectory(p paths.Paths, c *config.Cluster) *directory {
	d := &directory{paths: p, files: map[string][]password{}, owners: map[string][]*config.Node{},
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
		var err error
		if d.files[path], err = readPasswords(path); err != nil {
			return "", err
		}
	}
	for _, p := range d.files[path] {
		if p.nodes == nil || p.nodes.Contains(n.Name) {
			return p.text, nil
		}
	}
	return "", fmt.Errorf("%s has no password for %s", path, n.Name)
}

// A password is for some nodes, or for all if nodes is nil.
type password struct {
	nodes *nodeset.Set
	text  string
}

const maxPasswordFile = 16 << 20

// readPasswords reads one line that is a password, or several of a node set and its
// password. No error quotes the file.
func readPasswords(path string) (all []password, _ error) {
	content, err := readPrivate(path)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(string(content)), "\n")
	numbers := []int{}
	for i := range lines {
		if lines[i] = strings.Trim(lines[i], " \t"); lines[i] != "" {
			numbers = append(numbers, i)
		}
	}
	switch {
	case bytes.ContainsRune(content, 0):
		return nil, fmt.Errorf("%s is not UTF-8 text", path)
	case len(numbers) == 0:
		return nil, fmt.Errorf("%s holds no password", path)
	case len(numbers) == 1:
		return []password{{text: lines[numbers[0]]}}, nil
	}
	for _, i := range numbers {
		line := lines[i]
		if strings.HasPrefix(line, "#") {
			continue
		}
		gap := max(0, strings.IndexAny(line, " \t"))
		nodes, err := nodeset.Parse(line[:gap])
		text := strings.TrimLeft(line[gap:], " \t")
		if gap == 0 || err != nil || text == "" {
			return nil, fmt.Errorf("%s:%d: in a file of several lines, each is a node set, a space and a password", path, i+1)
		}
		all = append(all, password{&nodes, text})
	}
	return all, nil
}

func readPrivate(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("the controllers' password: %w", err)
	}
	defer file.Close()
	switch info, err := file.Stat(); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > maxPasswordFile:
		return nil, errors.New(path + " is not a file of passwords")
	case info.Mode()&0o077 != 0:
		return nil, fmt.Errorf("%[1]s holds passwords, but is open to other users: chmod 600 %[1]s", path)
	}
	return io.ReadAll(file)
}
