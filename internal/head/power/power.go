// Package power switches machines through their controllers (Redfish, IPMI or
// wake-on-LAN), and reboots or shuts them down over ssh.
//
// Every node ends in one Result, and a state of power is only reported if it was read.
// Passwords are in no error, argument or environment. The head is never switched off.
package power

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/await"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// An Action is what to do to a machine.
type Action string

// The actions. Trust is Status, with the controller's present certificate accepted.
const (
	Status   Action = "status"
	Trust    Action = "trust"
	On       Action = "on"
	Off      Action = "off"
	Cycle    Action = "cycle"
	Reboot   Action = "reboot"
	Shutdown Action = "shutdown"
)

// Stops says whether the action ends what runs on a machine.
func (a Action) Stops() bool { return a == Off || a == Cycle || a.clean() }

// Reads says whether the action leaves the machine as it is.
func (a Action) Reads() bool { return a == Status || a == Trust }

func (a Action) clean() bool { return a == Reboot || a == Shutdown }

// Stagger is the usual time between two nodes. It spares the rack's breakers.
func (a Action) Stagger() time.Duration {
	if a == On || a == Cycle {
		return 250 * time.Millisecond
	}
	return 0
}

// Timeout is the usual time that one node may take.
func (a Action) Timeout() time.Duration {
	if a.Reads() {
		return 20 * time.Second
	}
	return time.Minute
}

// A Firmware is a way to boot from the network.
type Firmware string

// The ways. Usual keeps the machine's mode where the controller tells it, and is else UEFI.
const (
	Usual Firmware = "auto"
	UEFI  Firmware = "uefi"
	BIOS  Firmware = "bios"
)

// A Request is one action on some nodes of one configuration.
type Request struct {
	Action Action
	Nodes  []*config.Node
	// Netboot, if set, makes the next start one from the network. Where that fails, nothing else is done.
	Netboot Firmware
	// Stagger is the time between two nodes, which are taken in order.
	Stagger time.Duration
	// Timeout limits each node, from its turn. Zero is the action's own.
	Timeout time.Duration
	// Done, if set, is called once for each node. Calls may be concurrent.
	Done func(Result)
}

// A Result is how an action ended on one node.
type Result struct {
	Node  string
	State cluster.State
	// Power is what the controller said last, such as "on" or "powering off". It may be empty.
	Power string
	// Outcome says in a few words what is known of a node that is OK, and Err why one is not.
	Outcome string
	Err     error
}

// A controller is the way to one machine's power. It is used by one goroutine at a time.
type controller interface {
	read(context.Context) (string, error)
	// set asks for on or off, which may come later.
	set(ctx context.Context, power string) error
	netboot(context.Context, Firmware) error
}

const on, off = "on", "off"

type (
	// A silence is a controller's failure to answer. What it was asked may have been done.
	silence struct{ error }
	// An unsent request is a silence that came before the controller was asked anything.
	unsent struct{ error }
	// A busy controller may do later what it refuses now, and may say after how long.
	busy struct {
		error
		after time.Duration
	}
)

func (u unsent) Unwrap() error { return u.error }

var (
	errNoAnswer = silence{errors.New("its controller does not answer")}
	errLogin    = errors.New("its controller refuses the user or the password")
	errHead     = errors.New("this is the head itself")
)

// A Job is a request that was checked.
type Job struct {
	Request
	paths    paths.Paths
	machines []*machine
}

type machine struct {
	node       *config.Node
	controller controller
	result     Result
}

func (m *machine) ended() bool { return m.result.State != "" }

