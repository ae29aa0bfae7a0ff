package packages

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
)

// A Result is how a change or a survey ended on one node.
type Result struct {
	Node  string
	State cluster.State
	Err   error
	// Outcome says in a line what became of a node. One that failed may have one too.
	Outcome string
	Difference
	// Installed is nil unless the node has listed its packages.
	Installed List
	// Reboot says that some of the change waits for the next boot.
	Reboot bool
}

// A node is a Result in the making, which has ended once it has a State.
type node struct {
	Result
	facts map[string]string
	given []string
}

func (n *node) end(outcome string) { n.State, n.Outcome = cluster.OK, outcome }
func (n *node) fail(err error)     { n.State, n.Err = cluster.Failed, err }

func (n *node) kibibytes(fact string) int64 {
	value, _ := strconv.ParseInt(n.facts[fact], 10, 64)
	return value
}

// A visit is one piece of work on the nodes of a cluster.
type visit struct {
	cluster *cluster.Cluster
	fanout  int
	work    string
	nodes   []*node
}

// survey begins a visit by asking each node what it has.
func survey(ctx context.Context, c *cluster.Cluster, fanout int) *visit {
	v := &visit{cluster: c, fanout: fanout, work: newWork()}
	for _, name := range c.Nodes() {
		v.nodes = append(v.nodes, &node{Result: Result{Node: name, Difference: difference(nil, nil)}, facts: map[string]string{}})
	}
	lists := map[string]List{} // so that nodes that are alike share one
	v.run(ctx, v.nodes, time.Minute, script(v.work, nil, "survey"), func(n *node, r cluster.Result) {
		if !v.passed(n, r) {
			return
		}
		facts, rest, _ := strings.Cut(string(r.Stdout), "\npackage ")
		for line := range strings.Lines(facts) {
			key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			n.facts[key] = value
		}
		if lists[rest] == nil {
			lists[rest] = append(List{}, parseList("package "+rest, "package ")...)
		}
		if n.Installed = lists[rest]; n.facts["manager"] == "" {
			n.Installed = nil
			n.fail(errors.New("its account did not run the command"))
		}
	})
	return v
}

// passed ends a node for which a step did not succeed.
func (v *visit) passed(n *node, r cluster.Result) bool {
	if r.State != cluster.OK {
		if n.State, n.Err = r.State, r.Err; r.Err == nil {
			n.Err = cause(string(r.Stderr), v.work, r.Cause())
		}
	}
	return r.State == cluster.OK
}

// on has work done on a view of some nodes, and calls done for each, one at a time.
func (v *visit) on(nodes []*node, done func(*node, cluster.Result), work func(*cluster.Cluster) ([]cluster.Result, error)) {
	if len(nodes) == 0 {
		return
	}
	byName := map[string]*node{}
	for _, n := range nodes {
		byName[n.Node] = n
	}
	results, err := work(v.cluster.Only(func(name string) bool { return byName[name] != nil }))
	for _, r := range results {
		done(byName[r.Node], r)
	}
	for i := 0; results == nil && i < len(nodes); i++ {
		done(nodes[i], cluster.Result{State: cluster.Failed, Err: err})
	}
}

func (v *visit) run(ctx context.Context, nodes []*node, timeout time.Duration, script string, done func(*node, cluster.Result)) {
	v.on(nodes, done, func(c *cluster.Cluster) ([]cluster.Result, error) {
		return c.Run(ctx, cluster.Command{Line: "sh", Stdin: strings.NewReader(script), Timeout: timeout, Fanout: v.fanout})
	})
}

// put copies files into the nodes' work folders, and tells of those where that fails.
func (v *visit) put(ctx context.Context, nodes []*node, files []string, failed func(*node, cluster.Result)) {
	var ready, broken []*node
	v.run(ctx, nodes, time.Minute, script(v.work, nil, "prepare"), func(n *node, r cluster.Result) {
		if r.State == cluster.OK {
			ready = append(ready, n)
		} else {
			failed(n, r)
		}
	})
	v.on(ready, func(n *node, r cluster.Result) {
		if r.State != cluster.OK {
			broken = append(broken, n)
			failed(n, r)
		}
	}, func(c *cluster.Cluster) ([]cluster.Result, error) {
		return c.Put(ctx, cluster.Copy{Sources: files, Destination: v.work + "/", Fanout: v.fanout})
	})
	v.run(ctx, broken, time.Minute, script(v.work, nil, "clean"), func(*node, cluster.Result) {})
}

// inGroups calls work for each set of the nodes that have not ended and have the same key.
func (v *visit) inGroups(key func(*node) string, work func([]*node)) {
	groups := map[string][]*node{}
	for _, n := range v.nodes {
		if n.State == "" {
			k := key(n)
			groups[k] = append(groups[k], n)
		}
	}
	var working sync.WaitGroup
	for _, group := range groups {
		if working.Go(func() { work(group) }); v.fanout > 0 {
			working.Wait()
		}
	}
	working.Wait()
}

// change ends every node with the step that call gives for it, and sees what that did.
func (v *visit) change(ctx context.Context, c Change, call func(*node) []string) {
	v.inGroups(func(n *node) string { return strings.Join(slices.Concat(call(n), n.given), "\n") }, func(group []*node) {
		text := script(v.work, group[0].given, "detached", call(group[0])...)
		v.run(ctx, group, 0, text, func(n *node, r cluster.Result) {
			after := parseList(string(r.Stdout), "package ")
			if r.Err == nil && r.Signal == "" && after != nil {
				n.Difference, n.Installed = difference(n.Installed, after), after
			}
			switch passed := v.passed(n, r); {
			case passed && c.Remove && len(n.Removed) == 0:
				n.end("removed what was half installed")
			case passed:
				n.end(n.Describe(c))
			case len(n.Added)+len(n.Removed) > 0:
				n.Outcome = n.Describe(c) + ", and then failed"
			}
		})
	})
}

// remove ends every node by removing those of the names that it has.
func (v *visit) remove(ctx context.Context, c Change, names []string) {
	present := func(n *node) []string { // one whose script failed would else block every later change
		unfinished := strings.Fields(n.facts["unfinished"])
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return !n.Installed.holds(name) && !slices.Contains(unfinished, name)
		})
	}
	for _, n := range v.nodes {
		if n.State == "" && len(present(n)) == 0 {
			n.end(n.Describe(c))
		}
	}
	v.change(ctx, c, func(n *node) []string { return append([]string{"remove"}, present(n)...) })
}

func (v *visit) results() (all []Result) {
	for _, n := range v.nodes {
		all = append(all, n.Result)
	}
	return all
}

// Survey returns what each node has installed.
func Survey(ctx context.Context, c *cluster.Cluster, fanout int) []Result {
	v := survey(ctx, c, fanout)
	for _, n := range v.nodes {
		if n.State == "" {
			n.end("")
		}
	}
	return v.results()
}
