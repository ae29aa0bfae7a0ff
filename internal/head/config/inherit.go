package config

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/nodeset"
)

// A layer is the defaults, a role, or an entry under nodes.
type layer struct {
	name string
	// rank is higher for the one that wins.
	rank int
	// set is an entry's, and position is that in it of the node being made.
	set      nodeset.Set
	position int
}

// outside is the layer of all that nodes do not inherit.
var outside = &layer{}

func (v *value) belongTo(layer *layer) {
	v.layer = layer
	for _, inner := range v.inner {
		inner.belongTo(layer)
	}
}

// A view is all that is said of one thing, with the winner last.
type view []*value

// last returns the winner, or nil if nothing is said or it was taken away.
func (w view) last() *value {
	if len(w) == 0 || w[len(w)-1].kind == none {
		return nil
	}
	return w[len(w)-1]
}

// kept leaves out what was taken away.
func (w view) kept() view {
	for i, v := range slices.Backward(w) {
		if v.kind == none {
			return w[i+1:]
		}
	}
	return w
}

func (w view) get(key string) (inner view) {
	for _, v := range w.kept() {
		for _, member := range v.inner {
			if member.key == key && member.kind != empty {
				inner = append(inner, member)
			}
		}
	}
	return inner
}

// agreed reports a tie for the win that disagrees.
func (l *loader) agreed(w view) view {
	for i := len(w) - 2; i >= 0 && w[i].layer.rank == w[len(w)-1].layer.rank; i-- {
		a, b := w[i], w[len(w)-1]
		if (a.kind == none) == (b.kind == none) && (b.kind != scalar || l.textOf(a) == l.textOf(b)) {
			continue
		}
		if b.layer.set.Len() == 0 {
			l.fail(b, "%s is set differently here and at %s", b.key, a.place)
		} else {
			l.fail(b, "%s of %s is set differently here and at %s, and neither set is the smaller", b.key, a.layer.set.Intersection(b.layer.set), a.place)
		}
	}
	return w
}

func (l *loader) get(w view, key string) view { return l.agreed(w.get(key)) }

// text returns a scalar, or the default. One that is taken away is empty.
func (l *loader) text(w view, key, otherwise string) string {
	said := l.get(w, key)
	if len(said) == 0 {
		return otherwise
	} else if v := said.last(); v != nil {
		return l.textOf(v)
	}
	return ""
}

func (l *loader) flag(w view, key string) bool { return l.text(w, key, "") == "true" }

func (l *loader) number(w view, key string) int {
	n, _ := strconv.Atoi(l.text(w, key, "")) // the schema has checked it
	return n
}

// each yields the things that a map names, in the order of their names.
func (l *loader) each(w view) iter.Seq2[string, view] {
	return func(yield func(string, view) bool) {
		things := map[string]view{}
		for _, v := range w.kept() {
			for _, member := range v.inner {
				things[member.key] = append(things[member.key], member)
			}
		}
		for _, name := range names(things) {
			if thing := l.agreed(things[name]); thing.last() != nil && !yield(name, thing) {
				return
			}
		}
	}
}

// items accumulates a list. One that is said again moves to its later place, since the
// last console= wins. took hears of each -ITEM, and whether it took anything away.
func (w view) items(took func(*value, bool)) (items []*value) {
	for _, v := range w.kept() {
		again := map[string]bool{}
		inherited := items
		items = nil
		for _, item := range v.inner {
			if gone, removes := strings.CutPrefix(item.text, "-"); removes {
				before := len(inherited)
				inherited = slices.DeleteFunc(inherited, func(v *value) bool { return v.text == gone || strings.HasPrefix(v.text, gone+"=") })
				took(item, len(inherited) < before)
			} else if !again[item.text] || v.key == "kernel_args" { // hugepages=4 may follow each of two sizes
				items, again[item.text] = append(items, item), true
			}
		}
		items = append(slices.DeleteFunc(inherited, func(v *value) bool { return again[v.text] }), items...)
	}
	return items
}

func (l *loader) list(w view) (texts []string) {
	for _, item := range w.items(func(v *value, took bool) { l.removals[v] = l.removals[v] || took }) {
		texts = append(texts, item.text)
	}
	return slices.Clip(texts)
}

// A memo holds what was made of each view, as a tree with a level for each value.
type memo struct {
	made any
	next map[*value]*memo
}

// shared makes a thing once for all nodes of which the same is said.
func shared[T any](l *loader, w view, key string, build func(view) T) (nothing T) {
	said := l.get(w, key)
	if len(said) == 0 {
		return nothing
	}
	m := &l.memo
	for _, v := range said {
		if m.next == nil {
			m.next = map[*value]*memo{}
		}
		if m.next[v] == nil {
			m.next[v] = &memo{}
		}
		m = m.next[v]
	}
	if m.made == nil {
		m.made = build(said)
	}
	return m.made.(T)
}
