// Package cluster runs commands on many Linux machines at once. The huddle
// command is built on it.
//
// [Open] checks the options and reaches nobody. A node is logged in to when a
// command first needs it, and again if it was lost meanwhile. A Cluster is safe for
// concurrent use, and each call owns its processes: cancelling one leaves the others
// running.
//
// Where "huddle up" has left the same login standing, that one is used instead.
//
// A command runs at most once on a node, and every node ends in exactly one [State].
//
// Unless [Options.OneOff] is set, the nodes run the huddle program as their agent.
// It is sent to them as needed, and must be on PATH here, beside this program, or
// named in [Options.Agent].
package cluster

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/address"
	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/hosts"
	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/internal/standing"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// Options say which nodes make the cluster and how to reach them. If they name no
// nodes, those of the Slurm, PBS or OAR allocation are used, else the file in $WCOLL.
type Options struct {
	// Nodes are node sets such as "n[01-64]!n13", "@compute", "ops@db1:2222" or
	// "^file". "@*" is every node of the default groups, "@up" those of the standing
	// tree, and "-" reads NodeList.
	Nodes []string
	// Exclude takes the same forms.
	Exclude []string
	// Hosts are lists as mpiexec takes them, such as "n1:4,n2:4", where :N counts slots.
	Hosts     []string
	Hostfiles []string
	NodeList  io.Reader
	// Local makes that many virtual nodes, n1 and up, on this machine.
	Local int
	// Here reaches this machine without a login, and makes it the one node if nothing
	// names any.
	Here bool

	// User is the login name where neither the node set nor a route gives one.
	User string
	// SSHConfig and SSHOptions are ssh's -F and -o.
	SSHConfig  string
	SSHOptions []string
	// Connect replaces ssh with a shell command, in which %h, %u and %p stand for
	// host, user and port.
	Connect string
	// Srun starts the agents through srun, if this program runs in a Slurm allocation
	// and neither Local nor Connect is set. The nodes must then be the allocation's.
	Srun bool
	// Allocation is the whole environment inside an allocation that this program holds,
	// but does not run in. It stands in for the program's own in finding nodes and for Srun.
	Allocation []string
	// Sudo does all work as root.
	Sudo bool
	// Prompt asks for a passphrase or password. If it is nil, none is used.
	Prompt func(ctx context.Context, prompt string) (string, error)

	// ConnectTimeout limits each step of reaching a node. The default is 10 s.
	ConnectTimeout time.Duration
	// LostAfter is how long a node may send nothing, not even a keep-alive. The
	// default is 15 s, and the least is 1 s.
	LostAfter time.Duration

	// Relay is a node set, or "all", whose agents log in to other nodes too.
	Relay string
	// Routes fix how particular nodes are reached.
	Routes []Route

	// Network is where nodes send each other files: an interface such as "ib0", or a
	// range such as "10.1.0.0/16". The default is the one that ssh came in by.
	Network string

	// Agent is the path of the huddle program.
	Agent string
	// OneOff suits a single command: where ssh reaches a node it needs no agent
	// and leaves nothing behind, and it logs out as each node finishes. Calls of
	// Run then take turns.
	OneOff bool
}

// ErrClosed is the cause given for work that Close cuts short.
var ErrClosed = tree.ErrClosed

// A Cluster is a set of nodes, and the logins to them.
type Cluster struct {
	nodes   []string
	listed  []hosts.Node
	network string
	zones   map[string]string // the gateways of the nodes that have some
	tree    *standing.Tree
	oneOff  chan struct{} // nil, or the turn to run
	prompt  connect.Prompter

	ctx    context.Context
	cancel context.CancelCauseFunc
	inUse  *sync.RWMutex
}

// Open returns a cluster, which must be closed. It fails only for bad options.
func Open(options Options) (*Cluster, error) {
	if options.ConnectTimeout < 0 || options.LostAfter != 0 && options.LostAfter < time.Second {
		return nil, errors.New("the time to connect must be positive, and the time until a node is lost at least 1s")
	}
	nodes, err := selectNodes(options)
	if err != nil {
		return nil, err
	}
	bySrun, err := allot(nodes, &options)
	if err != nil {
		return nil, err
	}
	members, err := planMembers(nodes, options)
	if err != nil {
		return nil, err
	}
	if err := address.Check(options.Network); err != nil {
		return nil, err
	}
	plans := inherit(roster.Plan{
		Members: members, Count: len(nodes), AllRelay: options.Relay == relayAll, Sudo: options.Sudo,
		Local: options.Local > 0, Srun: bySrun, Allocation: options.Allocation, Connect: options.Connect, SSHConfig: options.SSHConfig, SSHOptions: options.SSHOptions,
		Network: options.Network, Agent: options.Agent,
	}, nodes)
	for i, plan := range plans {
		if plan.Local {
			plans[i].Network = cmp.Or(plan.Network, address.Loopback)
		}
	}
	if options.Here && !bySrun {
		plans = spareLogin(plans)
	}
	c := &Cluster{listed: nodes, inUse: new(sync.RWMutex), network: plans[0].Network, zones: map[string]string{}, prompt: options.Prompt}
	for _, plan := range plans {
		for _, m := range plan.Nodes() {
			if m.Gateways != nil {
				c.zones[m.Name] = strings.Join(m.Gateways, ",")
			}
		}
	}
	for _, node := range nodes {
		c.nodes = append(c.nodes, node.Name)
	}
	if c.tree, err = standing.Open(plans, options.OneOff, options.Prompt); err != nil {
		return nil, err
	}
	if options.OneOff {
		c.oneOff = make(chan struct{}, 1)
	}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	return c, nil
}

func selectNodes(options Options) ([]hosts.Node, error) {
	selection := hosts.Selection{
		Include: options.Nodes, Exclude: options.Exclude, Hosts: options.Hosts, Hostfiles: options.Hostfiles,
		Local: options.Local, Stdin: options.NodeList, Env: options.Allocation,
	}
	nodes, err := selection.Nodes()
	if errors.Is(err, hosts.ErrUnnamed) && options.Here && options.Connect == "" && options.User == "" {
		selection.Hosts = []string{thisHost()}
		return selection.Nodes()
	}
	return nodes, err
}

// Nodes returns the nodes' names, in the order of their ranks.
func (c *Cluster) Nodes() []string { return slices.Clone(c.nodes) }

// Network returns the network on which nodes reach each other, or "" for the one that ssh came in by.
func (c *Cluster) Network() string { return c.network }

// Only returns a view of the nodes that keep accepts. It shares the cluster's logins,
// and closing either closes both.
func (c *Cluster) Only(keep func(node string) bool) *Cluster {
	view := *c
	view.nodes = slices.DeleteFunc(c.Nodes(), func(node string) bool { return !keep(node) })
	view.listed = slices.DeleteFunc(slices.Clone(c.listed), func(node hosts.Node) bool { return !keep(node.Name) })
	return &view
}

// Close cancels the commands that are running, waits for them and logs out.
func (c *Cluster) Close() {
	c.cancel(ErrClosed)
	c.inUse.Lock()
	defer c.inUse.Unlock()
	c.tree.Close()
}
