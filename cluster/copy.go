package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/await"
	"github.com/huddle-hpc/huddle/internal/fileset"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/transfer"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// maxPaths bounds the paths that are sent to a node, in bytes.
const maxPaths = 128 << 10

// A Copy names files and folders to copy, and where to. Paths on a node begin in the
// folder that commands start in, or with "~/" in the home.
type Copy struct {
	// Sources are taken as cp -r takes them: a folder with all that it holds, a
	// symbolic link as a link, and "dir/." for what dir holds. In Get they may be
	// patterns such as "logs/*.txt".
	Sources []string
	// Destination is, for Put, a folder that exists or the new name of the only source.
	// For Get it is the folder that gets a folder for each node.
	Destination string
	// Timeout limits each node, from when its copy starts. Zero means no limit.
	Timeout time.Duration
	// Fanout is the most nodes at work at once, taken in order. Zero means all.
	Fanout int

	// Progress, if set, is called a few times a second.
	Progress func(Progress)
	// Done, if set, is called once for each node. Calls may be concurrent.
	Done func(Result)
}

// Copied is what a copy did on one node.
type Copied struct {
	// Written and Unchanged count files and links, and Failed also folders.
	Written, Unchanged, Failed int
	// Bytes is how much of the files' data was received, after compression.
	Bytes int64
	// Failures names the first 50 that failed.
	Failures []FileFailure
}

// A FileFailure is a file that was not copied. Its old version, if any, is still there.
type FileFailure struct{ Path, Cause string }

// Progress is how far a copy has come, over all nodes.
type Progress struct {
	// Reading is true until it is known how much there is to copy.
	Reading bool
	// Total falls as nodes turn out to have files already.
	Bytes, Total int64
	Ended, Nodes int
	// Slowest is the node that has most left, and SlowestShare how far it is, from 0 to 1.
	Slowest      string
	SlowestShare float64
}

func (c Copy) check(remote ...string) error {
	all := append(slices.Clone(c.Sources), c.Destination)
	switch {
	case len(c.Sources) == 0:
		return errors.New("there is nothing to copy")
	case slices.Contains(all, ""):
		return errors.New("a path is empty")
	case strings.ContainsRune(strings.Join(all, ""), 0):
		return errors.New("a path holds a NUL byte")
	case len(strings.Join(remote, "   ")) > maxPaths:
		return fmt.Errorf("the paths on the nodes are longer than %d KiB; name a folder or a pattern instead", maxPaths>>10)
	case c.Timeout < 0 || c.Fanout < 0:
		return errors.New("the time limit and the fan-out cannot be negative")
	}
	return nil
}

// Put copies files and folders from this machine to every node, and returns as Run
// does. The nodes pass the data on to each other, and what a node has already is not
// sent. Whatever happens, a node has the old or the new version of each file, whole.
func (c *Cluster) Put(ctx context.Context, files Copy) ([]Result, error) {
	if err := files.check(files.Destination); err != nil {
		return nil, err
	}
	if err := fileset.CheckSources(files.Sources); err != nil {
		return nil, err
	}
	count, meter := len(c.nodes), transfer.NewMeter(len(c.nodes))
	options := transfer.PutOptions{
		Sources: files.Sources, Destination: files.Destination, Network: c.network,
		Nodes: count, Width: count, Timeout: files.Timeout, Meter: meter,
	}
	if files.Fanout > 0 {
		options.Width = min(count, files.Fanout)
	}
	put := transfer.NewPut(options)
	defer put.Close()
	deliveries := make([]*transfer.Delivery, count)
	return c.copy(ctx, files, meter, Work{
		Service:   transfer.PutName,
		Unreached: func(int) { put.Skip() },
		Linger:    func(ctx context.Context, rank int) { deliveries[rank].Linger(ctx) },
	}, func(ctx context.Context, rank int, contact tree.Contact) (summary transfer.Summary, outcome service.Outcome) {
		deliveries[rank], summary, outcome = put.To(ctx, rank, c.zones[c.nodes[rank]], contact.Stream)
		return summary, outcome
	})
}

// Get copies files and folders from every node into Destination/NODE, and returns as
// Run does. Whatever a node sends, nothing is written outside its folder.
func (c *Cluster) Get(ctx context.Context, files Copy) ([]Result, error) {
	if err := files.check(files.Sources...); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(files.Destination, 0o777); err != nil {
		return nil, err
	}
	meter := transfer.NewMeter(len(c.nodes))
	get := transfer.NewGet(files.Sources, c.network, files.Timeout, meter)
	return c.copy(ctx, files, meter, Work{Service: transfer.GetName},
		func(ctx context.Context, rank int, contact tree.Contact) (transfer.Summary, service.Outcome) {
			return get.From(ctx, rank, contact.Stream, files.Destination+string(filepath.Separator)+c.nodes[rank])
		})
}

type copier func(ctx context.Context, rank int, contact tree.Contact) (transfer.Summary, service.Outcome)

func (c *Cluster) copy(ctx context.Context, files Copy, meter *transfer.Meter, work Work, on copier) ([]Result, error) {
	work.Fanout, work.Done = files.Fanout, files.Done
	skip := work.Unreached
	work.Unreached = func(rank int) {
		if meter.End(rank, false); skip != nil {
			skip(rank)
		}
	}
	work.On = func(ctx context.Context, rank int, contact tree.Contact, result *Result) service.Outcome {
		summary, outcome := on(ctx, rank, contact)
		meter.End(rank, outcome.Err == nil)
		result.Copied = Copied{Written: summary.Written, Unchanged: summary.Unchanged, Failed: summary.Failures.Count, Bytes: summary.Bytes}
		for _, failure := range summary.Failures.Named {
			result.Copied.Failures = append(result.Copied.Failures, FileFailure(failure))
		}
		return outcome
	}
	if files.Progress != nil && len(c.nodes) > 0 {
		defer await.Every(await.Glance, func() {
			r := meter.Read()
			files.Progress(Progress{
				Reading: !r.Known, Bytes: r.Bytes, Total: r.Total, Ended: r.Ended, Nodes: len(c.nodes),
				Slowest: c.nodes[r.Slowest], SlowestShare: r.Share,
			})
		})()
	}
	return c.Do(ctx, work)
}
