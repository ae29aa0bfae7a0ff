// Package applied keeps the configurations that have been applied, each with a copy of
// every file that it names. What is served comes from here, so saving cluster.yaml
// changes nothing. Several processes may use a store at once.
package applied

import (
	"errors"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/nodeset"
)

// A Store is the applied configurations of one head.
type Store struct{ Paths paths.Paths }

// Current returns what is to be served. If nothing was ever applied, that is cluster.yaml as it is now.
func (s Store) Current() (*config.Cluster, error) { return nil, errors.ErrUnsupported }

// Begin is Current for serve: if nothing was ever applied, it applies cluster.yaml.
func (s Store) Begin() (*config.Cluster, error) { return nil, errors.ErrUnsupported }

// A Change leads from what is served to what will be. Old is nil for the first.
type Change struct{ Old, New *config.Cluster }

// Propose returns the change to cluster.yaml as it is now: for the nodes of trial alone, unless that is empty.
func (s Store) Propose(trial nodeset.Set) (*Change, error) { return nil, errors.ErrUnsupported }

// ProposeUndo returns the change that takes back the last one.
func (s Store) ProposeUndo() (*Change, error) { return nil, errors.ErrUnsupported }

// Commit stores exactly what was proposed, or fails if something else was applied meanwhile.
func (c *Change) Commit() error { return errors.ErrUnsupported }

// Edit makes the same edits in cluster.yaml and in what is served, and applies nothing
// else. decide runs under the store's lock. The caller then has serve reload.
func (s Store) Edit(decide func(*config.Cluster) ([]config.Edit, error)) (*config.Cluster, error) {
	return nil, errors.ErrUnsupported
}

// Assign gives each machine, in order, the next node of among that has no MAC, in one edit.
// Among all nodes if among is empty. It returns the names, which are fewer if nodes ran out.
func (s Store) Assign(machines []config.MAC, among nodeset.Set) ([]string, error) {
	return nil, errors.ErrUnsupported
}
