// Package keyring holds the user's means of logging in: agents, key files,
// certificates and passwords.
//
// Each file is read and each secret asked for once, for all hosts, and logins that
// come together share one listing of an agent's keys. Questions are put one at a time,
// and a passphrase is asked for only when its key must sign. A Keyring is safe for
// concurrent use.
package keyring

import (
	"context"
	"errors"
	"sync"

	"github.com/huddle-hpc/huddle/internal/connect"
)

// ErrUnusable marks a key that the system's ssh may be able to use, and we cannot.
var ErrUnusable = errors.New("a key")

// A Keyring holds what has been read and asked so far.
type Keyring struct {
	files, publicFiles, agents sync.Map // by path, filled through once

	prompt    connect.Prompter
	turn      chan struct{} // held while asking; it guards all answers
	passwords map[string]string
}

// New makes a keyring. A nil prompt means that there is nobody to ask.
func New(prompt connect.Prompter) *Keyring {
	return &Keyring{prompt: prompt, turn: make(chan struct{}, 1), passwords: map[string]string{}}
}

// Close hangs up on the agents.
func (k *Keyring) Close() {
	for path := range k.agents.Range {
		k.agent(path.(string)).hangUp(true)
	}
}

// CanAsk reports whether there is anybody to ask.
func (k *Keyring) CanAsk() bool { return k.prompt != nil }

// Asking reports whether a question is waiting for its answer.
func (k *Keyring) Asking() bool { return len(k.turn) > 0 }

// Password gives the user's password, or "" to go without. A wrong one is not
// asked for again: each try on each node would count towards a lock-out.
func (k *Keyring) Password(ctx context.Context, user string) (password string) {
	k.inTurn(ctx, func() {
		var asked bool
		if password, asked = k.passwords[user]; !asked {
			if password = k.ask(ctx, "Password for "+user+": "); ctx.Err() == nil {
				k.passwords[user] = password
			}
		}
	})
	return password
}

// Answer puts a question whose answer is good only once. It gives "" for none.
func (k *Keyring) Answer(ctx context.Context, question string) (answer string) {
	k.inTurn(ctx, func() { answer = k.ask(ctx, question) })
	return answer
}

func (k *Keyring) inTurn(ctx context.Context, do func()) {
	select {
	case k.turn <- struct{}{}:
		defer func() { <-k.turn }()
		do()
	case <-ctx.Done():
	}
}

func (k *Keyring) ask(ctx context.Context, question string) string {
	if k.prompt == nil || ctx.Err() != nil {
		return ""
	}
	answer, err := k.prompt(ctx, question)
	if err != nil {
		return ""
	}
	return answer
}

// once gives load(path), which it calls only for the first caller.
func once[T any](cache *sync.Map, path string, load func(string) T) T {
	get, found := cache.Load(path)
	if !found {
		get, _ = cache.LoadOrStore(path, sync.OnceValue(func() T { return load(path) }))
	}
	return get.(func() T)()
}
