package packages

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/huddle-hpc/huddle/cluster"
)

// OnDisks makes a checked change on nodes with systems of their own, from their own sources.
func (c Change) OnDisks(ctx context.Context, nodes *cluster.Cluster, fanout int) []Result {
	v := survey(ctx, nodes, fanout)
	for _, n := range v.nodes {
		needed := slices.IndexFunc(c.Names, func(name string) bool {
			running := name == "linux-image-"+n.facts["kernel"] || name == "linux-modules-"+n.facts["kernel"]
			return c.Remove && n.Installed.holds(name) && (running || vitalOnDisk.MatchString(name))
		})
		switch {
		case n.State != "":
		case n.facts["image"] != "":
			n.fail(errors.New("it boots from an image and would forget the change: use --image on its head"))
		case n.facts["user"] != "0":
			n.fail(errors.New("only root can change packages: use -l root or --sudo"))
		case needed >= 0:
			n.fail(errNeeded(c.Names[needed]))
		}
	}
	if c.Remove {
		v.remove(ctx, c, c.Names)
		return v.results()
	}
	v.inGroups(func(n *node) string { return fmt.Sprint(n.Installed) }, func(alike []*node) {
		if len(alike) > 1 && alike[0].facts["manager"] == "apt" {
			v.share(ctx, c, alike[:1], alike[1:])
		}
	})
	v.change(ctx, c, func(*node) []string { return append([]string{"add"}, c.Names...) })
	for _, n := range v.nodes {
		if n.Reboot = n.Added.hasKernel(); n.Reboot {
			n.Outcome += "; the kernel needs a reboot"
		}
	}
	return v.results()
}

// share has the first node download for the others. That only saves traffic: each checks the
// files against its own sources, and downloads what it still lacks.
func (v *visit) share(ctx context.Context, c Change, first, others []*node) {
	dir, err := os.MkdirTemp("/var/tmp", "huddle-packages-")
	if err != nil {
		return
	}
	defer os.RemoveAll(dir)
	ignore := func(*node, cluster.Result) {}
	v.run(ctx, first, 0, script(v.work, nil, "download", c.Names...), ignore)
	v.on(first, ignore, func(one *cluster.Cluster) ([]cluster.Result, error) {
		return one.Get(ctx, cluster.Copy{Sources: []string{v.work + "/*.deb"}, Destination: dir})
	})
	files, _ := filepath.Glob(dir + "/*/*.deb")
	files = slices.DeleteFunc(files, func(path string) bool {
		info, err := os.Lstat(path)
		return err != nil || !info.Mode().IsRegular() || os.Chmod(path, 0o644) != nil
	})
	if len(files) > 0 {
		v.put(ctx, others, files, ignore)
	}
}
