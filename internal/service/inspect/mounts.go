package inspect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/service/metrics"
)

// A Mount is one that can fill up or hang, or is expected.
type Mount struct {
	Path, Type string
	ReadOnly   bool `json:",omitempty"`
	// Device is its block device, if it has one.
	Device string `json:",omitempty"`
	// Local says that it is on the node's own disks or in its memory.
	Local bool `json:",omitempty"`
	// OnDemand says that an automounter brings it and takes it away.
	OnDemand bool `json:",omitempty"`
	// Used and InodesUsed are percentages, as df gives them.
	Used, InodesUsed int `json:",omitempty"`
	// Trouble says why it could not be measured.
	Trouble string `json:",omitempty"`
}

var hangsAfter = 5 * time.Second

func (n *Node) readMounts(f *Facts, e *Expect) error {
	named := slices.Clone(e.Mounts)
	for path := range e.Disks {
		named = append(named, path)
	}
	table, err := os.ReadFile(n.path("proc/self/mountinfo"))
	if err != nil {
		return err
	}
	onDemand := automounted(string(table))
	if asleep := slices.DeleteFunc(slices.Clone(named), func(path string) bool { return !onDemand(path) }); len(asleep) > 0 {
		var waking sync.WaitGroup
		for _, path := range asleep {
			waking.Go(func() { _, _ = n.statfs("", path) }) // the table will tell
		}
		waking.Wait()
		if table, err = os.ReadFile(n.path("proc/self/mountinfo")); err != nil {
			return err
		}
	}
	found := slices.DeleteFunc(metrics.MountsIn(string(table), named...), func(m metrics.Mount) bool {
		return m.Kind == "autofs" || slices.Contains(e.Ignore, m.Point)
	})
	if len(found) > 2*mostItems {
		return fmt.Errorf("there are more than %d", 2*mostItems)
	}
	f.Mounts = make([]Mount, len(found))
	var measuring sync.WaitGroup
	for i, m := range found {
		measuring.Go(func() {
			f.Mounts[i] = n.measure(m, slices.Contains(named, m.Point))
			f.Mounts[i].OnDemand = onDemand(m.Point)
		})
	}
	measuring.Wait()
	return nil
}

// automounted returns a test of whether a path is an automounter's.
func automounted(mountinfo string) func(path string) bool {
	var points []string
	for line := range strings.Lines(mountinfo) {
		if strings.Contains(line, " - autofs ") {
			points = append(points, strings.Fields(line)[4]+"/")
		}
	}
	return func(path string) bool {
		return slices.ContainsFunc(points, func(point string) bool { return strings.HasPrefix(path+"/", point) })
	}
}

func (n *Node) statfs(id, path string) (unix.Statfs_t, error) {
	ctx, cancel := context.WithTimeout(context.Background(), hangsAfter)
	defer cancel()
	return patiently(ctx, n, "statfs "+id+path, func() (stat unix.Statfs_t, err error) {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			err = unix.Statfs(n.path(path), &stat)
		}
		return stat, err
	})
}

func (n *Node) measure(from metrics.Mount, named bool) Mount {
	m := Mount{Path: from.Point, Type: from.Kind, ReadOnly: from.ReadOnly}
	if strings.HasPrefix(from.Device, "/dev/") && m.Type != "fuse" && !strings.HasPrefix(m.Type, "fuse.") {
		m.Device = from.Device
	}
	m.Local = m.Device != "" || slices.Contains([]string{"tmpfs", "overlay", "rootfs", "zfs"}, m.Type)
	switch stat, err := n.statfs(from.ID, m.Path); {
	case errors.Is(err, errSilent):
		m.Trouble = fmt.Sprint("hangs: no answer in ", hangsAfter)
	// One that is another user's, or lies under a later mount, is no fault.
	case !named && (errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist)):
	case err != nil:
		m.Trouble = "cannot be read: " + err.Error()
	default:
		m.Used, m.InodesUsed = share(stat.Blocks-stat.Bfree, stat.Bavail), share(stat.Files-stat.Ffree, stat.Ffree)
	}
	return m
}

// share rounds up.
func share(used, left uint64) int {
	if total := float64(used) + float64(left); total > 0 {
		return 100 - int(100*float64(left)/total)
	}
	return 0
}
