package hosts

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/nodeset"
)

const groupCommandTimeout = time.Minute

// groupCommands is a source whose groups come from the commands of a section
// of groups.conf. Each command line runs at most once.
type groupCommands struct {
	conf    iniFile
	section *iniSection
	source  string
	dir     string
	outputs map[string]string // by command line
}

func (c *groupCommands) command(key string) string { return c.conf.get(c.section.name, key) }

func (c *groupCommands) members(group string) (string, bool, error) {
	if group == "*" {
		if c.command("all") == "" {
			return "", false, nil
		}
		text, err := c.run("all", "")
		return text, true, err
	}
	// Sites put $GROUP inside quotes of either kind, and in sed scripts, so no
	// way of quoting it is safe. Only harmless names get through.
	if err := checkWord("group", group, "._-:+="); err != nil {
		return "", false, err
	}
	text, err := c.run("map", group)
	if err != nil || text != "" || c.command("list") == "" {
		return text, text != "", err
	}
	// Only the list tells an empty group from a typo.
	names, err := c.groups()
	return "", slices.Contains(names, group), err
}

func (c *groupCommands) groups() ([]string, error) {
	if c.command("list") == "" {
		return nil, fmt.Errorf("%s: [%s] has no list command", c.section.place, c.section.name)
	}
	text, err := c.run("list", "")
	if err != nil || text == "" {
		return nil, err
	}
	names, err := nodeset.Parse(text)
	if err == nil {
		err = checkSize(names)
	}
	if err != nil {
		return nil, c.failure("list", err)
	}
	return slices.Collect(names.All()), nil
}

func (c *groupCommands) run(key, group string) (string, error) {
	variables := map[string]string{"CFGDIR": c.dir, "SOURCE": c.source}
	if group != "" {
		variables["GROUP"] = group
	}
	line := substitute(c.command(key), variables)
	if output, ok := c.outputs[line]; ok {
		return output, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), groupCommandTimeout)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", line)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = c.dir, &stderr, time.Second
	stdout, err := cmd.Output()
	if ctx.Err() != nil {
		err = fmt.Errorf("no answer in %v", groupCommandTimeout)
	}
	if err != nil {
		if message := strings.Join(strings.Fields(stderr.String()), " "); message != "" {
			err = fmt.Errorf("%w: %.300s", err, message)
		}
		return "", c.failure(key, err)
	}
	c.outputs[line] = withoutComments(string(stdout))
	return c.outputs[line], nil
}

func (c *groupCommands) failure(key string, err error) error {
	return fmt.Errorf("%s: the %s command of [%s] failed: %w", c.section.place, key, c.section.name, err)
}

// substitute replaces $NAME and ${NAME} for the given variables, and $$ with $.
// It leaves the rest to the shell.
func substitute(text string, variables map[string]string) string {
	var result strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		if result.WriteString(before); !found {
			return result.String()
		}
		rest := strings.TrimLeftFunc(after, func(r rune) bool { return r == '_' || isAlphanumeric(r) })
		name := after[:len(after)-len(rest)]
		if strings.HasPrefix(after, "{") {
			name, rest, _ = strings.Cut(after[1:], "}")
		}
		value, known := variables[name]
		if !known {
			value, rest = "$", strings.TrimPrefix(after, "$")
		}
		result.WriteString(value)
		text = rest
	}
}
