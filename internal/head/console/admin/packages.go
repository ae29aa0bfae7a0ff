package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/fleet"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/packages"
	"github.com/huddle-hpc/huddle/nodeset"
)

// Packages are those of the images, and of the nodes that were asked.
type Packages struct {
	Images []Image `json:"images"`
	// Disks are the nodes with systems of their own.
	Disks    string    `json:"disks"`
	Packages []Package `json:"packages"`
	// Silent are the nodes that were asked, and did not say.
	Silent []Outcome `json:"silent"`
}

// An Image has a Trouble if its packages cannot be changed.
type Image struct {
	Name    string   `json:"image"`
	Version int      `json:"version,omitempty"`
	Listed  []string `json:"listed"`
	Trouble string   `json:"trouble,omitempty"`
}

// A Package is a packages.Row with its nodes folded.
type Package struct {
	packages.Row
	Nodes string `json:"nodes"`
}

// nodesOf returns the nodes of an image that may be running, or those with none.
func nodesOf(c *config.Cluster, image string) nodeset.Set {
	return setOf(slices.DeleteFunc(slices.Clone(c.Nodes), func(n *config.Node) bool {
		return n.Image != image || image != "" && n.MAC == config.MAC{}
	}))
}

func (a *admin) listPackages(r *http.Request) (Packages, error) {
	c, pattern := a.Served(), cmp.Or(r.URL.Query().Get("pattern"), "*")
	all, lists := Packages{[]Image{}, nodesOf(c, "").String(), []Package{}, []Outcome{}}, map[string]packages.List{}
	if _, err := path.Match(pattern, ""); err != nil {
		return all, fmt.Errorf("%.80q is not a pattern such as lib*", pattern)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Images)) {
		shown := Image{Name: name, Listed: list(c.Images[name].Packages)}
		v, err := packages.Editable(image.Store{Paths: a.Paths}, name)
		if err == nil {
			shown.Version = v.Number
			lists[name], err = packages.InImage(v)
		}
		if err != nil {
			shown.Trouble = err.Error()
		}
		all.Images = append(all.Images, shown)
	}
	var results []packages.Result
	if set := r.URL.Query().Get("nodes"); set != "" {
		_, asked, err := selected(c, set)
		if err = cmp.Or(a.notInDemo("list its nodes' packages"), err); err != nil {
			return all, err
		}
		nodes, err := fleet.Open(a.Paths, cluster.Options{Nodes: namesIn(asked), OneOff: true})
		if err != nil {
			return all, err
		}
		defer nodes.Close()
		results = packages.Survey(r.Context(), nodes, 0)
	}
	for _, row := range packages.Compare(pattern, lists, results, func(node string) string { return c.Node(node).Image }) {
		all.Packages = append(all.Packages, Package{row, nodeset.Of(row.Nodes...).String()})
	}
	silent := ends{}
	for _, result := range results {
		if result.State != cluster.OK {
			silent.add(result.Node, result.State, result.Err)
		}
	}
	all.Silent = silent.folded()
	return all, nil
}

type packageRequest struct {
	Names []string `json:"names"`
	// Either Image is changed with its nodes, or Nodes with systems of their own are.
	Image string `json:"image"`
	Nodes string `json:"nodes"`
}

func (a *admin) changePackages(remove bool) func(context.Context, packageRequest) (*Plan, error) {
	return func(_ context.Context, in packageRequest) (*Plan, error) {
		change, title := packages.Change{Remove: remove, Names: in.Names}, "Add %s to %s"
		if err := cmp.Or(a.notInDemo("change packages"), change.Check()); err != nil {
			return nil, err
		} else if (in.Image == "") == (in.Nodes == "") {
			return nil, errors.New("name an image, or else nodes with systems of their own")
		} else if remove {
			title = "Remove %s from %s"
		}
		p := &Plan{kind: "packages", Destroys: remove, cancellable: true}
		if in.Image != "" {
			p.Title = fmt.Sprintf(title, abridged(in.Names), "the image "+in.Image)
			return p, a.planImage(p, change, in.Image)
		}
		nodes, set, err := selected(a.Served(), in.Nodes)
		for _, n := range nodes {
			if n.Image != "" {
				return nil, fmt.Errorf("%s boots the image %s, which holds its packages: change that", n.Name, n.Image)
			}
		}
		p.Title, p.nodes = fmt.Sprintf(title, abridged(in.Names), set), set
		p.Notes = []string{"each node uses its own package manager and sources; cluster.yaml does not list these nodes' packages"}
		p.work = func(ctx context.Context, t *progress) error {
			return a.onNodes(t, set, func(c *cluster.Cluster) ([]packages.Result, error) { return change.OnDisks(ctx, c, 0), nil })
		}
		return p, err
	}
}

func (a *admin) planImage(p *Plan, change packages.Change, name string) error {
	edit, err := a.store.Rehearse(func(s applied.Store) error {
		_, err := s.Edit(func(c *config.Cluster) ([]config.Edit, error) {
			if c.Images[name] == nil {
				return nil, fmt.Errorf("cluster.yaml has no image %.80q", name)
			}
			edits, unlisted := change.Edits(c, name)
			if unlisted != nil {
				p.Notes = append(p.Notes, "cluster.yaml does not list "+abridged(unlisted)+", so a rebuild of the image may bring it back")
			}
			_, err := packages.Editable(image.Store{Paths: a.Paths}, name)
			return edits, err
		})
		return err
	})
	if err != nil {
		return err
	}
	p.nodes = nodesOf(edit.Old, name)
	p.Notes = slices.Concat([]string{"the image gets a new version, and its running nodes follow with no reboot; the package manager also " +
		"adds what these need, or removes what only served them"}, p.Notes, edit.Notes)
	p.commit = func(context.Context) error { return edit.Check() } // the edit is made once the image has the change
	p.work = func(ctx context.Context, t *progress) error {
		e, err := change.EditImage(ctx, image.Store{Paths: a.Paths, Say: t.say, Output: t}, applied.Store{Paths: a.Paths, Note: t.say}, name)
		if err != nil {
			for node := range p.nodes.All() {
				t.report(node, cluster.Cancelled, nil, "it was left as it is")
			}
			return err
		}
		defer e.Close()
		t.say(fmt.Sprintf("image %s, version %d: %s", name, e.Version.Number, e.Describe(change)))
		return errors.Join(control.Call[struct{}](ctx, a.Paths, control.Reload, nil, nil),
			a.onNodes(t, p.nodes, func(c *cluster.Cluster) ([]packages.Result, error) { return e.Follow(ctx, edit.Old, c, 0) }))
	}
	p.Diffs, err = diffs(edit.Written())
	return err
}

func (a *admin) onNodes(t *progress, set nodeset.Set, change func(*cluster.Cluster) ([]packages.Result, error)) error {
	if set.Len() == 0 {
		return nil
	}
	nodes, err := fleet.Open(a.Paths, cluster.Options{Nodes: namesIn(set)})
	if err != nil {
		return err
	}
	defer nodes.Close()
	t.say(fmt.Sprint("changing ", set))
	results, err := change(nodes)
	for _, r := range results {
		if r.State == cluster.OK && r.Reboot {
			r.State = later
		}
		t.report(r.Node, r.State, r.Err, r.Outcome)
	}
	return err
}
