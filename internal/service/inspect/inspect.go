// Package inspect gathers the facts by which a node is judged, in one round trip, and
// reads the file that says what it should be: both ends.
//
// It judges nothing. What cannot be read is named in Facts.Unknown, and takes nothing
// from the rest. A read that hangs is given up, and is not begun again while it lasts.
// Scripts run only from places that nobody but root and the agent's user can change.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
)

// Name is the service's name.
const Name = "inspect"

// The subjects of facts, which are also the names of checks.
const (
	File     = "file"
	Kernel   = "kernel"
	System   = "system"
	BIOS     = "bios"
	CPU      = "cpu"
	Cores    = "cores"
	Memory   = "memory"
	Clock    = "clock"
	Mounts   = "mounts"
	Disks    = "disks"
	Links    = "links"
	GPUs     = "gpus"
	Driver   = "driver"
	Services = "services"
	Units    = "failed_units"
	Scripts  = "scripts"
)

// patience is for programs that are asked for facts. nvidia-smi takes seconds to wake idle GPUs.
const patience = 20 * time.Second

// A Question says what to gather.
type Question struct {
	// Expect stands in for the node's own file.
	Expect *Expect
	// Everything asks for facts of which nothing is expected too. A node without expectations always gives them.
	Everything bool
	// Ignore adds to that of the expectations.
	Ignore []string
	// ClockOnly asks for nothing but the time.
	ClockOnly bool
}

// Expects returns what counts for a node with this file of its own, which may be nil.
func (q Question) Expects(own *Expect) *Expect {
	e := *cmp.Or(q.Expect, own, &Expect{})
	e.Ignore = slices.Concat(e.Ignore, q.Ignore)
	return &e
}

// Facts are a node at one moment.
type Facts struct {
	// Arrived and Left are the node's time, in nanoseconds, as the question and the answer did.
	Arrived, Left int64
	// Own is the node's own file, if it has one and the question had none.
	Own *Expect

	Kernel, System, BIOS, CPU string
	Cores                     int
	Memory                    uint64
	Mounts                    []Mount
	Links                     []Link
	// GPUs has the model of each.
	GPUs   []string
	Driver string
	// Stopped has the state of each expected service that does not run.
	Stopped     map[string]string
	FailedUnits []string
	Scripts     []Script
	// Unknown has the reason for each subject that could not be read.
	Unknown map[string]string
}

// A Node is the agent's end.
type Node struct {
	// Root holds its proc, sys, etc and run.
	Root  string
	reads singleflight.Group
}

func (n *Node) path(names ...string) string { return filepath.Join(n.Root, filepath.Join(names...)) }

// Serve answers questions.
func (n *Node) Serve(stream *link.Stream) error {
	return service.Answer(stream, func(q Question, send func(any) error) error {
		arrived := time.Now()
		var facts Facts
		if !q.ClockOnly {
			facts = n.Gather(stream.Context(), q)
		}
		facts.Arrived, facts.Left = arrived.UnixNano(), arrived.Add(time.Since(arrived)).UnixNano()
		return send(facts)
	})
}

// Gather reads this machine.
func (n *Node) Gather(ctx context.Context, q Question) Facts {
	f := Facts{Unknown: map[string]string{}}
	var mu sync.Mutex
	note := func(err error, subjects ...string) {
		mu.Lock()
		defer mu.Unlock()
		for _, subject := range subjects {
			if err != nil {
				f.Unknown[subject] = clip(err.Error())
			}
		}
	}
	if q.Expect == nil {
		var err error
		f.Own, err = n.ownFile()
		note(err, File)
	}
	everything, e := q.Everything || cmp.Or(q.Expect, f.Own) == nil, q.Expects(f.Own)
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	var slow sync.WaitGroup
	slow.Go(func() { note(n.readMounts(&f, e), Mounts, Disks) })
	if (everything || e.GPUs > 0) && !e.Ignores(GPUs, "") {
		slow.Go(func() { note(n.readGPUs(asking, &f), GPUs) })
	}
	if len(e.Services) > 0 {
		slow.Go(func() { note(n.readServices(asking, &f, e.Services), Services) })
	}
	if e.FailedUnits != nil || everything && n.hasSystemd() {
		slow.Go(func() { note(n.readFailedUnits(asking, &f), Units) })
	}
	if len(e.Scripts) > 0 && !e.Ignores(Scripts, "") {
		slow.Go(func() { f.Scripts = n.runScripts(ctx, e) })
	}
	if everything || len(e.Links) > 0 {
		note(n.readLinks(asking, &f, e.Links), Links)
	}
	if everything || e.Cores > 0 {
		note(n.readCores(&f), Cores)
	}
	if everything || e.Memory > 0 {
		note(n.readMemory(&f), Memory)
	}
	if everything {
		n.readIdentity(&f, note)
	}
	slow.Wait()
	return f
}

// ownFile returns nil if there is none. One that cannot be used expects nothing.
func (n *Node) ownFile() (*Expect, error) {
	path := n.path(OwnFile)
	e, err := Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err == nil && len(e.Scripts) > 0 {
		if err = trusted(path); err != nil {
			err = fmt.Errorf("%s names scripts, but %w", path, err)
		}
	}
	if err != nil {
		return &Expect{}, err
	}
	return e, nil
}

var errSilent = errors.New("no answer")

// patiently gives up a read when ctx ends. Later calls wait for that same read, so that threads do not pile up.
func patiently[T any](ctx context.Context, n *Node, key string, read func() (T, error)) (nothing T, err error) {
	select {
	case result := <-n.reads.DoChan(key, func() (any, error) { return read() }):
		return result.Val.(T), result.Err
	case <-ctx.Done():
		return nothing, errSilent
	}
}

// clip makes one short line.
func clip(text string) string {
	const longest = 300
	if text = strings.Join(strings.Fields(text), " "); len(text) > longest {
		text = text[:longest] + "..."
	}
	return strings.ToValidUTF8(text, "?")
}

// An Offset is how far a node's clock is ahead of this machine's, give or take Doubt.
type Offset struct{ Ahead, Doubt time.Duration }

// Take asks a node.
func Take(ctx context.Context, stream *link.Stream, q Question) (facts Facts, offset Offset, outcome service.Outcome) {
	asked, taken := time.Now(), false
	outcome = service.Ask(ctx, stream, q, func(piece Facts) error {
		if taken || piece.tooLarge() {
			return fmt.Errorf("%w: too many facts", link.ErrProtocol)
		}
		// The question arrived at some moment of the time that the node did not spend on it.
		travel := max(0, time.Since(asked)-max(0, time.Duration(piece.Left-piece.Arrived)))
		facts, taken = piece, true
		offset = Offset{time.Unix(0, piece.Arrived).Sub(asked.Add(travel / 2)), travel / 2}
		return nil
	})
	if outcome.Err == nil && !taken {
		outcome.Err = errors.New("the node sent no facts")
	}
	return facts, offset, outcome
}

func (f Facts) tooLarge() bool {
	own := cmp.Or(f.Own, &Expect{})
	return max(len(f.Mounts), len(f.Links), len(f.GPUs), len(f.Stopped), len(f.FailedUnits), len(f.Scripts), len(f.Unknown),
		len(own.Mounts), len(own.Links), len(own.Ignore)) > 2*mostItems
}
