package connect

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

// SudoKind is the Kind of Sudo's tickets.
const SudoKind = "sudo"

const (
	sudoPrompt, sudoDone = "huddle-sudo password", "huddle-sudo done"
	// sudoOneTry is in what sudo says where it gives only one try.
	sudoOneTry = "incorrect password"
	// Many sites lock an account at the third wrong password.
	maxRefusals = 2
)

var errPasswordRefused = errors.New("sudo refused the password")

// Sudo has an agent log in to its own machine as root. The password is asked for
// when a node first needs it, and tried on one node at a time until one accepts it.
type Sudo struct {
	prompt Prompter

	turn     chan struct{} // held while asking or trying; guards what follows
	password string
	err      error
	asked    bool
	proven   bool
	refusals int
}

// NewSudo returns a Sudo that asks for the password with prompt, which may be nil.
func NewSudo(prompt Prompter) *Sudo { return &Sudo{prompt: prompt, turn: make(chan struct{}, 1)} }

// A sudoAttempt is one node's. A second prompt means that the password was wrong.
type sudoAttempt struct{ asked, accepted, refused atomic.Bool }

// Delegate is as in Connector. The Asker's context must end with the login.
func (s *Sudo) Delegate(target Target) (Ticket, Asker, error) {
	var attempt sudoAttempt
	ask := func(ctx context.Context, question []byte) ([]byte, error) {
		switch {
		case string(question) == sudoDone:
			attempt.accepted.Store(true)
			return nil, nil
		case attempt.asked.Swap(true):
			attempt.refused.Store(true)
			return nil, errPasswordRefused
		}
		return s.lend(ctx, &attempt)
	}
	data, err := json.Marshal(target.Patience())
	return Ticket{Kind: SudoKind, Data: data}, ask, err
}

// lend returns the password. While it is unproven, the turn is held until ctx ends.
func (s *Sudo) lend(ctx context.Context, attempt *sudoAttempt) ([]byte, error) {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if !s.asked {
		s.asked, s.err = true, errors.New("there is nobody to ask")
		if s.prompt != nil {
			s.password, s.err = s.prompt(ctx, "Password for sudo on the nodes: ")
		}
		if s.err != nil {
			s.err = fmt.Errorf("sudo needs a password: %w", s.err)
		}
	}
	password, err := []byte(s.password), s.err
	if err != nil || s.proven {
		<-s.turn
		return password, err
	}
	go func() {
		defer func() { <-s.turn }()
		<-ctx.Done()
		if attempt.accepted.Load() {
			s.proven = true
		} else if attempt.refused.Load() {
			s.refusals++
		}
		if s.refusals == maxRefusals {
			s.err = fmt.Errorf("%w on %d other nodes, so it was not tried here", errPasswordRefused, maxRefusals)
		}
	}()
	return password, nil
}

// RedeemSudo is the Redeemer of Sudo's tickets.
func RedeemSudo(_ context.Context, ticket Ticket, ask Asker) (Login, error) {
	agent, err := os.Executable()
	if err != nil {
		return nil, err
	}
	local := localLogin{&argvLogin{}, agent}
	if os.Geteuid() == 0 {
		return local, nil
	}
	login := &sudoLogin{localLogin: local, ask: ask}
	return login, json.Unmarshal(ticket.Data, &login.timeout)
}

type sudoLogin struct {
	localLogin
	ask     Asker
	timeout time.Duration
}

func (l *sudoLogin) StartAgent(ctx context.Context) (Process, error) {
	// The second agent too must know which address the login came in by.
	sudo, err := l.spawn("sudo", "-S", "-p", "\n"+sudoPrompt+"\n", "--",
		"/bin/sh", "-c", `echo "`+sudoDone+`" >&2; export ${1:+"SSH_CONNECTION=$1"} PATH; exec "$0" `+AgentArgument, l.agent, os.Getenv("SSH_CONNECTION"))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, sudo.Close)()
	patience := time.AfterFunc(l.timeout, sudo.Close)
	defer patience.Stop()

	complaint := "sudo ended or timed out without a word"
	for lines := bufio.NewScanner(sudo.Stderr()); lines.Scan(); {
		switch lines.Text() {
		case "":
		case sudoDone:
			_, err := l.ask(ctx, lines.Bytes())
			return sudo, err
		case sudoPrompt:
			patience.Stop()
			password, err := l.ask(ctx, lines.Bytes())
			if err != nil {
				return nil, err
			}
			patience.Reset(l.timeout)
			_, _ = io.WriteString(sudo.Stdin(), string(password)+"\n") // if sudo is gone, its stderr says why
		default:
			complaint = lines.Text()
		}
	}
	if strings.Contains(complaint, sudoOneTry) {
		_, _ = l.ask(ctx, []byte(sudoPrompt))
	}
	return nil, errors.New(complaint)
}
