// Package rollout takes a change of configuration from its proposal to the nodes: Examine
// comes before the commit, and Begin and Finish after it.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/batch"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/fleet"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/keys"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/head/preview"
	"github.com/huddle-hpc/huddle/internal/head/render"
	"github.com/huddle-hpc/huddle/internal/head/users"
)

// Away is what a change means for a node that is fleet.Away.
const Away = "not running, or not reached; gets it at boot, or when it is back"

// Vet refuses a change that does not fit the head's Slurm or its accounts.
func Vet(ctx context.Context, p paths.Paths, change *applied.Change) error {
	if err := batch.Vet(ctx, p, change.New); err != nil {
		return err
	}
	return users.Vet(ctx, p, change.Old, change.New)
}

// Examine vets a change, and says what it means for the nodes.
func Examine(ctx context.Context, p paths.Paths, change *applied.Change) (*preview.Preview, error) {
	if err := Vet(ctx, p, change); err != nil {
		return nil, err
	}
	headKeys, err := keys.Open(p)
	if err != nil {
		return nil, err
	}
	return preview.Of(change.Old, change.New, headKeys, image.Store{Paths: p})
}

// Notes returns the sentences to be read beside a preview.
func Notes(change *applied.Change, shown *preview.Preview) []string {
	notes := slices.Clone(change.Notes)
	for _, name := range shown.Build {
		notes = append(notes, fmt.Sprintf("the image %s is new or changed, which takes: huddle-head image build %[1]s", name))
	}
	if change.Trial.Len() > 0 {
		notes = append(notes, fmt.Sprintf("on trial: %s; apply gives all nodes the file, and apply --undo goes back", change.Trial))
	}
	return notes
}

// A Rollout is a committed change on its way.
type Rollout struct {
	// Serving is false if the nodes must wait for serve to be started.
	Serving bool

	paths paths.Paths
	since time.Time
	err   error
}

// Begin has serve take up a committed change. Finish says if that has failed.
func Begin(ctx context.Context, p paths.Paths, change *applied.Change) *Rollout {
	r := &Rollout{paths: p, since: time.Now()}
	r.err = control.Call[struct{}](ctx, p, control.Reload, nil, nil)
	if r.Serving = !errors.Is(r.err, control.ErrNotServing); !r.Serving {
		var headKeys *keys.Keys
		if headKeys, r.err = keys.Open(p); r.err == nil {
			r.err = render.New(change.New, headKeys).WriteHead(p)
		}
	}
	return r
}

// Finish settles the head's accounts, and waits for the nodes as fleet.Update does.
func (r *Rollout) Finish(ctx context.Context, concerned []string, take func(fleet.Result)) error {
	err, unsettled := r.err, users.Settle(ctx, r.paths)
	if r.Serving && err == nil {
		err = fleet.Update(ctx, r.paths, r.since, concerned, func(result fleet.Result) error { take(result); return nil })
	}
	return errors.Join(err, unsettled)
}
