package render

import (
	"fmt"
	"slices"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/service/inspect"
)

// expectations adds the file for huddle check, if there is anything to expect. Mounts, disks
// and services count only on a node that is booted, since no other is given them.
func (all *files) expectations(s *site, n *config.Node, family image.Family) {
	wanted := slices.Clone(n.Check)
	add := func(key, text string) {
		if e := (config.Expectation{Key: key, Text: text}); !slices.Contains(wanted, e) {
			wanted = append(wanted, e)
		}
	}
	if n.Cores > 0 {
		add("cores", fmt.Sprint(n.Cores))
	}
	if n.MemoryMiB > 0 {
		add("memory", fmt.Sprint(n.MemoryMiB, "m"))
	}
	if n.GPUs > 0 {
		add("gpus", fmt.Sprint(n.GPUs))
	}
	if family != "" {
		for _, m := range s.mountsOf(n) {
			if !hasOption(m, "noauto") {
				add("mounts", m.Path)
			}
		}
		for _, d := range n.Disks {
			if d.Path != "" {
				add("mounts", d.Path)
			}
		}
		for _, unit := range n.Services {
			add("services", layouts[family].unit(unit))
		}
	}
	if len(wanted) > 0 {
		all.add(plain(inspect.OwnFile, expectationsText(wanted)))
	}
}

func expectationsText(wanted []config.Expectation) text {
	t := lines(fmt.Sprint("version: ", inspect.Version))
	for _, key := range inspect.Keys {
		begun := false
		for _, e := range wanted {
			if e.Key != key.Name {
				continue
			}
			if key.Form != inspect.Single && !begun {
				t.line("%s:", key.Name)
				begun = true
			}
			switch key.Form {
			case inspect.Single:
				t.line("%s: %s", key.Name, e.Text)
			case inspect.List:
				t.line("  - %q", e.Text)
			case inspect.Map:
				t.line("  %q: %s", e.Name, e.Text)
			}
		}
	}
	return t
}
