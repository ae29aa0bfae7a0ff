package packages

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/head/batch"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/keys"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/head/render"
)

// spareKiB is for the package manager's own records.
const spareKiB = 8 << 10

// Asleep says whether a booted node's silence is no fault: the head does not take it to be running.
func Asleep(r Result, record board.Record) bool {
	running := []board.Stage{board.Script, board.Kernel, board.Image, board.Starting, board.Ready}
	return r.State == cluster.Unreachable && r.Installed == nil && !slices.Contains(running, record.Stage)
}

// Follow makes the change on nodes of the image, with no need for a route out.
func (e *Edited) Follow(ctx context.Context, described *config.Cluster, nodes *cluster.Cluster, fanout int) ([]Result, error) {
	records, err := board.Read(e.images.Paths)
	if err != nil {
		return nil, err
	}
	v := survey(ctx, nodes, fanout)
	for _, n := range v.nodes {
		switch booted := n.facts["image"]; {
		case Asleep(n.Result, records[n.Node]):
			n.Err, n.Reboot = nil, true
			n.end("not reached; it gets the change when it boots")
		case n.State != "":
		case booted == "": // such as the one on its disk, which would keep the change
			n.Reboot = true
			n.end("still runs a system of its own; it gets the change when it boots the image")
		case booted != e.Version.Image:
			n.Reboot = true
			n.end(fmt.Sprintf("still runs the image %.63s; it gets the change when it boots", booted))
		}
	}
	if err := v.noteGiven(e.images.Paths, described, e.Version.Family); err != nil {
		return nil, err
	}
	if e.change.Remove {
		names := slices.Clone(e.change.Names)
		for _, p := range e.Removed {
			names = append(names, p.Name)
		}
		slices.Sort(names)
		v.remove(ctx, e.change, slices.DeleteFunc(slices.Compact(names), kernel.MatchString)) // its modules may be in use
	} else {
		e.add(ctx, v)
	}
	for _, n := range v.nodes {
		if !n.Reboot {
			e.conclude(n)
		}
	}
	return v.results(), e.noteLevels(v, records)
}

// noteGiven finds the files that the head gives each node.
func (v *visit) noteGiven(p paths.Paths, described *config.Cluster, family image.Family) error {
	k, err := keys.Open(p)
	if err != nil {
		return err
	}
	renderer := render.New(described, k)
	if err := batch.Attach(renderer, p, k); err != nil {
		return err
	}
	for _, n := range v.nodes {
		if n.State != "" {
			continue
		}
		files, err := renderer.Files(described.Node(n.Node), family)
		if err != nil {
			n.fail(err)
		}
		for _, f := range files {
			n.given = append(n.given, f.Path)
		}
	}
	return nil
}

func (e *Edited) add(ctx context.Context, v *visit) {
	wanted := map[*node][]string{}
	for _, n := range v.nodes {
		if n.State != "" {
			continue
		}
		need, room := int64(spareKiB), min(n.kibibytes("room"), n.kibibytes("memory"))
		for _, f := range e.shelf.missing(e.change.Names, n.Installed) {
			if !kernel.MatchString(f.Name) { // which would only fill its RAM
				wanted[n], need = append(wanted[n], e.shelf.path(f.File)), need+f.KiB
			}
		}
		if wanted[n] == nil {
			n.end(n.Describe(e.change))
		} else if need > room {
			n.fail(fmt.Errorf("its overlay or its memory has no room for %d MiB", (need+1023)>>10))
		}
	}
	v.inGroups(func(n *node) string { return strings.Join(wanted[n], "\n") }, func(group []*node) {
		v.put(ctx, group, wanted[group[0]], func(n *node, r cluster.Result) { v.passed(n, r) })
	})
	v.change(ctx, e.change, func(*node) []string { return []string{"add_files"} })
}

// conclude says what a node still lacks of the change.
func (e *Edited) conclude(n *node) {
	kernels := slices.ContainsFunc(e.shelf.missing(e.change.Names, n.Installed), func(f file) bool { return kernel.MatchString(f.Name) })
	for _, name := range e.change.Names {
		switch {
		case n.State != cluster.OK || slices.Equal(n.Installed.named(name), e.installed.named(name)):
		case kernel.MatchString(name):
			kernels = true
		default:
			n.fail(errors.New("it differs from the image in " + name + ", whose files the head does not have"))
			if len(n.Added)+len(n.Removed) == 0 {
				n.Outcome = ""
			}
		}
	}
	switch {
	case n.State != cluster.OK:
		n.Err, n.Reboot = fmt.Errorf("%w; it gets the change when it boots", n.Err), true
	case kernels:
		n.Outcome, n.Reboot = strings.TrimPrefix(n.Outcome+"; the kernel needs a reboot", unchanged+"; "), true
	}
}
