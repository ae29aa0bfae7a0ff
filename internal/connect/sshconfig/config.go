// Package sshconfig reads ssh_config as OpenSSH does.
//
// Load reads and checks the files once. Resolve then gives the settings for one
// host, in time that does not grow with the number of plainly named Hosts. A
// setting that matters and has no field in Host is reported in Host.Unsupported,
// never dropped. A Config is safe for concurrent use.
package sshconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/wildcard"
)

// A Config is the command line's settings and the files, with Includes laid flat.
type Config struct {
	account  account
	file     string      // as ssh -F
	settings []string    // as ssh -o
	options  []directive // the settings, parsed

	blocks    []*block
	named     map[string][]int // the blocks that only a given name can match
	general   []int            // all other blocks
	finalPass bool             // some Match asks for a second reading

	commands sync.Map // the command line of a Match exec → *commandResult
}

// A block is a run of directives under one condition.
type block struct {
	within     *block      // the block around the Include that this one came from
	hosts      []string    // the patterns of a Host line
	criteria   []criterion // those of a Match line
	place      string
	directives []directive
}

// A directive is one checked line.
type directive struct {
	keyword string // in lower case, and never an alias
	values  []string
	place   string
}

// Load reads file, or the user's and the system's files if it is empty. As with
// ssh, the name "none" reads nothing. An error names the file, line and cause.
func Load(origin connect.Origin, file string, settings []string) (*Config, error) {
	return load(currentAccount(origin), "/etc/ssh", file, settings)
}

func load(account account, systemDir, file string, settings []string) (*Config, error) {
	c := &Config{account: account, file: file, settings: settings, named: map[string][]int{}}
	p := parser{config: c, knownToSSH: map[string]bool{}}
	for _, setting := range settings {
		if err := p.setting(setting); err != nil {
			return nil, err
		}
	}
	user := source{dir: filepath.Join(account.home, ".ssh")}
	switch {
	case strings.EqualFold(file, "none"):
	case file != "":
		if err := p.file(account.origin.Path(file), user); err != nil {
			return nil, err
		}
	default:
		user.private = true
		for _, from := range []struct {
			name string
			source
		}{{"config", user}, {"ssh_config", source{dir: systemDir}}} {
			err := p.file(filepath.Join(from.dir, from.name), from.source)
			// ssh goes without a default file that it cannot open.
			if unopened := (*fs.PathError)(nil); err != nil && !errors.As(err, &unopened) {
				return nil, err
			}
		}
	}
	return c, nil
}

func (c *Config) add(b *block) *block {
	index := len(c.blocks)
	c.blocks = append(c.blocks, b)
	if b.hosts == nil || !wildcard.Literal(b.hosts) {
		c.general = append(c.general, index)
		return b
	}
	for _, name := range b.hosts {
		c.named[name] = append(c.named[name], index)
	}
	return b
}

// candidates lists, in the files' order, the blocks that the name could match.
func (c *Config) candidates(name string) []int {
	indexes := slices.Concat(c.general, c.named[name])
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

// at puts a place before an error.
func at(place string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", place, err)
}
