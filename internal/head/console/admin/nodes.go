package admin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/discovery"
	"github.com/huddle-hpc/huddle/internal/head/nodelog"
	"github.com/huddle-hpc/huddle/internal/head/status"
	"github.com/huddle-hpc/huddle/internal/slurm"
	"github.com/huddle-hpc/huddle/nodeset"
)

const shownLogLines = 2000

// A Node is how one stands with the head, and with Slurm.
type Node struct {
	status.Node
	Notes  string `json:"notes,omitempty"`
	Slurm  string `json:"slurm,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Drained says that it takes no jobs.
	Drained bool `json:"drained,omitempty"`
}

// Nodes are those that were asked for.
type Nodes struct {
	Nodes []Node `json:"nodes"`
	// Unknown are the machines that have asked to boot, and Free the names that have no machine.
	Unknown []discovery.Stranger `json:"unknown"`
	Free    string               `json:"free"`
	// SlurmError says why nothing is told of Slurm, where there is one.
	SlurmError string `json:"slurm_error,omitempty"`
}

func (a *admin) listNodes(r *http.Request) (all Nodes, err error) {
	c := a.Served()
	nodes := c.Nodes
	if set := strings.TrimSpace(r.URL.Query().Get("nodes")); set != "" {
		if nodes, err = c.Select([]string{set}, nil); err != nil {
			return all, err
		}
	}
	all = Nodes{Nodes: make([]Node, 0, len(nodes)), Unknown: list(a.Strangers()), Free: discovery.Free(c, nodeset.Set{}).String()}
	view, queued := a.slurmView(r.Context()), map[string]slurm.Node{}
	if view.Err == nil {
		queued = byName(view.Nodes)
	} else if !errors.Is(view.Err, slurm.ErrAbsent) {
		all.SlurmError = view.Err.Error()
	}
	for _, n := range status.Describe(a.Paths, nodes, a.Board.All(), true) {
		s := queued[n.Node]
		all.Nodes = append(all.Nodes, Node{n, n.Notes(), s.State, s.Reason, s.Drained()})
	}
	return all, nil
}

func byName(nodes []slurm.Node) map[string]slurm.Node {
	named := make(map[string]slurm.Node, len(nodes))
	for _, n := range nodes {
		named[n.Name] = n
	}
	return named
}

// nodeLog returns the last lines, the oldest first.
func (a *admin) nodeLog(r *http.Request) ([]string, error) {
	name, lines := r.PathValue("name"), []string{}
	if a.Served().Node(name) == nil {
		return nil, api.Errorf(http.StatusNotFound, "there is no node %.80q", name)
	}
	err := nodelog.Read(r.Context(), nodelog.Path(a.Paths.Logs, name), false, func(line string) {
		lines = append(lines[max(0, len(lines)+1-shownLogLines):], line)
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return lines, err
}

type nameRequest struct {
	// Machines are MACs, which get the free names among Nodes in their order.
	Machines []string `json:"machines"`
	Nodes    string   `json:"nodes"`
}

func (a *admin) nameMachines(ctx context.Context, in nameRequest) (*Plan, error) {
	if err := a.notInDemo("boot machines"); err != nil {
		return nil, err
	}
	c := a.Served()
	_, among, err := selected(c, in.Nodes)
	if err != nil {
		return nil, err
	} else if len(in.Machines) == 0 {
		return nil, errors.New("name the machines by their MACs")
	}
	var macs []config.MAC
	for _, text := range in.Machines {
		mac, err := config.ParseMAC(text)
		if err != nil {
			return nil, fmt.Errorf("%.40q %w", text, err)
		} else if n := c.ByMAC(mac); n != nil {
			return nil, fmt.Errorf("%s is %s already", mac, n.Name)
		}
		macs = append(macs, mac)
	}
	var names []string
	change, err := a.store.Rehearse(func(s applied.Store) (err error) {
		names, err = s.Assign(macs, among)
		return err
	})
	if err != nil {
		return nil, err
	} else if len(names) < len(macs) {
		return nil, fmt.Errorf("%.200s has too few free names, %d for %d: a name is free if it boots an image and has no MAC", among, len(names), len(macs))
	}
	return a.planChange(ctx, "nodes", fmt.Sprintf("Give machines the names %s", nodeset.Of(names...)), change)
}
