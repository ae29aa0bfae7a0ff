package fleet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/head/admit"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/configure"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// What stands on the board beside paths and failures.
const (
	// bootSettings are the values that admit.Settings stands for.
	bootSettings = "boot settings"
	// Updating is why a node is stale for a moment.
	Updating = "it is being updated"
)

// An updater keeps the files of one login's system.
type updater struct {
	*node
	hold    *tree.Hold
	address netip.Addr // that the node had at the login

	booted  bool     // by the head
	number  int      // of the configuration that was last looked at
	has     [32]byte // stands for the files, if the last update succeeded
	waiting []string // files, for a reboot
}

// update does what is due, if anything. An error ends the login.
func (u *updater) update(state nodeState) error {
	seen := u.fleet.Board.Get(u.name)
	// Any other stage may mean that the link is dead, and does not know it yet.
	if seen.Stage == board.Ready && !state.isAsked() {
		if u.number == state.served.number {
			return nil
		}
		if u.number = state.served.number; u.isUnchanged(state, seen) {
			u.post(seen, "", u.awaitsReboot(state.described, seen))
			return nil
		}
	}
	tried := attempt{state.served.number, time.Now()}
	u.number, u.has = tried.number, [32]byte{}
	var report configure.Report
	var failure error
	err := u.fleet.Call(u.ctx, u.name, configure.Name, func(stream *link.Stream) { report, failure = u.exchange(stream, state, seen) })
	err = cmp.Or(err, failure)

	result := Result{State: Current, Changed: report.Changed, Reboot: u.awaitsReboot(state.described, seen)}
	switch {
	case errors.As(err, &service.Failure{}), errors.Is(err, service.ErrTimeout):
		result.State, result.Error = Failed, err.Error()
	case err != nil:
		u.conclude(tried, Result{State: Lost, Error: err.Error()})
		return err
	case len(report.Failures) > 0:
		result.State, result.Error = Failed, strings.Join(report.Failures, "; ")
	case len(report.Changed)+report.Ran > 0:
		result.State = Updated
	}
	u.post(seen, result.Error, result.Reboot)
	u.conclude(tried, result)
	return nil
}

// isUnchanged spares the nodes that a reload does not concern.
func (u *updater) isUnchanged(state nodeState, seen board.Record) bool {
	u.fleet.sending <- struct{}{}
	defer u.fleet.sending.leave()
	files, err := u.files(state, seen)
	return err == nil && digest(u.fleet.lister.List(files)) == u.has
}

func digest(entries []bundle.Entry) [32]byte {
	text, _ := json.Marshal(entries) // it has nothing that JSON cannot hold
	return sha256.Sum256(text)
}

func (u *updater) exchange(stream *link.Stream, state nodeState, seen board.Record) (report configure.Report, err error) {
	client, err := configure.Begin(u.ctx, stream)
	defer client.End()
	if err != nil {
		return report, err
	}
	if u.booted = client.Booted; u.isOtherSystem(state.described) || u.fleet.Local {
		return report, nil
	}
	select {
	case u.fleet.sending <- struct{}{}:
	case <-stream.Context().Done():
		return report, context.Cause(stream.Context())
	}
	files, err := u.files(state, seen)
	entries := u.fleet.lister.List(files)
	if err != nil {
		err = service.Failure{Err: err}
	} else {
		err = client.Send(files, entries, func() { u.post(seen, Updating, u.awaitsReboot(state.described, seen)) })
	}
	sent := digest(entries)
	if u.fleet.sending.leave(); err != nil {
		return report, err
	}
	if report, err = client.Finish(); err == nil {
		if u.waiting = report.Reboot; len(report.Failures) == 0 {
			u.has = sent
		}
	}
	return report, err
}

// isOtherSystem says that the node runs from its disk and is to run an image, or the
// reverse. The files of the one would wreck the other.
func (u *updater) isOtherSystem(described *config.Node) bool {
	return u.booted != (described.Image != "")
}

// files follows the layout of the image that the node runs, which may not be its next.
func (u *updater) files(state nodeState, seen board.Record) (bundle.Bundle, error) {
	var family image.Family
	if u.booted {
		version, err := u.fleet.Images.Get(seen.Image, seen.Version)
		if err != nil {
			version, err = u.fleet.Images.Current(cmp.Or(seen.Image, state.described.Image))
		}
		if err != nil {
			return nil, err
		}
		family = version.Family
	}
	return state.served.Files(state.described, family)
}

func (u *updater) awaitsReboot(described *config.Node, seen board.Record) []string {
	if u.isOtherSystem(described) || u.booted && seen.Image != "" && seen.Settings != admit.Settings(described) {
		return slices.Concat([]string{bootSettings}, u.waiting)
	}
	return u.waiting
}

// post makes the node Ready, which it was when it answered; unless its stage has changed
// since it was seen before that.
func (u *updater) post(seen board.Record, stale string, reboot []string) {
	u.fleet.Board.Update(u.name, func(r *board.Record) {
		if r.Stage == board.Ready || r.Stage == seen.Stage && r.Since.Equal(seen.Since) {
			r.Stage, r.Trouble, r.Stale, r.Reboot = board.Ready, "", stale, reboot
		}
	})
}
