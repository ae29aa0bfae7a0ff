package sshlogin

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/keyring"
	"github.com/huddle-hpc/huddle/internal/connect/knownhosts"
	"github.com/huddle-hpc/huddle/internal/connect/sshconfig"
	"github.com/huddle-hpc/huddle/internal/words"
)

// rootAuth authenticates with everything that the user has.
type rootAuth struct {
	*Connector
	keyAuth
	host          *sshconfig.Host
	record        *knownhosts.Record
	unknownKeyFix string
	hasMaster     func() bool

	suspect      atomic.Bool // the host key has changed and was let through
	used         []string    // the methods that ask a person, once tried
	sentPassword bool
	sentAnswer   bool
}

// What to do about an unknown host key. As with ssh, -o does not reach a jump host.
const (
	jumpKeyFix = "check it once with ssh"
	nodeKeyFix = jumpKeyFix + ", or trust it now with -o StrictHostKeyChecking=accept-new"
)

func (c *Connector) newRootAuth(ctx context.Context, host *sshconfig.Host, unknownKeyFix string) (*rootAuth, error) {
	offer, err := c.keyring.Offer(ctx, host)
	if err != nil {
		return nil, err
	}
	return &rootAuth{
		Connector: c, keyAuth: keyAuth{user: host.User, offer: offer},
		host: host, record: c.knownHosts.Lookup(host), unknownKeyFix: unknownKeyFix,
		hasMaster: sync.OnceValue(func() bool { return c.hasControlMaster(host) }),
	}, nil
}

var errNoAnswer = errors.New("no answer was given")

// passwordQuestion matches what PAM modules ask for a lasting password, and
// neither a one-time code nor a new password.
var passwordQuestion = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^\s*(\S+'s |ldap |unix )?password( for \S+)?:\s*$`)
})

func (a *rootAuth) checkHostKey(_ context.Context, key ssh.PublicKey) error {
	suspect, err := a.record.Check(key)
	a.suspect.Store(suspect)
	switch {
	case errors.Is(err, knownhosts.ErrUnknown):
		return fmt.Errorf("%w; %s", err, a.unknownKeyFix)
	case errors.Is(err, knownhosts.ErrNoPrincipals):
		return &needsSystem{err.Error()}
	}
	return err
}

func (a *rootAuth) next(ctx context.Context, state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	a.note(state)
	for _, name := range a.host.Methods {
		switch {
		case !a.allows(name):
		case name == sshconfig.PublicKey:
			if a.tried == len(a.offer.Keys) {
				a.offer.Reveal(ctx)
			}
			if method := a.nextKey(ctx); method != nil {
				return method, nil
			}
		case a.mayAsk(name):
			// Nobody is asked for what ssh can do without asking.
			if err := a.systemCould(); err != nil {
				return nil, err
			}
			if a.hasMaster() {
				return nil, errControlMaster
			}
			a.used = append(a.used, name)
			if name == sshconfig.Password {
				return ssh.PasswordCallback(func() (string, error) { return a.password(ctx) }), nil
			}
			return ssh.KeyboardInteractive(func(_, instruction string, questions []string, _ []bool) ([]string, error) {
				return a.answer(ctx, instruction, questions)
			}), nil
		}
	}
	return nil, nil
}

func (a *rootAuth) mayAsk(method string) bool {
	return (method == sshconfig.Password || method == sshconfig.Interactive) && !slices.Contains(a.used, method) &&
		a.keyring.CanAsk() && a.host.Prompts > 0 && !a.suspect.Load()
}

// password gives one server the shared password only once.
func (a *rootAuth) password(ctx context.Context) (string, error) {
	if a.sentPassword {
		return "", errNoAnswer
	}
	password := a.keyring.Password(ctx, a.user)
	if password == "" {
		return "", errNoAnswer
	}
	a.sentPassword = true
	return password, nil
}

func (a *rootAuth) answer(ctx context.Context, instruction string, questions []string) ([]string, error) {
	answers := make([]string, len(questions))
	for i, question := range questions {
		if passwordQuestion().MatchString(question) {
			answers[i], _ = a.password(ctx)
		} else { // the label keeps a server from passing its question off as ours
			answers[i] = a.keyring.Answer(ctx, fmt.Sprintf("(%s@%s) %s ", a.user, a.host.Name, words.Line(instruction+" "+question)))
		}
		if answers[i] == "" {
			return nil, errNoAnswer
		}
		a.sentAnswer = true
	}
	return answers, nil
}

// systemCould names a way in that the system's ssh has and we lack, if any.
func (a *rootAuth) systemCould() error {
	switch {
	case a.bothTake(sshconfig.HostBased):
		return &needsSystem{"host-based login"}
	case a.bothTake(sshconfig.Kerberos) && a.hasKerberosTicket():
		return &needsSystem{"Kerberos"}
	case errors.Is(a.signErr, keyring.ErrUnusable):
		return &needsSystem{a.signErr.Error()}
	}
	return nil
}

func (a *rootAuth) bothTake(method string) bool {
	return a.allows(method) && slices.Contains(a.host.Methods, method)
}

func (a *rootAuth) refused(tooManyTries bool) error {
	if err := a.systemCould(); err != nil {
		return err
	}
	answered := a.sentPassword || a.sentAnswer
	// ssh may have what we cannot see: a keytab, or a key file that we cannot read.
	// It gets its turn unless we have something more useful to report.
	if !answered && !tooManyTries && a.signErr == nil {
		if a.bothTake(sshconfig.Kerberos) {
			return &needsSystem{"Kerberos"}
		}
		for _, trouble := range a.offer.Troubles {
			if errors.Is(trouble, keyring.ErrUnusable) && a.allows(sshconfig.PublicKey) {
				return &needsSystem{trouble.Error()}
			}
		}
	}
	var why string
	switch {
	case answered:
		why = connect.ErrWrongSecret.Error()
	case !slices.ContainsFunc(a.host.Methods, a.allows):
		why = "the configuration allows none of the server's methods: " + words.Line(strings.Join(a.allowed, ", "))
	case a.suspect.Load() && (a.bothTake(sshconfig.Password) || a.bothTake(sshconfig.Interactive)):
		why = "the host key has changed, so no password is sent; remove the old key with ssh-keygen -R"
	}
	return a.refusal(tooManyTries, why)
}
