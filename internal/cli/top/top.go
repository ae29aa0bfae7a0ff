// Package top is the live table of nodes, and of one node's processes.
//
// It draws what a watch.Watcher knows, on its own timer, and never waits for a node.
// Only the rows on the screen are formatted, so a table may be of any length.
package top

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/job/ps"
	"github.com/huddle-hpc/huddle/internal/job/watch"
	"github.com/huddle-hpc/huddle/nodeset"
)

const redraw = 250 * time.Millisecond

type view struct {
	watcher   *watch.Watcher
	nodes     list[watch.Node]
	processes list[ps.Row]

	opened   string // the node whose processes are shown, if any
	followed *watch.Processes
	unfollow func()
}

// Show returns when the user quits, the terminal goes or ctx ends.
func Show(ctx context.Context, screen *report.Screen, watcher *watch.Watcher, nodes *report.Table[watch.Node]) {
	v := &view{watcher: watcher, unfollow: func() {}}
	defer func() { v.unfollow() }()
	v.nodes.table, v.processes.table = nodes, report.ProcessTable()
	v.processes.press("c")
	for {
		screen.Draw(v.frame(screen.Size()))
		select {
		case <-ctx.Done():
			return
		case <-screen.Resized:
		case <-time.After(redraw):
		case typed, open := <-screen.Input:
			if !open {
				return
			}
			for key := range keys(typed) {
				if key == "q" {
					return
				}
				v.press(ctx, key)
			}
		}
	}
}

func (v *view) press(ctx context.Context, key string) {
	switch {
	case v.opened != "" && key == back:
		v.unfollow()
		v.opened, v.followed, v.processes.rows = "", nil, nil
	case v.opened != "":
		v.processes.press(key)
	case key == enter:
		node := v.nodes.rows[v.nodes.cursor]
		ctx, v.unfollow = context.WithCancel(ctx)
		v.opened, v.followed, v.processes.cursor = node.Name, v.watcher.Follow(ctx, node.Rank), 0
	default:
		v.nodes.press(key)
	}
}

func (v *view) frame(width, height int) []string {
	if v.opened == "" {
		v.nodes.rows = v.watcher.Nodes()
		return v.nodes.frame(width, height, census(v.nodes.rows), "Enter processes", func(n watch.Node) string { return colour(n.State) })
	}
	var freshness watch.Freshness
	v.processes.rows, freshness = v.followed.Rows()
	title := fmt.Sprintf("%s: %s", v.opened, report.Standing(freshness))
	if freshness.Cause != "" {
		title += ": " + freshness.Cause
	} else if len(v.processes.rows) > 0 {
		title += fmt.Sprintf(", %d processes", len(v.processes.rows))
	}
	return v.processes.frame(width, height, title, "Esc nodes", func(ps.Row) string { return colour(freshness.State) })
}

// census names the nodes in trouble, which may be off the screen.
func census(nodes []watch.Node) string {
	others, ok := map[cluster.State][]string{}, 0
	for _, node := range nodes {
		if node.State == cluster.OK {
			ok++
		} else {
			others[node.State] = append(others[node.State], node.Name)
		}
	}
	line := fmt.Sprintf("%d of %d ok", ok, len(nodes))
	for _, state := range slices.Sorted(maps.Keys(others)) {
		line += fmt.Sprintf("; %s: %s", state, nodeset.Of(others[state]...))
	}
	return line
}
