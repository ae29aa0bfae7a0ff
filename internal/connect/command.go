package connect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// CommandKind is the Kind of a Command's tickets.
const CommandKind = "command"

// A Command reaches nodes through any program, such as "rsh %h". It is a shell
// line in which %h, %u and %p stand for host, user and port, and %% for %. What
// to run on the node is added as one more argument.
type Command string

// Check reports a command that could not reach the target as asked.
func (c Command) Check(target Target) error {
	has := func(token string) bool { return strings.Contains(strings.ReplaceAll(string(c), "%%", ""), token) }
	switch {
	case !has("%h"):
		return errors.New("it needs %h where the node's name goes")
	case target.User != "" && !has("%u"):
		return fmt.Errorf("it needs %%u to log in as %s", target.User)
	case target.Port != 0 && !has("%p"):
		return fmt.Errorf("it needs %%p to use port %d", target.Port)
	}
	return nil
}

// CheckSyntax reports a command that the shell cannot read.
func (c Command) CheckSyntax() error {
	if out, err := exec.Command("/bin/sh", "-nc", c.expand(Target{Host: "node"})).CombinedOutput(); err != nil {
		return errors.New(cmp.Or(LastLine(out), err.Error()))
	}
	return nil
}

const execPrefix, argumentSuffix = "exec ", ` "$1"`

// expand relies on hosts and users holding no shell metacharacters.
func (c Command) expand(target Target) string {
	line := strings.TrimSpace(string(c))
	if program, _, _ := strings.Cut(line, " "); !strings.ContainsAny(line, ";&|(\n") && !strings.Contains(program, "=") {
		line = execPrefix + line // spares a process, and lets signals reach the right one
	}
	return strings.NewReplacer("%%", "%", "%h", target.Host,
		"%u", cmp.Or(target.User, `${USER:-$(id -un)}`), "%p", strconv.Itoa(cmp.Or(target.Port, 22)),
	).Replace(line) + argumentSuffix
}

// From returns the connector that runs the command from an origin.
func (c Command) From(origin Origin) Identifier {
	return commandConnector{c, origin, sync.OnceValue(func() []string { return origin.Meaning(string(c)) })}
}

type commandConnector struct {
	Command
	origin  Origin
	meaning func() []string
}

func (c commandConnector) Login(_ context.Context, target Target) (Login, error) {
	return c.origin.shellLogin(c.expand(target)), nil
}

func (c commandConnector) Identify(_ context.Context, target Target) (string, error) {
	return fmt.Sprintf("%s %q %q", CommandKind, c.expand(target), c.meaning()), nil
}

// Delegate implements Connector. The relay runs the command with its own credentials.
func (c Command) Delegate(target Target) (Ticket, Asker, error) {
	data, err := json.Marshal(c.expand(target))
	return Ticket{Kind: CommandKind, Data: data}, nil, err
}

// RedeemCommand is the Redeemer of a Command's tickets.
func RedeemCommand(_ context.Context, ticket Ticket, _ Asker) (Login, error) {
	var line string
	err := json.Unmarshal(ticket.Data, &line)
	return Origin{}.shellLogin(line), err
}

func (o Origin) shellLogin(line string) Login {
	l := &argvLogin{argv: []string{"/bin/sh", "-c", line, "sh"}, origin: o}
	if simple, ok := strings.CutPrefix(line, execPrefix); ok {
		l.plain = strings.TrimSuffix(simple, argumentSuffix)
	}
	return l
}

type argvLogin struct {
	argv   []string
	plain  string // a line that does the same as argv, and may need no shell
	origin Origin

	mu       sync.Mutex
	children []Process
}

func (l *argvLogin) Start(_ context.Context, line string) (Process, error) {
	if cmd := l.origin.Plain(l.plain); cmd != nil {
		cmd.Args = append(cmd.Args, line)
		if child, err := l.adopt(Spawn(cmd)); err == nil {
			return child, nil
		}
	}
	return l.spawn(slices.Concat(l.argv, []string{line})...)
}

func (l *argvLogin) spawn(argv ...string) (Process, error) {
	return l.adopt(Spawn(l.origin.Command(context.Background(), argv...)))
}

func (l *argvLogin) adopt(child *Child, err error) (Process, error) {
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.children = append(l.children, child)
	return child, nil
}

func (l *argvLogin) Files() int { return SpawnFiles }

func (l *argvLogin) Close() {
	l.mu.Lock()
	children := l.children
	l.mu.Unlock()
	for _, child := range children {
		child.Close()
	}
}

// LastLine returns the last line that is not blank, which is where programs say
// why they gave up.
func LastLine(output []byte) string {
	output = bytes.TrimSpace(output)
	return string(output[bytes.LastIndexAny(output, "\r\n")+1:])
}
