package power

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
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
	owners   map[place][]string
	ipmitool func() (ipmitool, error)
}

type place struct{ protocol, address, system string }

func placeOf(n *config.Node) place { return place{n.BMC.Protocol, n.BMC.Address, n.BMC.System} }

func newDirectory(p paths.Paths, c *config.Cluster) *directory {
	d := &directory{paths: p, files: map[string][]password{}, owners: map[place][]string{},
		ipmitool: sync.OnceValues(func() (ipmitool, error) { return findIpmitool(p) })}
	for _, n := range c.Nodes {
		d.owners[placeOf(n)] = append(d.owners[placeOf(n)], n.Name)
	}
	return d
}

func (d *directory) controller(n *config.Node, trust bool) (controller, error) {
	if n.BMC.Protocol == "ipmi" {
		return d.ipmi(n)
	}
	secret, err := d.password(n)
	return newRedfish(n.BMC, secret, pins{d.paths.InState("power/certificates"), trust}), err
}

func (d *directory) password(n *config.Node) (string, error) {
	path := n.BMC.PasswordFile
	switch owners := d.owners[placeOf(n)]; {
	case n.BMC.Address == "" || path == "":
		return "", fmt.Errorf("the bmc of %s needs an address and a file with its password", n.Name)
	case len(owners) > 1: // or switching one would switch another
		return "", fmt.Errorf("%s have the same bmc, %s: give each its own address or system", nodeset.Of(owners...), n.BMC.Address)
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
