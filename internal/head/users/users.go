// Package users adds and removes the cluster's people.
//
// cluster.yaml says who they are. Add and Remove check all that they are asked, and then
// edit it in one step or not at all. Settle brings the head's own accounts and the homes
// to what is applied, and finishes whatever was cut short; Spread does so for the nodes.
// A ledger keeps every number that was ever given, so that none is given again.
package users

import (
	"context"
	"errors"
	"os"

	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/service/accounts"
	"github.com/huddle-hpc/huddle/internal/stored"
)

const (
	ledgerName, ledgerFormat = "users.json", 1
	lockName                 = "users.lock"
)

// A ledger is what the head remembers beside cluster.yaml.
type ledger struct {
	Format int
	accounts.Made
	// Given has the name that each uid or gid last had.
	Given map[int]string
	// Furnished has, for each home, a hash of the user and the keys that it was last given.
	Furnished map[string]string

	path string
}

func readLedger(p paths.Paths) (*ledger, error) {
	l := &ledger{Format: ledgerFormat, Given: map[int]string{}, Furnished: map[string]string{}, path: p.InState(ledgerName)}
	return l, stored.Read(l.path, ledgerFormat, l)
}

func (l *ledger) save() error { return stored.Write(l.path, l) }

// hold returns what is applied, and makes others who would change the head wait until the file is closed.
func hold(ctx context.Context, p paths.Paths) (*config.Cluster, *os.File, error) {
	if err := os.MkdirAll(p.State, 0o700); err != nil {
		return nil, nil, err
	}
	file, err := stored.Lock(ctx, p.InState(lockName))
	if err != nil {
		return nil, nil, err
	}
	c, err := applied.Store{Paths: p}.Current()
	if err != nil {
		file.Close()
	}
	return c, file, err
}

// IsSettling says that a command is at work on the head's accounts or the homes.
func IsSettling(p paths.Paths) bool {
	file, err := stored.TryLock(p.InState(lockName))
	if err == nil {
		file.Close()
	}
	return errors.Is(err, stored.ErrLocked)
}

// OnHead says whether the head's own accounts and the homes are Huddle's to change. With
// --dir they are not, unless cluster.yaml says so.
func OnHead(p paths.Paths, c *config.Cluster) bool {
	return c.Head.Accounts == "true" || c.Head.Accounts == "" && p == paths.In("")
}
