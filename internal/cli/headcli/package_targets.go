package headcli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/nodeset"
)

// packageTargets are the images and nodes that a package command is for.
type packageTargets struct {
	// described is nil where there is no cluster.yaml, or it does not know the nodes.
	described *config.Cluster
	images    []string
	// nodes is nil if there are none.
	nodes *cluster.Cluster
}

func (t *packageTargets) close() {
	if t.nodes != nil {
		t.nodes.Close()
	}
}

// imageOf is empty for a node with a system of its own.
func (t *packageTargets) imageOf(node string) string {
	if t.described == nil || t.described.Node(node) == nil {
		return ""
	}
	return t.described.Node(node).Image
}

// of returns the nodes of an image, or those with none, or else nil.
func (t *packageTargets) of(image string) *cluster.Cluster {
	if t.nodes != nil {
		if some := t.nodes.Only(func(node string) bool { return t.imageOf(node) == image }); len(some.Nodes()) > 0 {
			return some
		}
	}
	return nil
}

// targets reads the flags. To look is to change nothing, and then no nodes means all of them.
func (f *packageFlags) targets(ctx context.Context, look bool) (*packageTargets, error) {
	o, err := f.reach.Options(ctx, f.Console())
	if err != nil {
		return nil, err
	}
	if o.OneOff = look; o.Local > 0 && !look {
		return nil, errors.New("--local nodes are all this machine; use its own apt or dnf")
	}
	named := len(o.Nodes)+len(o.Hostfiles)+o.Local > 0
	c, err := f.app.store().Current()
	if _, absent := os.Stat(f.paths().Config); err != nil && (absent != nil || errors.Is(err, fs.ErrPermission)) && f.images == nil {
		if !named {
			return nil, fmt.Errorf("name the nodes with -w, -g or -a, since there is no image to change: %w", err)
		}
		return foreignTargets(o, nil)
	} else if err != nil {
		return nil, err
	}

	var nodes []*config.Node
	if named {
		if _, err := c.Select(o.Nodes, nil); err != nil || len(o.Hostfiles)+o.Local > 0 {
			if f.images != nil {
				return nil, errors.Join(errors.New("--image goes only with nodes of cluster.yaml"), err)
			}
			return foreignTargets(o, c)
		}
		// A mistake in -x must not turn -a or -g into the groups of huddle itself.
		if nodes, err = c.Select(o.Nodes, o.Exclude); err != nil {
			return nil, err
		}
	}
	t := &packageTargets{described: c, images: f.images}
	all := slices.Sorted(maps.Keys(c.Images))
	switch {
	case named && len(nodes) == 0:
		return nil, errors.New("that leaves no nodes")
	case named || f.images != nil:
	case look:
		t.images, nodes = all, c.Nodes
	case len(all) == 1:
		t.images = all
	case len(all) == 0:
		return nil, errors.New("cluster.yaml has no image, so name the nodes with -w, -g or -a")
	default:
		return nil, fmt.Errorf("name an image with --image (%s), or nodes with -w, -g or -a", strings.Join(all, ", "))
	}
	if o.Nodes, err = t.settle(nodes, o.Exclude, look); err != nil || o.Nodes == nil {
		return t, err
	}
	if o.SSHConfig == "" && o.Connect == "" {
		if o.SSHConfig, err = f.paths().UsualSSHConfig(); err != nil {
			return nil, err
		}
	}
	if o.Exclude = nil; o.User == "" && !o.Sudo {
		o.User = "root"
	}
	t.nodes, err = cluster.Open(o)
	return t, err
}

// settle adds the nodes of the images and the images of the nodes, and returns the nodes that may be running.
func (t *packageTargets) settle(nodes []*config.Node, excluded []string, look bool) (names []string, _ error) {
	wanted, whole := map[*config.Node]bool{}, slices.Clone(t.images)
	for _, n := range nodes {
		if wanted[n] = true; n.Image != "" {
			t.images = append(t.images, n.Image)
		}
	}
	slices.Sort(t.images)
	t.images = slices.Compact(t.images)
	kept, err := t.described.Nodes, error(nil)
	if excluded != nil {
		kept, err = t.described.Select([]string{"@*"}, excluded)
	}
	for _, n := range kept {
		switch chosen := wanted[n] || slices.Contains(whole, n.Image); {
		case !chosen && !look && slices.Contains(t.images, n.Image):
			others := slices.DeleteFunc(slices.Clone(kept), func(other *config.Node) bool { return other.Image != n.Image || wanted[other] })
			var set nodeset.Builder
			for _, other := range others {
				set.Add(other.Name)
			}
			return nil, fmt.Errorf("packages are part of the image %[1]s, which %[2]s boot too: use --image %[1]s to change it for all", n.Image, set.Set())
		case chosen && (n.Image == "" || n.MAC != config.MAC{}):
			names = append(names, n.Name)
		}
	}
	return names, err
}

// foreignTargets reaches nodes as huddle would.
func foreignTargets(o cluster.Options, described *config.Cluster) (*packageTargets, error) {
	nodes, err := cluster.Open(o)
	if err != nil {
		return nil, err
	}
	known := &packageTargets{described: described}
	for _, node := range nodes.Nodes() {
		if image := known.imageOf(node); image != "" && o.Local == 0 {
			nodes.Close()
			return nil, fmt.Errorf("%s boots the image %s: name it with -w, apart from nodes that cluster.yaml does not know", node, image)
		}
	}
	return &packageTargets{nodes: nodes}, nil
}
