package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/service/inspect"
)

// memoryAlike is the part of its memory in which equal machines may differ. One module of 32 is more.
const memoryAlike = 50

// A trait is something in which nodes can differ.
type trait struct{ check, item string }

// lacking is the value of a trait on a node that does not have its item.
var lacking = map[string]string{inspect.Mounts: "not mounted", inspect.Links: "not up", inspect.Units: "not failed"}

// traits leaves out memory, whose value depends on the other nodes.
func (x *examination) traits() map[trait]string {
	all := map[trait]string{
		{inspect.Kernel, ""}: x.Kernel, {inspect.System, ""}: x.System, {inspect.BIOS, ""}: x.BIOS, {inspect.CPU, ""}: x.CPU,
		{inspect.Cores, ""}: fmt.Sprint(x.Cores), {inspect.GPUs, ""}: models(x.GPUs), {inspect.Driver, ""}: x.Driver,
	}
	for _, m := range x.Mounts {
		if !m.OnDemand {
			all[trait{inspect.Mounts, m.Path}] = m.Type + map[bool]string{true: " (read-only)"}[m.ReadOnly]
		}
	}
	for _, l := range x.Links {
		if l.Physical && l.State == inspect.Up {
			all[trait{inspect.Links, l.Name}] = "up" + map[bool]string{true: " at " + rate(l.Rate)}[l.Rate > 0]
		}
	}
	for _, unit := range x.FailedUnits {
		all[trait{inspect.Units, unit}] = "failed"
	}
	return all
}

func models(gpus []string) string {
	counts := map[string]int{}
	for _, model := range gpus {
		counts[model]++
	}
	var parts []string
	for _, model := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[model], " x ", model))
	}
	return strings.Join(parts, " and ")
}

// memoryClasses gives sizes that are alike one text. The largest class is formed first, so
// that no outlier can cut it in two.
func memoryClasses(nodes []*examination) map[uint64]string {
	var sizes []uint64
	for _, x := range nodes {
		if x.knows(inspect.Memory) {
			sizes = append(sizes, x.Memory)
		}
	}
	slices.Sort(sizes)
	classes := map[uint64]string{}
	for len(sizes) > 0 {
		from, to, low := 0, 0, 0
		for high, largest := range sizes {
			for sizes[low] < largest-largest/memoryAlike {
				low++
			}
			if high+1-low > to-from {
				from, to = low, high+1
			}
		}
		text := size(sizes[(from+to)/2])
		for _, bytes := range sizes[from:to] {
			classes[bytes] = text
		}
		sizes = slices.Delete(sizes, from, to)
	}
	return classes
}

// compare adds a finding wherever a node is not like more than half of those that could tell.
func compare(nodes []*examination) {
	if len(nodes) < 2 {
		return
	}
	holders, classes := map[trait]map[*examination]string{}, memoryClasses(nodes)
	voters := map[string][]*examination{}
	for _, x := range nodes {
		x.compared = true
		traits := x.traits()
		traits[trait{inspect.Memory, ""}] = classes[x.Memory]
		for t, value := range traits {
			if holders[t] == nil {
				holders[t] = map[*examination]string{}
			}
			if x.knows(t.check) {
				holders[t][x] = cmp.Or(value, "none")
			}
		}
	}
	byName := func(a, b trait) int { return cmp.Or(cmp.Compare(a.check, b.check), cmp.Compare(a.item, b.item)) }
	for _, t := range slices.SortedFunc(maps.Keys(holders), byName) {
		if voters[t.check] == nil {
			voters[t.check] = slices.DeleteFunc(slices.Clone(nodes), func(x *examination) bool { return !x.knows(t.check) })
		}
		t.vote(voters[t.check], holders[t])
	}
}

func (t trait) vote(voters []*examination, held map[*examination]string) {
	counts := map[string]int{lacking[t.check]: len(voters) - len(held)}
	for _, value := range held {
		counts[value]++
	}
	usual := ""
	for value, count := range counts {
		if 2*count > len(voters) {
			usual = value
		}
	}
	if usual != "" && usual == lacking[t.check] { // spare a large cluster a pass for each odd item
		voters = slices.Collect(maps.Keys(held))
	}
	is := ""
	if t.item != "" {
		is = "is "
	}
	for _, x := range voters {
		switch value := cmp.Or(held[x], lacking[t.check]); {
		case value == usual:
		case t.check == inspect.Units && held[x] == "": // a unit that works is no fault
		case usual == "":
			x.add(Split, t.check, t.item, "%s%s; there is no majority", is, value)
		default:
			x.add(Differs, t.check, t.item, "%s%s; on %d others: %s", is, value, counts[usual], usual)
		}
	}
}
