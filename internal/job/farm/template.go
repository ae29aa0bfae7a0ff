package farm

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/service/exec"
	"github.com/huddle-hpc/huddle/internal/service/tasks"
)

const (
	argumentVariable = "HUDDLE_ARG"
	numberVariable   = "HUDDLE_TASK"
)

// A placeholder stands for something that is made of a task.
type placeholder struct {
	mark, variable string
	value          func(Task) string
}

var placeholders = []placeholder{
	{"{}", argumentVariable, func(t Task) string { return t.Text }},
	{"{#}", numberVariable, func(t Task) string { return strconv.Itoa(t.Number) }},
	{"{.}", "HUDDLE_ARG_STEM", func(t Task) string { return stem(t.Text) }},
	{"{/}", "HUDDLE_ARG_BASE", func(t Task) string { return path.Base(t.Text) }},
	{"{//}", "HUDDLE_ARG_FOLDER", func(t Task) string { return folder(t.Text) }},
	{"{/.}", "HUDDLE_ARG_BASE_STEM", func(t Task) string { return stem(path.Base(t.Text)) }},
}

func stem(name string) string {
	if extension := path.Ext(name); extension != path.Base(name) {
		return strings.TrimSuffix(name, extension)
	}
	return name
}

// folder is dirname(1). path.Dir would resolve "..", which is wrong behind a link.
func folder(name string) string {
	above, _ := path.Split(strings.TrimRight(name, "/"))
	switch trimmed := strings.TrimRight(above, "/"); {
	case trimmed != "":
		return trimmed
	case path.IsAbs(name):
		return "/"
	}
	return "."
}

// A Template makes a command of each task. With the zero Template, a task is a command.
//
// The argument travels in a variable, to which the script refers, so that the shell
// never reads it as code.
type Template struct {
	source, script string
	uses           []placeholder
	plain          bool // only a program and words, which plain values may simply join
	arithmetic     []placeholder
}

// ParseTemplate reads a shell line. If it does not use the argument, that becomes its last word.
func ParseTemplate(source string) (Template, error) {
	switch {
	case strings.TrimSpace(source) == "":
		return Template{}, errors.New("the template is empty")
	case len(source) > exec.MaxLine/2:
		return Template{}, fmt.Errorf("the template is longer than %d KiB", exec.MaxLine>>11)
	}
	t := Template{source: source}
	var script strings.Builder
	var shell reader
	bare := source
	for rest := source; rest != ""; {
		i := slices.IndexFunc(placeholders, func(p placeholder) bool { return strings.HasPrefix(rest, p.mark) })
		if i < 0 || !shell.takesPlaceholder() {
			shell.read(rest[0])
			script.WriteByte(rest[0])
			rest = rest[1:]
			continue
		}
		p := placeholders[i]
		reference, arithmetic, err := shell.refer(p.variable)
		if err != nil {
			return t, fmt.Errorf("%s cannot stand %w; write \"$%s\" there", p.mark, err, argumentVariable)
		}
		if arithmetic {
			t.arithmetic = append(t.arithmetic, p)
		}
		script.WriteString(reference)
		t.uses, rest, bare = append(t.uses, p), rest[len(p.mark):], strings.Replace(bare, p.mark, "", 1)
	}
	if !shell.closed() {
		return t, errors.New("the template has a quote or bracket that is not closed")
	}
	if t.uses == nil && !strings.Contains(source, argumentVariable) {
		// There the argument would be dropped, or run as a program.
		if end := strings.TrimRight(source, " \t"); shell.in() == comment || strings.TrimRight(end, ";&|\n") != end {
			return t, errors.New("the template has no {}, and its end cannot take an argument")
		}
		return ParseTemplate(source + " {}")
	}
	program, _, _ := strings.Cut(strings.TrimSpace(source), " ")
	t.script, t.plain = script.String(), isPlain(program) && isPlain(strings.ReplaceAll(bare, " ", ""))
	return t, nil
}

func isPlain(word string) bool {
	return word != "" && strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./,:+@-") == ""
}

// check refuses a task that could not be run as it is meant.
func (t Template) check(task Task) error {
	if len(t.script)+(1+len(t.uses))*len(task.Text) > exec.MaxLine {
		return errTooLong
	}
	for _, p := range t.arithmetic {
		// Arithmetic would evaluate anything else.
		if _, err := strconv.ParseInt(p.value(task), 10, 64); err != nil {
			return fmt.Errorf("%.40q is not a whole number, and the template calculates with it", p.value(task))
		}
	}
	return nil
}

// usesNumber tells whether the task's number is visibly part of what it does.
func (t Template) usesNumber(task Task) bool {
	return strings.Contains(t.script, numberVariable) || t.source == "" && strings.Contains(task.Text, numberVariable)
}

func (t Template) command(task Task) tasks.Command {
	c := tasks.Command{Line: task.Text, Variables: []string{numberVariable + "=" + strconv.Itoa(task.Number)}}
	if t.source == "" {
		return c
	}
	c.Line, c.Variables = t.script, append(c.Variables, argumentVariable+"="+task.Text)
	plain, joined := t.plain, t.source
	for _, p := range t.uses {
		value := p.value(task)
		if variable := p.variable + "=" + value; !slices.Contains(c.Variables, variable) {
			c.Variables = append(c.Variables, variable)
		}
		if plain = plain && isPlain(value); plain {
			joined = strings.Replace(joined, p.mark, value, 1)
		}
	}
	if plain {
		c.Line = joined // which the node can run without a shell
	}
	return c
}
