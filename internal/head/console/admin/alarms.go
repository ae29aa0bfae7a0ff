package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/alarm"
	"github.com/huddle-hpc/huddle/internal/head/alarm/quiet"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/nodeset"
)

var rules = section{"alarms", []string{"when", "for", "drain"}, []string{"nodes", "mail"}}

// Alarms has the open ones and those that have ended, the latest first.
type Alarms struct {
	Alarms   []Alarm         `json:"alarms"`
	Silences []quiet.Silence `json:"silences"`
	Failures []alarm.Failure `json:"failures"`
	Rules    []Rule          `json:"rules"`
}

// An Alarm has its first faults in words too.
type Alarm struct {
	alarm.Alarm
	Seen string `json:"seen"`
}

// A Rule names the ways in which it tells, and not their addresses.
type Rule struct {
	Name    string   `json:"name"`
	When    string   `json:"when"`
	Seconds float64  `json:"for_seconds"`
	Nodes   string   `json:"nodes,omitempty"`
	Drains  bool     `json:"drains"`
	Tells   []string `json:"tells"`
	Values  Values   `json:"values"`
}

func (a *admin) listAlarms(*http.Request) (Alarms, error) {
	c := a.Served()
	report, err := a.Alarms.Report(true)
	words, wordsErr := a.wordsOf(c)
	if err = cmp.Or(err, wordsErr); err != nil {
		return Alarms{}, err
	}
	all := Alarms{[]Alarm{}, list(report.Silences), list(report.Failures), []Rule{}}
	for _, each := range slices.Backward(report.Alarms) {
		all.Alarms = append(all.Alarms, Alarm{each, strings.Join(each.Notes(), "; ")})
	}
	for _, r := range c.Alarms {
		tells := []string{}
		for way, is := range map[string]bool{"command": r.Notify.Command != "", "webhook": r.Notify.Webhook != "" || r.Notify.WebhookFile != "", "mail": len(r.Notify.Mail) > 0} {
			if is {
				tells = append(tells, way)
			}
		}
		slices.Sort(tells)
		all.Rules = append(all.Rules, Rule{r.Name, r.When.String(), r.For.Seconds(), r.Nodes, r.Drain, tells, words.rules[r.Name]})
	}
	return all, nil
}

type alarmsOf struct {
	Nodes string `json:"nodes"`
	// Rule is empty for all.
	Rule string `json:"rule"`
}

func (in alarmsOf) String() string {
	return fmt.Sprintf("%s on %s", cmp.Or(in.Rule, "every rule"), in.Nodes)
}

func (a *admin) alarmed(in *alarmsOf) (nodeset.Set, error) {
	c := a.Served()
	_, set, err := selected(c, in.Nodes)
	if in.Nodes = set.String(); err == nil && in.Rule != "" {
		_, err = c.Rule(in.Rule)
	}
	return set, err
}

type silenceRequest struct {
	alarmsOf
	For    string `json:"for"`
	Reason string `json:"reason"`
}

func (a *admin) silence(r *http.Request, in silenceRequest) (quiet.Silence, error) {
	set, err := a.alarmed(&in.alarmsOf)
	if err != nil {
		return quiet.Silence{}, err
	}
	length, err := config.ParseSpan(cmp.Or(in.For, "2h"))
	if err != nil {
		return quiet.Silence{}, fmt.Errorf("%.40q is not a time such as 30m, 4h or 2d", in.For)
	}
	api.Note(r, "Silence %s for %v", in.alarmsOf, length)
	return quiet.AddSilence(a.Paths, set, in.Rule, length, in.Reason)
}

func (a *admin) unsilence(r *http.Request, in alarmsOf) ([]quiet.Silence, error) {
	set, err := nodeset.Parse(in.Nodes) // a silence may outlast its nodes and its rule
	if err != nil || set.Len() == 0 {
		if set, err = a.alarmed(&in); err != nil {
			return nil, err
		}
	}
	api.Note(r, "Lift the silence of %s", in)
	return quiet.Unsilence(a.Paths, set, in.Rule)
}

func (a *admin) dismiss(r *http.Request, in alarmsOf) (api.None, error) {
	set, err := a.alarmed(&in)
	if err != nil {
		return api.None{}, err
	}
	api.Note(r, "Dismiss %s", in)
	return api.None{}, alarm.Dismiss(r.Context(), a.Paths, set, in.Rule)
}

func (a *admin) testRule(r *http.Request, in entryName) (outcomes []alarm.Outcome, _ error) {
	c := a.Served()
	if _, err := c.Rule(in.Name); err != nil {
		return nil, err
	}
	api.Note(r, "Test the rule %s", in.Name)
	err := alarm.Test(r.Context(), a.Paths, c, in.Name, func(o alarm.Outcome) error {
		outcomes = append(outcomes, o)
		return nil
	})
	return outcomes, err
}

func (a *admin) addRule(ctx context.Context, in entry) (*Plan, error) {
	return a.planStep(ctx, "alarms", "Add the rule "+in.Name, func(c *config.Cluster, d *config.Draft) ([]config.Edit, error) {
		if _, err := c.Rule(in.Name); err == nil {
			return nil, api.Errorf(http.StatusConflict, "there is a rule %s already", in.Name)
		} else if in.Name == "" || in.Values["when"] == "" {
			return nil, errors.New("a rule needs a name, and a condition such as temperature > 85")
		}
		return rules.edits(d, in)
	})
}

func (a *admin) changeRule(ctx context.Context, in entry) (*Plan, error) {
	return a.planStep(ctx, "alarms", "Change the rule "+in.Name, func(c *config.Cluster, d *config.Draft) ([]config.Edit, error) {
		if _, err := c.Rule(in.Name); err != nil {
			return nil, err
		}
		return rules.edits(d, in)
	})
}

// removeRule switches a usual rule off, since that holds even where the file does not name it.
func (a *admin) removeRule(ctx context.Context, in entryName) (*Plan, error) {
	p, err := a.planStep(ctx, "alarms", "Remove the rule "+in.Name, func(c *config.Cluster, _ *config.Draft) ([]config.Edit, error) {
		e := config.Edit{Path: []string{rules.key, in.Name}, Drop: true}
		if config.IsUsualRule(in.Name) {
			e.Set = "none"
		}
		_, err := c.Rule(in.Name)
		return []config.Edit{e}, err
	})
	if err == nil {
		p.Destroys = true
	}
	return p, err
}
