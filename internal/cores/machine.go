package cores

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
)

// A cpu names the part that it is in at each level. Names are unique within a level.
type cpu struct {
	number int
	in     map[Level]string
}

// A machine is the allowed CPUs, with those of one part next to each other.
type machine []cpu

func readMachine(sys fs.FS, allowed []int) machine {
	return describe(allowed, func(name string) string {
		name = "devices/system/cpu/" + name
		if path.Base(name) == "node" {
			links, _ := fs.Glob(sys, name+"[0-9]*")
			return path.Base(cmp.Or(links...))
		}
		text, _ := fs.ReadFile(sys, name)
		return string(text)
	})
}

// describe takes a CPU of which no fact is known for a core of its own.
func describe(allowed []int, fact func(name string) string) (m machine) {
	for _, number := range allowed {
		name := fmt.Sprint("cpu", number)
		m = append(m, cpu{number, map[Level]string{
			HWThread: name,
			Core:     cmp.Or(fact(name+"/topology/thread_siblings_list"), name),
			Socket:   fact(name + "/topology/physical_package_id"),
			NUMA:     fact(name + "/node"),
		}})
	}
	for _, level := range []Level{Core, NUMA, Socket} {
		m = slices.Concat(m.split(level)...)
	}
	return m
}

// split returns the parts at a level, in the order in which they first appear.
func (m machine) split(level Level) (parts []machine) {
	index := map[string]int{}
	for _, c := range m {
		i, seen := index[c.in[level]]
		if !seen {
			i, index[c.in[level]] = len(parts), len(parts)
			parts = append(parts, nil)
		}
		parts[i] = append(parts[i], c)
	}
	return parts
}

// seats divides the machine into room for one rank each, in the order of filling.
func (m machine) seats(bind, round Level, width, run int) (seats []machine, err error) {
	for _, level := range []Level{bind, round} {
		if _, known := m[0].in[level]; !known {
			return nil, fmt.Errorf("cannot bind or map by %.40q", level)
		}
	}
	unit, parts, within := Core, []machine{m}, "the node"
	if bind == HWThread || round == HWThread {
		unit = HWThread
	}
	if round == Socket || round == NUMA || round != unit && width == 1 {
		parts, within = m.split(round), "one "+string(round)
	}
	var turns [][]machine // each goes once round the parts
	most := 0
	for _, part := range parts {
		units := part.split(unit)
		most = max(most, len(units))
		for seat := range len(units) / width {
			turn := seat / run
			if turn == len(turns) {
				turns = append(turns, nil)
			}
			turns[turn] = append(turns[turn], slices.Concat(units[seat*width:][:width]...))
		}
	}
	if turns == nil {
		return nil, fmt.Errorf("a rank is to have %d %ss, but %s has only %d that may be used", width, unit, within, most)
	}
	return slices.Concat(turns...), nil
}

// widen lists the CPUs of the parts that a seat touches.
func (m machine) widen(seat machine, level Level) (numbers []int) {
	for _, c := range m {
		if slices.ContainsFunc(seat, func(s cpu) bool { return s.in[level] == c.in[level] }) {
			numbers = append(numbers, c.number)
		}
	}
	slices.Sort(numbers)
	return numbers
}
