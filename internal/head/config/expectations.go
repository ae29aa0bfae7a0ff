package config

import (
	"slices"

	"github.com/huddle-hpc/huddle/internal/service/inspect"
)

// An Expectation is one value under check, as inspect.Expect.Set takes it.
type Expectation struct{ Key, Name, Text string }

// checkShape has the keys of a node's file of expectations, but for those that stand beside check.
var checkShape = func() *shape {
	keys := fields{}
	for _, key := range inspect.Keys {
		if slices.Contains([]string{"version", "cores", "memory", "gpus"}, key.Name) {
			continue
		}
		valid := func(text string) (string, error) { return text, new(inspect.Expect).Set(key.Name, "", text) }
		switch key.Form {
		case inspect.Single:
			keys[key.Name] = one(valid)
		case inspect.List:
			keys[key.Name] = words(valid)
		case inspect.Map:
			keys[key.Name] = named(func(name string) (string, error) { return inspect.EntryName(key.Name, name) }, key.Example, one(valid))
		}
	}
	return record(keys)
}()

func (l *loader) expectations(w view) (all []Expectation) {
	var whole inspect.Expect
	for _, key := range inspect.Keys {
		add := func(name, text string) {
			if err := whole.Set(key.Name, name, text); err != nil {
				l.fail(w.get(key.Name).last(), "%s: %.80q %v", key.Name, text, err)
			}
			all = append(all, Expectation{key.Name, name, text})
		}
		switch key.Form {
		case inspect.Single:
			if text := l.text(w, key.Name, ""); text != "" {
				add("", text)
			}
		case inspect.List:
			for _, text := range l.list(l.get(w, key.Name)) {
				add("", text)
			}
		case inspect.Map:
			for name, said := range l.each(l.get(w, key.Name)) {
				add(name, said.last().text)
			}
		}
	}
	return all
}

func (n *Node) checkValues(s section) {
	for _, e := range n.Check {
		switch keyShape := checkShape.fields[e.Key]; {
		case keyShape.each != nil:
			addValue(s.in(e.Key), e.Name, e.Text)
		case keyShape.list:
			addList(s, e.Key, []string{e.Text})
		default:
			addValue(s, e.Key, e.Text)
		}
	}
}
