package cli

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
)

// reachFlags are those of every command that works on nodes.
type reachFlags struct {
	options    cluster.Options
	groups     []string
	all        bool
	routes     []string
	routeFiles []string
	fanout     int
	stdin      nodeList
	lasting    bool // keep the logins for more than one call
	viaSlurm   bool // inside a Slurm allocation, start the agents through srun
}

// addSelection adds the flags that name nodes.
func (r *reachFlags) addSelection(cmd *cobra.Command) {
	f, o := cmd.Flags(), &r.options
	f.SortFlags = false
	f.VarP((*values)(&o.Nodes), "nodes", "w", "work on this `SET`, such as n[01-64], user@host:port, @group, ^file or - for stdin")
	f.VarP((*values)(&o.Exclude), "exclude", "x", "leave out this `SET`")
	f.VarP((*values)(&r.groups), "group", "g", "work on this `GROUP`")
	f.BoolVarP(&r.all, "all", "a", false, "work on the nodes of all groups")
	f.Var((*values)(&o.Hostfiles), "hostfile", "work on the nodes in this `FILE`")
	f.Var((*count)(&o.Local), "local", "work on `N` virtual nodes on this machine")
}

func (r *reachFlags) addTo(cmd *cobra.Command, a *App) {
	r.addSelection(cmd)
	f, o := cmd.Flags(), &r.options
	f.VarP((*count)(&r.fanout), "fanout", "f", "work on at most `N` nodes at once, in order (default all that ulimit -n allows)")
	f.VarP((*word)(&o.User), "user", "l", "log in as `USER`")
	f.BoolVar(&o.Sudo, "sudo", false, "become root through sudo")
	f.VarP((*word)(&o.SSHConfig), "ssh-config", "F", "read this `FILE` instead of ssh's own configuration")
	f.VarP((*values)(&o.SSHOptions), "ssh-option", "o", "set an ssh `OPTION=VALUE`")
	f.Var((*word)(&o.Connect), "connect", "reach nodes with this `COMMAND` instead of ssh, such as 'rsh %h'")
	f.Var((*duration)(&o.ConnectTimeout), "connect-timeout", "give up a login after this `TIME` (default 10s)")
	f.Var((*duration)(&o.LostAfter), "lost-after", "give up a node that is silent for this `TIME` (default 15s)")
	f.Var((*word)(&o.Relay), "relay", "let the nodes in this `SET`, or all, log in to others")
	f.Var((*values)(&r.routes), "route", "fix a `ROUTE`: 'SET via=GATEWAYS user=USER connect-timeout=TIME'")
	f.Var((*values)(&r.routeFiles), "routes", "read routes from this `FILE`, one a line")
	f.Var((*word)(&o.Network), "network", "send files between nodes on this `INTERFACE` or range, such as ib0 or 10.1.0.0/16")
	f.Var((*word)(&o.Agent), "agent", "send this `PROGRAM` to nodes as the agent (default this one)")
	f.BoolVar(&a.json, "json", false, "print one JSON object a node")
}

// Reach is reachFlags for huddle-head.
type Reach struct{ flags reachFlags }

// AddTo gives a command the flags, --json among them.
func (r *Reach) AddTo(cmd *cobra.Command, a *App) { r.flags.addTo(cmd, a) }

// Fanout is the value of -f, or zero.
func (r *Reach) Fanout() int { return r.flags.fanout }

// Options returns what the flags say, for logins that last.
func (r *Reach) Options(ctx context.Context, console *report.Console) (cluster.Options, error) {
	r.flags.lasting = true
	return r.flags.clusterOptions(ctx, console)
}

// Duration makes a flag of a time above zero.
func Duration(value *time.Duration) pflag.Value { return (*duration)(value) }

// nodeList is stdin, and notes whether node names were read from it.
type nodeList struct{ used bool }

func (n *nodeList) Read(p []byte) (int, error) {
	n.used = true
	return os.Stdin.Read(p)
}

// included returns the node sets of -w, -g and -a.
func (r *reachFlags) included() []string {
	sets := slices.Clone(r.options.Nodes)
	for _, groups := range r.groups {
		sets = append(sets, groupSet(groups))
	}
	if r.all {
		sets = append(sets, "@*")
	}
	return sets
}

func (r *reachFlags) clusterOptions(ctx context.Context, console *report.Console) (o cluster.Options, err error) {
	o = r.options
	o.Nodes, o.OneOff, o.NodeList = r.included(), !r.lasting, &r.stdin
	o.Srun = r.viaSlurm
	o.Prompt = func(_ context.Context, prompt string) (string, error) { return console.Ask(ctx, prompt) }
	o.Routes, err = readRoutes(r.routes, r.routeFiles)
	return o, err
}

func (r *reachFlags) open(ctx context.Context, console *report.Console) (*cluster.Cluster, error) {
	o, err := r.clusterOptions(ctx, console)
	if err != nil {
		return nil, err
	}
	if o.Agent == "" {
		if o.Agent, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	renew(ctx, console)
	return cluster.Open(o)
}

// groupSet writes a value of -g, such as "a,rack[1,2]", as a node set.
func groupSet(groups string) string {
	var set strings.Builder
	atName, inBrackets := true, false
	for _, r := range groups {
		if atName && r != '@' && r != ' ' {
			set.WriteByte('@')
		}
		set.WriteRune(r)
		inBrackets = r == '[' || inBrackets && r != ']'
		atName = !inBrackets && strings.ContainsRune(",!&^ ", r)
	}
	return set.String()
}

// limitGarbage keeps the collector from doubling the output that a slow reader makes us hold.
func limitGarbage(nodes int) {
	limit := 80<<20 + int64(nodes)*(3<<19)
	debug.SetMemoryLimit(min(limit, debug.SetMemoryLimit(-1)))
}

// execute runs a command on the cluster, with progress, and accounts for every node.
func (a *App) execute(ctx context.Context, c *cluster.Cluster, command cluster.Command, printer report.Printer) error {
	limitGarbage(len(c.Nodes()))
	return a.follow(ctx, c, printer, func(done func(cluster.Result)) ([]cluster.Result, error) {
		command.Output, command.Done = printer.Output, done
		return c.Run(ctx, command)
	})
}

// follow is execute for any work, which must call done for each node.
func (a *App) follow(ctx context.Context, c *cluster.Cluster, printer report.Printer, work func(done func(cluster.Result)) ([]cluster.Result, error)) error {
	a.CatchSignals()
	progress := a.console.StartProgress(c.Nodes())
	results, err := work(func(result cluster.Result) {
		printer.Done(result)
		progress.Done(result.Node)
	})
	progress.Stop()
	printer.Finish()
	// Whoever closed the pipe has seen enough, and JSON has said it all.
	if results != nil && !a.json && !errors.Is(context.Cause(ctx), syscall.EPIPE) {
		a.console.Summarize(results)
	}
	return err
}
