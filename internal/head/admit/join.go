package admit

import (
	"errors"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/render"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/words"
)

func (c *caller) join(stream *link.Stream, served *render.Renderer, n *config.Node, call boot.Call) error {
	if err := c.admit(stream, n, call.Line); err != nil {
		return c.explain(stream, n, err)
	}
	offer, files, err := c.prepare(stream, served, n, call)
	if c.explain(stream, n, err) != nil {
		return err
	}
	err = stream.SendJSON(boot.KindOffer, offer)
	for i := 0; err == nil && i < len(files); i++ {
		header := files[i]
		header.Data = nil
		if err = stream.SendJSON(boot.KindFile, header); err == nil {
			_, err = stream.Writer(boot.KindData).Write(files[i].Data)
		}
	}
	return err
}

// explain puts an outcome on the board, if the caller is the boot that is under way there: the
// admitted one, or any while one that DHCP began has yet to be admitted. It returns the outcome.
func (c *caller) explain(stream *link.Stream, n *config.Node, outcome error) error {
	if stream.Context().Err() != nil {
		return outcome // the caller is gone, perhaps because the node was reset
	}
	c.Board.Update(n.Name, func(r *board.Record) {
		if admitted := r.Key == c.key; admitted && !r.Finished || !admitted && isBeginning(*r) {
			if r.Trouble = ""; outcome != nil {
				r.Trouble = words.Line(outcome.Error())
			}
		}
	})
	return outcome
}

// admit makes the caller's key that of the node's one boot, and stores that.
func (c *caller) admit(stream *link.Stream, n *config.Node, line boot.Line) (err error) {
	earlier := c.Board.Get(n.Name)
	if earlier.Key == c.key {
		if earlier.Finished {
			return refuse("this boot of %s has had its files", n.Name)
		}
		return c.Board.Sync()
	}
	if err := c.awaitGone(stream, n, earlier); err != nil {
		return err
	}
	c.Board.Update(n.Name, func(r *board.Record) {
		// While the head is logged in to the earlier boot, a closed port proves nothing.
		if r.Key != earlier.Key || r.Stage == board.Ready {
			err = stillRunning(n)
			return
		}
		if !isBeginning(*r) {
			r.Stopped, r.StoppedBy = board.Unseen, ""
		}
		*r = board.Record{
			Stage: board.Image, Since: time.Now(), Key: c.key, Stopped: r.Stopped, StoppedBy: r.StoppedBy,
			Image: words.Line(line.Image), Version: line.Version, Settings: words.Line(line.Settings),
		}
	})
	return errors.Join(err, c.Board.Sync())
}

func (c *caller) prepare(stream *link.Stream, served *render.Renderer, n *config.Node, call boot.Call) (offer boot.Offer, files bundle.Bundle, err error) {
	if call.Line.Image != n.Image {
		return offer, nil, refuse("%s was given the image %s while it booted another", n.Name, n.Image)
	}
	d, err := c.open(versionName{n.Image, call.Line.Version}, true)
	if err != nil {
		return offer, nil, err
	}
	c.release(c.delivery)
	if c.delivery = d; n.Shared {
		// Such a node reads little of the image before it starts, so it would not notice.
		if err := d.checkWhole(stream.Context()); err != nil {
			return offer, nil, err
		}
	}
	plan := boot.Plan{Name: n.Name, Shared: n.Shared, Overlay: n.Overlay, ImageSize: d.manifest.Size}
	if i := slices.IndexFunc(n.Interfaces, func(i config.Interface) bool { return i.Boot }); i >= 0 {
		plan.MTU = n.Interfaces[i].MTU
	}
	if plan.HostCert, err = c.Keys.SignHost(call.Join.HostKey, n.Name, render.SSHNames(n)); err != nil {
		return offer, nil, refuse("its host key cannot be signed: %v", err)
	}
	files, err = served.Files(n, d.version.Family)
	return boot.Offer{Plan: plan, Token: d.token, Index: d.index}, files, err
}