// Prepare checks a request and reads its passwords. It reaches nobody.
func Prepare(p paths.Paths, r Request) (*Job, error) {
	if len(r.Nodes) == 0 {
		return nil, errors.New("there are no nodes")
	}
	r.Timeout = cmp.Or(r.Timeout, r.Action.Timeout())
	j, reach := &Job{Request: r, paths: p}, newDirectory(p, r.Nodes[0].Cluster)
	for _, n := range r.Nodes {
		m := &machine{node: n, result: Result{Node: n.Name}}
		var err error
		if m.result.Err = r.obstacle(n); m.result.Err != nil {
			m.result.State = cluster.Failed
		} else if r.needsController() && n.BMC.Protocol != "wol" {
			if m.controller, err = reach.controller(n, r.Action == Trust); err != nil {
				return nil, err
			}
		}
		j.machines = append(j.machines, m)
	}
	if first := j.machines[0].result; len(j.pending()) == 0 {
		return nil, fmt.Errorf("%s: %w", first.Node, first.Err)
	}
	return j, nil
}

func (r Request) needsController() bool { return !r.Action.clean() || r.Netboot != "" }

// obstacle says why the request cannot be carried out on a node at all.
func (r Request) obstacle(n *config.Node) error {
	switch wakes := n.BMC.Protocol == "wol"; {
	case r.Action.Stops() && isHead(n):
		return errHead
	case !r.needsController():
	case n.BMC.Protocol == "":
		return errors.New("cluster.yaml gives it no bmc, so it can only be rebooted or shut down")
	case wakes && r.Netboot != "":
		return errors.New("wake-on-LAN cannot force a network boot")
	case wakes && r.Action != On:
		return errors.New("wake-on-LAN can only switch on, and cannot read the power")
	case wakes && n.MAC == config.MAC{}:
		return errors.New("wake-on-LAN needs its MAC, which is not known yet")
	case wakes && n.Cluster.Head.Interface == "":
		return errors.New("wake-on-LAN needs the head's interface, which cluster.yaml does not name")
	}
	return nil
}

func isHead(n *config.Node) bool {
	head := n.Cluster.Head
	host, _ := os.Hostname()
	short, _, _ := strings.Cut(host, ".")
	return slices.Contains([]string{head.Name, host, short}, n.Name) || n.Address.IsValid() && n.Address == head.Address.Addr()
}

func (j *Job) pending() []*machine {
	return slices.DeleteFunc(slices.Clone(j.machines), (*machine).ended)
}

// Targets names the nodes that Run will try.
func (j *Job) Targets() []string { return names(j.pending()) }

func names(machines []*machine) (all []string) {
	for _, m := range machines {
		all = append(all, m.node.Name)
	}
	return all
}

// Run carries the job out, once, and returns the results in the order of the nodes.
func (j *Job) Run(ctx context.Context) []Result {
	defer j.announce()()
	for _, m := range j.machines {
		if m.ended() && j.Done != nil {
			j.Done(m.result)
		}
	}
	// Looking first means that nodes which are dead, or need nothing, use up no turn.
	j.each(ctx, 0, j.look)
	switch {
	case !j.Action.clean():
		j.each(ctx, j.Stagger, j.change)
	case j.Stagger > 0:
		j.each(ctx, j.Stagger, func(ctx context.Context, m *machine) { j.halt(ctx, m) })
	default:
		j.halt(ctx, j.pending()...)
	}
	return j.results()
}

func (j *Job) results() []Result {
	results := make([]Result, len(j.machines))
	for i, m := range j.machines {
		results[i] = m.result
	}
	return results
}

// atOnce bounds the processes and connections on the head.
const atOnce = 256

// each works on the machines that have not ended, in order.
func (j *Job) each(ctx context.Context, stagger time.Duration, work func(context.Context, *machine)) {
	var working sync.WaitGroup
	room := make(chan struct{}, atOnce)
	for i, m := range j.pending() {
		if i > 0 {
			await.Pause(ctx, stagger)
		}
		room <- struct{}{}
		working.Go(func() {
			defer func() { <-room }()
			if ctx.Err() != nil {
				j.end(m, cluster.Cancelled, "", errUntouched)
			} else {
				work(ctx, m)
			}
		})
	}
	working.Wait()
}

func (j *Job) end(m *machine, state cluster.State, outcome string, err error) {
	m.result.State, m.result.Outcome, m.result.Err = state, outcome, err
	if j.Done != nil {
		j.Done(m.result)
	}
}
