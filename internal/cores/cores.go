// Package cores binds a node's ranks to CPUs.
//
// The root sends a [Policy]. The node calls [Claim], starts each rank within
// [Binding.Start], and calls [Binding.Release] when the ranks have ended. Only CPUs
// that this process may use are given out. Jobs on one machine, whoever's they are,
// take the CPUs that the fewest others hold.
package cores

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// A Level is a kind of part of a machine.
type Level string

// The levels. None is only for Policy.Bind.
const (
	None     Level = "none"
	HWThread Level = "hwthread"
	Core     Level = "core"
	Socket   Level = "socket"
	NUMA     Level = "numa"
)

// A Policy says how to bind. The zero value binds nothing, since that harms no job.
type Policy struct {
	// Bind is what a rank is confined to. If it is empty it follows from the other
	// fields, and ranks that outnumber the CPUs are left unbound.
	Bind Level `json:",omitempty"`
	// Map is the parts that successive ranks go round. If it is empty it is Bind.
	Map Level `json:",omitempty"`
	// Run is how many successive ranks go to one part. Zero means one.
	Run int `json:",omitempty"`
	// Width is how many cores, or hardware threads, a rank takes. Zero means one.
	Width int `json:",omitempty"`
}

// A Binding holds CPUs for the ranks of one node.
type Binding struct {
	cpus [][]int // by rank; nil if they are unbound
	held []int   // descriptors
}

// Claim picks CPUs for that many ranks. It fails if the policy cannot be met.
func Claim(policy Policy, ranks int) (*Binding, error) {
	if policy.Bind == None || policy == (Policy{}) || ranks == 0 {
		return &Binding{}, nil
	}
	allowed, err := allowedCPUs()
	if err != nil {
		return nil, err
	}
	return claim(readMachine(os.DirFS("/sys"), allowed), "huddle-cpu", policy, ranks)
}

func claim(m machine, ledger ledger, policy Policy, ranks int) (*Binding, error) {
	bind := cmp.Or(policy.Bind, policy.Map, Core)
	if policy.Bind == "" && policy.Width > 0 && bind != HWThread {
		bind = Core
	}
	seats, err := m.seats(bind, cmp.Or(policy.Map, bind), max(policy.Width, 1), max(policy.Run, 1))
	if err != nil {
		return nil, err
	}
	b := &Binding{}
	if policy.Bind == "" && ranks > len(seats) {
		return b, nil
	}
	seats, b.held = ledger.take(seats, ranks)
	for rank := range ranks {
		b.cpus = append(b.cpus, m.widen(seats[rank%len(seats)], bind))
	}
	return b, nil
}

// CPUs lists those of a rank, counted from 0 on this node. It is nil if the rank is unbound.
func (b *Binding) CPUs(rank int) []int {
	if b.cpus == nil {
		return nil
	}
	return slices.Clone(b.cpus[rank])
}

// Start calls start, which must fork on the calling goroutine, such that the new
// process is bound from its first instruction.
func (b *Binding) Start(rank int, start func() error) error {
	if b.cpus == nil {
		return start()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, during unix.CPUSet
	for _, cpu := range b.cpus[rank] {
		during.Set(cpu)
	}
	if err := cmp.Or(unix.SchedGetaffinity(0, &before), unix.SchedSetaffinity(0, &during)); err != nil {
		return fmt.Errorf("binding to CPUs %v: %w", b.cpus[rank], err)
	}
	defer func() { _ = unix.SchedSetaffinity(0, &before) }() // it fails only if those CPUs are gone
	return start()
}

// Release gives the CPUs back, as the end of this process also does.
func (b *Binding) Release() {
	release(b.held)
	b.held = nil
}

func allowedCPUs() (cpus []int, err error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return nil, fmt.Errorf("reading the allowed CPUs: %w", err)
	}
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}
