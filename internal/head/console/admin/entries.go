package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// A section of cluster.yaml holds named entries, such as the queues, some of whose keys a form can edit.
type section struct {
	key            string
	scalars, lists []string
}

// Values are an entry's, in the file's own words. An empty one is unsaid, and a list has spaces between its items.
type Values map[string]string

type entry struct {
	Name string `json:"name"`
	// Values that are left out stay as they are.
	Values Values `json:"values"`
}

type entryName struct {
	Name string `json:"name"`
}

func (s section) read(d *config.Draft, name string) Values {
	values := Values{}
	for _, key := range slices.Concat(s.scalars, s.lists) {
		values[key] = strings.Join(d.Words(s.key, name, key), " ")
	}
	return values
}

// worded has the values of each queue and rule.
type worded struct{ queues, rules map[string]Values }

func (a *admin) wordsOf(c *config.Cluster) (worded, error) {
	return a.worded.get(c, func() (worded, error) {
		w := worded{map[string]Values{}, map[string]Values{}}
		draft, err := c.Source.Draft()
		if err != nil {
			return w, err
		}
		for _, q := range c.Queues {
			w.queues[q.Name] = queues.read(draft, q.Name)
		}
		for _, r := range c.Alarms {
			w.rules[r.Name] = rules.read(draft, r.Name)
		}
		return w, nil
	})
}

// edits returns those that give an entry some values.
func (s section) edits(d *config.Draft, in entry) (edits []config.Edit, _ error) {
	keys := slices.Concat(s.lists, s.scalars)
	for _, key := range slices.Sorted(maps.Keys(in.Values)) {
		if !slices.Contains(keys, key) {
			return nil, fmt.Errorf("there is no value %.40q here; choose from %s", key, strings.Join(keys, ", "))
		}
	}
	for _, key := range keys {
		text, given := in.Values[key]
		e, words := config.Edit{Path: []string{s.key, in.Name, key}}, strings.Fields(text)
		if slices.Contains(s.lists, key) {
			words = strings.Fields(strings.ReplaceAll(strings.Join(words, " ")+" ", ", ", " "))
		}
		switch old := d.Words(e.Path...); {
		case !given || slices.Equal(old, words):
			continue
		case len(words) == 0:
			e.Drop = true
		case slices.Contains(s.lists, key):
			e.Add, e.Remove = words, slices.DeleteFunc(old, func(word string) bool { return slices.Contains(words, word) })
		default:
			e.Set = strings.Join(words, " ")
		}
		edits = append(edits, e)
	}
	return edits, nil
}

// planStep plans some edits, as a step that can be undone.
func (a *admin) planStep(ctx context.Context, kind, title string, decide func(*config.Cluster, *config.Draft) ([]config.Edit, error)) (*Plan, error) {
	change, err := a.store.ProposeStep(func(c *config.Cluster) ([]config.Edit, error) {
		draft, err := c.Source.Draft()
		if err != nil {
			return nil, err
		}
		edits, err := decide(c, draft)
		if err == nil && edits == nil {
			err = errors.New("that changes nothing")
		}
		return edits, err
	})
	if err != nil {
		return nil, withoutPlaces(err)
	}
	return a.planChange(ctx, kind, title, change)
}

// withoutPlaces takes the lines off mistakes in a text that nobody has seen.
func withoutPlaces(err error) error {
	mistakes, are := err.(config.Mistakes) //nolint:errorlint // wrapped ones are the file's own
	if !are {
		return err
	}
	for i, line := range mistakes {
		if _, text, found := strings.Cut(line, ": "); found {
			mistakes[i] = text
		}
	}
	return mistakes
}
