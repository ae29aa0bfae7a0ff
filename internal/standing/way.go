package standing

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/sshconfig"
	"github.com/huddle-hpc/huddle/internal/connect/sshlogin"
	"github.com/huddle-hpc/huddle/internal/deploy"
	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// identifying bounds the commands of ssh_config's Match exec that run at once.
const identifying = 32

// A way is a plan with the tree that carries it out. Commands and the daemon make
// theirs alike, and so can compare their logins.
type way struct {
	plan      roster.Plan
	members   map[string]tree.Member
	connector connect.Identifier
	sources   func() []string // stamps the ssh_config that a connect command may read
	trusted   map[string]bool // relays and their gateways, named as in the roster
	agents    *deploy.Files
	agent     func() string // its fingerprint, or empty if there is none
	tree      *tree.Tree
	turns     chan struct{}
}

// newWay makes logins with env as their environment, unless it is nil.
func newWay(plan roster.Plan, env []string, oneOff bool, prompt connect.Prompter) (_ *way, err error) {
	w := &way{plan: plan, members: map[string]tree.Member{}, agents: deploy.NewFiles(plan.Agent), turns: make(chan struct{}, identifying)}
	for _, m := range plan.Members {
		w.members[m.Name] = m
	}
	w.agent = sync.OnceValue(func() string {
		path, _ := w.agents.Path()
		return fingerprint(path)
	})
	if plan.Local || plan.Connect != "" || plan.Agent != "" || !oneOff {
		if _, err := w.agents.Path(); err != nil {
			return nil, fmt.Errorf("agent: %w", err)
		}
	}
	origin := connect.Origin{Dir: plan.Dir, Env: env}
	w.sources = sync.OnceValue(func() []string { return sshconfig.Sources(origin)(plan.Connect) })
	w.trusted = map[string]bool{}
	for _, m := range plan.Only(func(tree.Member) bool { return false }).Members {
		w.trusted[roster.NameOf(m)] = true
	}
	if w.connector, err = w.newConnector(origin, prompt); err != nil {
		return nil, err
	}
	config := tree.Config{
		Members: plan.Members, Connector: w.connector, Agents: w.agents, Machine: tree.ThisMachine(), Network: plan.Network,
		AllRelay: plan.AllRelay, OneOff: oneOff,
	}
	if plan.Sudo {
		config.Elevate = connect.NewSudo(prompt)
	}
	if w.tree, err = tree.New(config); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *way) newConnector(origin connect.Origin, prompt connect.Prompter) (connect.Identifier, error) {
	plan, command := w.plan, connect.Command(w.plan.Connect)
	forSSH := plan.SSHConfig != "" || len(plan.SSHOptions) > 0
	switch {
	case plan.Srun:
		return newSrun(plan, origin)
	case plan.Local:
		asSomeone := slices.ContainsFunc(plan.Members, func(m tree.Member) bool { return m.Target.User != "" || m.Target.Port != 0 })
		if forSSH || command != "" || asSomeone {
			return nil, errors.New("local nodes have no login, so they take no user, port, connect command or ssh setting")
		}
		agent, _ := w.agents.Path()
		if plan.AtHome {
			return connect.NewHere(agent, origin), nil
		}
		return connect.NewLocal(agent, origin)
	case command != "":
		if forSSH {
			return nil, errors.New("ssh settings do not apply to a connect command; put them in the command")
		}
		err := command.CheckSyntax()
		for i := 0; err == nil && i < len(plan.Members); i++ {
			err = command.Check(plan.Members[i].Target)
		}
		if err != nil {
			return nil, fmt.Errorf("connect command %q: %w", command, err)
		}
		return command.From(origin), nil
	}
	return sshlogin.New(sshlogin.Options{ConfigFile: plan.SSHConfig, Settings: plan.SSHOptions, Prompt: prompt, Origin: origin})
}

func (w *way) close() {
	if w.tree != nil {
		w.tree.Close()
	}
	if connector, ok := w.connector.(interface{ Close() }); ok {
		connector.Close()
	}
	w.agents.Close()
}

// wish describes the login that the way would make to a member.
func (w *way) wish(ctx context.Context, name string) (wish, error) {
	w.turns <- struct{}{}
	defer func() { <-w.turns }()
	m, identity := w.members[name], sha256.New()
	if w.plan.Connect != "" {
		fmt.Fprintf(identity, "%q\n", w.sources())
	}
	err := w.identify(ctx, m, identity)
	return wish{
		Node: roster.NameOf(m), Identity: hex.EncodeToString(identity.Sum(nil)),
		Agent: w.agent(), Sudo: w.plan.Sudo, Silence: m.Target.Silence,
	}, err
}

// identify counts the gateways too, since behind each a name may mean another machine.
func (w *way) identify(ctx context.Context, m tree.Member, to io.Writer) error {
	identity, err := w.connector.Identify(ctx, m.Target)
	fmt.Fprintf(to, "%d %s via %d\n", len(identity), identity, len(m.Gateways))
	for i := 0; err == nil && i < len(m.Gateways); i++ {
		err = w.identify(ctx, w.members[m.Gateways[i]], to)
	}
	return err
}

// through names, as the roster does, the nodes that one of the way's logins passes.
func (w *way) through(hold *tree.Hold) (names []string) {
	for _, relay := range hold.Contact.Via {
		names = append(names, roster.NameOf(w.members[relay]))
	}
	return names
}

// allows reports whether a member's login may pass those nodes. One that has gateways
// passes only them, and they are part of its identity.
func (w *way) allows(name string, through []string) bool {
	return w.plan.AllRelay || len(w.members[name].Gateways) > 0 || !slices.ContainsFunc(through, func(relay string) bool { return !w.trusted[relay] })
}

// fingerprint tells programs apart without reading them: Go puts a hash of the whole
// build near the start. It is empty if the file cannot be read.
func fingerprint(program string) string {
	file, err := os.Open(program)
	if err != nil {
		return ""
	}
	defer file.Close()
	hash := sha256.New()
	_, _ = io.CopyN(hash, file, 32<<10) // a script may be shorter
	size, _ := file.Seek(0, io.SeekEnd)
	return fmt.Sprintf("%x-%d", hash.Sum(nil)[:12], size)
}

func thisProgram() string { return fingerprint("/proc/self/exe") }
