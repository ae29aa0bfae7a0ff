// Package hosts works out which nodes the user means, from -w and -x values,
// host files, a batch allocation and the site's groups.
//
// Nodes come in the order given, each once, with names safe for a shell. There is
// always at least one and never more than [MaxNodes]. Every error is one line
// that names the place and the cause. Group files are read, and group commands
// run, only when a group or a wildcard is named.
package hosts

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/nodeset"
)

// MaxNodes is the most nodes that one command may be launched on.
const MaxNodes = 200_000

// Selection is what the command line says about nodes.
type Selection struct {
	Include   []string  // values of -w; "@X" for -g X and "@*" for -a
	Exclude   []string  // values of -x, in the same forms
	Hosts     []string  // lines of a host file, such as "n1:4,n2:4"; they follow Include
	Hostfiles []string  // their nodes come after those of Hosts
	Local     int       // selects n1..nN, which Include and Hostfiles then only filter
	Stdin     io.Reader // read for "-"
	Env       []string  // where an allocation is looked for; nil means this program's variables
}

// Nodes returns the selected nodes. If the selection names none, they are
// those of the Slurm, PBS or OAR allocation, or else of the file $WCOLL.
func (s Selection) Nodes() ([]Node, error) {
	r := reader{stdin: s.Stdin, env: s.Env}
	included, err := r.included(s)
	if err != nil {
		return nil, err
	}
	standing := r.groups.standing
	excluded, err := r.values("-x", s.Exclude)
	if err != nil {
		return nil, err
	}
	if len(included) == 0 {
		return nil, fmt.Errorf("no nodes: %s is empty", s.describe())
	}
	if included = included.without(excluded.names()); len(included) == 0 {
		return nil, fmt.Errorf("no nodes: -x %.80q excludes them all", strings.Join(s.Exclude, ","))
	}
	nodes, err := included.nodes()
	if standing != nil {
		markStanding(nodes, standing)
	}
	return nodes, err
}

// Parse returns the nodes of one value in the form of -w. It cannot read stdin.
func Parse(text string) ([]Node, error) { return parseNodes("node set", text) }

func parseNodes(place, text string) ([]Node, error) {
	nodes, err := new(reader).value(place, text)
	if err != nil {
		return nil, err
	}
	if len(nodes) == 0 {
		return nil, fmt.Errorf("no nodes: %.80q is empty", text)
	}
	return nodes.nodes()
}

// Read returns the union of the sets in args or, with no args, in stdin, where
// white space separates them and # starts a comment. The set may be empty, and
// of any size.
func Read(args []string, stdin io.Reader) (nodeset.Set, error) {
	var union nodeset.Builder
	r := reader{stdin: stdin}
	for _, arg := range args {
		if err := union.Parse(arg, &r.groups); err != nil {
			return nodeset.Set{}, err
		}
	}
	if len(args) == 0 {
		name, text, err := r.file(stdinPath)
		if err != nil {
			return nodeset.Set{}, err
		}
		for number, line := range Lines(text) {
			for word := range words(line) {
				if err := union.Parse(word, &r.groups); err != nil {
					return nodeset.Set{}, fmt.Errorf("%s:%d: %w", name, number, err)
				}
			}
		}
	}
	return union.Set(), nil
}

// A reader holds what the parts of one selection share.
type reader struct {
	stdin  io.Reader // nil once read
	groups siteGroups
	env    []string
}

func (r *reader) included(s Selection) (list, error) {
	if s.Local < 0 || s.Local > MaxNodes {
		return nil, fmt.Errorf("--local %d: want 1 to %d nodes", s.Local, MaxNodes)
	}
	if len(s.Include)+len(s.Hosts)+len(s.Hostfiles) == 0 {
		if s.Local > 0 {
			return r.value("--local", s.localSet())
		}
		return r.allocation()
	}
	named, err := r.values("-w", s.Include)
	if err != nil {
		return nil, err
	}
	for _, line := range s.Hosts {
		listed, err := r.hostLine("-hosts", line)
		if err != nil {
			return nil, fmt.Errorf("-hosts: %w", err)
		}
		named = append(named, listed.counted()...)
	}
	for _, path := range s.Hostfiles {
		listed, err := r.hostfile(path)
		if err != nil {
			return nil, fmt.Errorf("--hostfile: %w", err)
		}
		named = append(named, listed...)
	}
	if s.Local == 0 {
		return named, nil
	}
	local, err := nodeset.Parse(s.localSet())
	return named.within(local), err
}

func (r *reader) values(flag string, values []string) (list, error) {
	var all list
	for _, value := range values {
		if strings.TrimSpace(value) == "" {
			return nil, errors.New(flag + ": the value is empty")
		}
		nodes, err := r.value(flag, value)
		if err != nil {
			return nil, err
		}
		all = append(all, nodes...)
	}
	return all, nil
}

func (s Selection) localSet() string { return fmt.Sprintf("n[1-%d]", s.Local) }

func (s Selection) describe() string {
	named := fmt.Sprintf("%.80q", strings.Join(slices.Concat(s.Include, s.Hosts, s.Hostfiles), ","))
	if s.Local > 0 {
		return fmt.Sprintf("the part of %s among the --local nodes %s", named, s.localSet())
	}
	return named
}
