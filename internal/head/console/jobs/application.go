package jobs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/apps"
	"github.com/huddle-hpc/huddle/internal/head/console/files"
)

// A Value is a parameter's. A number need not be in quotes.
type Value string

// UnmarshalJSON keeps a number as it was written.
func (v *Value) UnmarshalJSON(data []byte) error {
	var number json.Number
	if data[0] != '"' && json.Unmarshal(data, &number) == nil {
		*v = Value(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(v))
}

func (c *clerk) draftApplication(d *draft, q Request) (err error) {
	all := c.Settings().Applications
	at := slices.IndexFunc(all, func(a config.Application) bool { return a.Name == q.Application })
	if at < 0 {
		return api.Errorf(http.StatusNotFound, "there is no application %.100q", q.Application)
	}
	a := all[at]
	if d.Env, err = c.variables(a, q.Parameters); err != nil {
		return api.Errorf(http.StatusBadRequest, "%w", err)
	}
	d.Name, d.interactive = cmp.Or(d.Name, a.Name), a.Interactive != ""
	d.needs = config.Needs{Queue: cmp.Or(q.Queue, a.Defaults.Queue), Cores: cmp.Or(q.Cores, a.Defaults.Cores), Nodes: cmp.Or(q.Nodes, a.Defaults.Nodes),
		Memory: cmp.Or(q.Memory, a.Defaults.Memory), Gpus: cmp.Or(q.Gpus, a.Defaults.Gpus), Time: cmp.Or(q.Time, a.Defaults.Time),
		Account: cmp.Or(q.Account, a.Defaults.Account)}
	options, body := strings.Join(optionLine.FindAllString(heading.FindString(a.Script+"\n"), -1), ""), a.Script
	if options == "" { // or the cores of a threaded program would be spread
		d.needs.Nodes = cmp.Or(d.needs.Nodes, 1)
	}
	if err := c.newFolder(d); err != nil {
		return err
	}
	if d.interactive {
		launch, err := apps.Prepare(c.Desk, a)
		if err != nil {
			return err
		}
		body, d.Env = launch.Script, append(d.Env, launch.Env...)
	}
	d.Script = giveWay("#!/bin/bash\n"+options+body+"\n", d.needs)
	return nil
}

// variables carry the values to the script, which so never has them in its text.
func (c *clerk) variables(a config.Application, given map[string]Value) ([]string, error) {
	env, left := []string{}, maps.Clone(given)
	for _, p := range a.Parameters {
		value, isGiven := left[p.Name]
		if delete(left, p.Name); !isGiven {
			value = Value(p.Default)
		}
		text, err := c.spell(p, string(value))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.Label, err)
		}
		env = append(env, p.Name+"="+text)
	}
	for name := range left {
		return nil, fmt.Errorf("%s has no parameter %.64q", a.Name, name)
	}
	return env, nil
}

func (c *clerk) spell(p config.Parameter, value string) (string, error) {
	if value == "" && p.Optional {
		return "", nil
	} else if value == "" {
		return "", errors.New("a value is needed")
	}
	text, err := p.Spell(value)
	if err != nil {
		return "", fmt.Errorf("%.80q %w", value, err)
	}
	if p.Type == config.FileName {
		if text != p.Default || !strings.HasPrefix(text, "/") { // the admin's own may be anywhere
			if text, err = files.Resolve(c.Desk, text); err != nil {
				return "", err
			}
		}
		_, err = os.Stat(text)
	}
	return text, err
}
