package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	mostApplications, mostParameters = 200, 50
	mostScript                       = 64 << 10
)

// The types of a parameter.
const (
	Text     = "text"
	Number   = "number"
	Choice   = "choice"
	FileName = "file"
)

// Jupyter is the kind of interactive application that needs no script.
const Jupyter = "jupyter"

// An Application is a job that members start from a form.
type Application struct {
	Name        string `json:"name"`
	Title       string `json:"title"`
	Description string `json:"description,omitempty"`
	// Script is for bash, and has each parameter in the variable of its name.
	Script      string      `json:"script,omitempty"`
	Interactive string      `json:"interactive,omitempty"`
	Parameters  []Parameter `json:"parameters"`
	// Defaults hold where the form says nothing.
	Defaults Needs `json:"defaults"`
}

// Needs are what a job asks of Slurm. Memory and GPUs are for each node.
type Needs struct {
	Queue   string `json:"queue,omitempty"`
	Cores   int    `json:"cores,omitempty"`
	Nodes   int    `json:"nodes,omitempty"`
	Memory  string `json:"memory,omitempty"`
	Gpus    int    `json:"gpus,omitempty"`
	Time    string `json:"time,omitempty"`
	Account string `json:"account,omitempty"`
}

// A Parameter is a field of an application's form.
type Parameter struct {
	Name     string   `json:"name"`
	Type     string   `json:"type"`
	Label    string   `json:"label"`
	Help     string   `json:"help,omitempty"`
	Default  string   `json:"default,omitempty"`
	Optional bool     `json:"optional,omitempty"`
	Choices  []string `json:"choices,omitempty"`
	Min      string   `json:"min,omitempty"`
	Max      string   `json:"max,omitempty"`
	Whole    bool     `json:"whole,omitempty"`
}

var (
	applicationsShape = named(label, "jupyter: {interactive: jupyter}", record(fields{
		"title":       one(prose),
		"description": one(anyText),
		"script":      one(bashScript),
		"interactive": one(choice(Jupyter, "custom")),
		"queue":       one(label),
		"cores":       one(number(1, 1<<24)),
		"nodes":       one(number(1, mostNodes)),
		"memory":      one(asWritten(memorySize)),
		"gpus":        one(number(0, 256)),
		"time":        one(asWritten(timeLimit)),
		"account":     one(label),
		"parameters": named(parameterName, "steps: {type: number}", record(fields{
			"type":     one(choice(Text, Number, Choice, FileName)),
			"label":    one(prose),
			"help":     one(prose),
			"default":  literal(anyText),
			"optional": one(boolean),
			"choices":  lines(prose),
			"min":      one(decimal),
			"max":      one(decimal),
			"whole":    one(boolean),
		})),
	}))

	// Capitals are left to the variables that programs and the shell obey, such as PATH.
	parameterName = matching(`[a-z][a-z0-9_]{0,63}`, "must be small letters, digits and _, and start with a letter, since it names the script's variable")
	decimal       = matching(`-?(\d{1,30}(\.\d{0,30})?|\.\d{1,30})([eE][-+]?\d{1,2})?`, "is not a number, such as 12 or 0.5")
	shellLine     = regexp.MustCompile(`^#! *(/usr)?/bin/(env +)?(ba)?sh *$`)
)

func asWritten(c check) check {
	return func(text string) (string, error) {
		_, err := c(text)
		return text, err
	}
}

func bashScript(text string) (string, error) {
	if first, _, _ := strings.Cut(text, "\n"); strings.HasPrefix(first, "#!") && !shellLine.MatchString(first) {
		return "", errors.New("is run by bash with no options, whatever its #! line says; leave that line out")
	} else if len(text) > mostScript {
		return "", errors.New("is longer than 64 KiB")
	}
	return anyText(text)
}

// Amounts returns Memory and Time, each zero if it is not given.
func (n Needs) Amounts() (memoryMiB int, limit time.Duration, err error) {
	read := func(key, text string, c check) int {
		spelled, wrong := c(strings.TrimSpace(text))
		if text != "" && wrong != nil {
			err = fmt.Errorf("%s: %.40q %w", key, text, wrong)
		}
		amount, _ := strconv.Atoi(spelled)
		return amount
	}
	memoryMiB, minutes := read("memory", n.Memory, memorySize), read("time", n.Time, timeLimit)
	return memoryMiB, time.Duration(minutes) * time.Minute, err
}

// Spell checks a value that is not empty. The error follows the quoted text.
func (p Parameter) Spell(text string) (string, error) {
	switch {
	case len(text) > longestText:
		return "", fmt.Errorf("is longer than %d bytes", longestText)
	case p.Type == Choice && !slices.Contains(p.Choices, text):
		return "", errors.New("is not one of the choices" + nearest(text, p.Choices))
	case p.Type != Number:
		return anyText(text)
	}
	text, err := decimal(strings.TrimSpace(text))
	switch {
	case err != nil:
		return "", err
	case p.Min != "" && isLess(text, p.Min):
		return "", errors.New("is less than " + p.Min)
	case p.Max != "" && isLess(p.Max, text):
		return "", errors.New("is more than " + p.Max)
	case !p.Whole:
		return text, nil
	}
	whole, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return "", errors.New("is not a whole number")
	}
	return fmt.Sprint(whole), nil // bash would take 010 for eight
}

func isLess(a, b string) bool {
	x, _ := strconv.ParseFloat(a, 64) // decimal has checked both
	y, _ := strconv.ParseFloat(b, 64)
	return x < y
}

func (l *loader) applications() {
	c := l.cluster
	for name, w := range l.each(l.get(l.top, "applications")) {
		a := Application{Name: name, Title: cmp.Or(l.text(w, "title", ""), name), Description: strings.TrimSpace(l.text(w, "description", "")),
			Script: l.text(w, "script", ""), Interactive: l.text(w, "interactive", ""), Parameters: l.parameters(l.get(w, "parameters")),
			Defaults: Needs{Queue: l.text(w, "queue", ""), Cores: l.number(w, "cores"), Nodes: l.number(w, "nodes"),
				Memory: l.text(w, "memory", ""), Gpus: l.number(w, "gpus"), Time: l.text(w, "time", ""), Account: l.text(w, "account", "")}}
		var queues []string
		for _, q := range c.Queues {
			queues = append(queues, q.Name)
		}
		switch {
		case len(c.Applications) == mostApplications:
			l.fail(w.last(), "there can be at most %d applications", mostApplications)
			return
		case a.Interactive == Jupyter && w.get("title") == nil && name == Jupyter:
			a.Title = "Jupyter"
		case a.Interactive != Jupyter && strings.TrimSpace(a.Script) == "":
			l.fail(w.last(), "the application %s needs a script, or interactive: jupyter", name)
		}
		if queue := a.Defaults.Queue; queue != "" && queues != nil && !slices.Contains(queues, queue) {
			l.fail(w.get("queue").last(), unknownName, "queue", queue, nearest(queue, queues))
		}
		c.Applications = append(c.Applications, a)
	}
}

// parameters keeps the file's order, which is the form's.
func (l *loader) parameters(said view) []Parameter {
	all := []Parameter{}
	for name, w := range l.each(said) {
		if len(all) == mostParameters {
			l.fail(w.last(), "an application can have at most %d parameters", mostParameters)
			break
		}
		all = append(all, l.parameter(name, w))
	}
	var order []string
	for _, v := range said.kept() {
		for _, member := range v.inner {
			order = append(order, member.key)
		}
	}
	slices.SortFunc(all, func(a, b Parameter) int { return slices.Index(order, a.Name) - slices.Index(order, b.Name) })
	return all
}

func (l *loader) parameter(name string, w view) Parameter {
	p := Parameter{Name: name, Type: l.text(w, "type", ""), Label: cmp.Or(l.text(w, "label", ""), name), Help: l.text(w, "help", ""),
		Default: l.text(w, "default", ""), Optional: l.flag(w, "optional"), Min: l.text(w, "min", ""), Max: l.text(w, "max", ""), Whole: l.flag(w, "whole")}
	if choices := l.get(w, "choices").last(); choices != nil { // and not l.list, to which -O2 means taking O2 away
		for _, item := range choices.inner {
			p.Choices = append(p.Choices, item.text)
		}
	}
	if p.Type == "" {
		l.fail(w.last(), "the parameter %s needs a type: text, number, choice or file", name)
		return p
	}
	for key, fitting := range map[string]string{"choices": Choice, "min": Number, "max": Number, "whole": Number} {
		if said := w.get(key).last(); said != nil && p.Type != fitting {
			l.fail(said, "%s is for a %s, and %s is a %s", key, fitting, name, p.Type)
		}
	}
	var err error
	switch written := p.Default; {
	case p.Type == Choice && p.Choices == nil:
		l.fail(w.last(), "the parameter %s needs choices, as in choices: [fast, exact]", name)
	case p.Min != "" && p.Max != "" && isLess(p.Max, p.Min):
		l.fail(w.get("max").last(), "max is less than min")
	case written != "":
		if p.Default, err = p.Spell(written); err != nil {
			l.fail(w.get("default").last(), "default: %.80q %v", written, err)
		}
	}
	return p
}
