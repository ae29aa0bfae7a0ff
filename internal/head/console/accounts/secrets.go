package accounts

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"
)

// A Kind says what a secret is good for.
type Kind string

// The kinds.
const (
	SignIn Kind = "sign-in" // a browser's cookie
	Token  Kind = "token"   // a script's
	Link   Kind = "link"    // sets a password, once
	Demo   Kind = "demo"    // signs in to a demo, as often as wanted
)

// Prefix starts every secret.
const Prefix = "huddle_"

// MostSecrets is how many of one kind an account can have.
const MostSecrets = 50

// A Secret is what is kept of one.
type Secret struct {
	Kind    Kind      `json:"kind"`
	Hash    string    `json:"hash"`
	Label   string    `json:"label,omitempty"`
	Made    time.Time `json:"made"`
	Expires time.Time `json:"expires"`
}

// ID names a secret, and gives nothing away.
func (s Secret) ID() string { return s.Hash[:min(len(s.Hash), 12)] }

func (s Secret) hasExpired() bool { return !time.Now().Before(s.Expires) }

// Is says whether this was kept of a text.
func (s Secret) Is(text string) bool { return s.Hash == hash(text) }

// A secret is random, so a quick hash will do.
func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// Of returns the secrets of a kind that still hold, the oldest first.
func (a Account) Of(kind Kind) []Secret {
	return slices.DeleteFunc(slices.Clone(a.Secrets), func(s Secret) bool { return s.Kind != kind || s.hasExpired() })
}

// Issue returns a new secret, which takes the place of the oldest if there are too many.
func (a *Account) Issue(kind Kind, label string, life time.Duration) string {
	if others := a.Of(kind); len(others) >= MostSecrets {
		a.Revoke(func(s Secret) bool { return s == others[0] })
	}
	text := Prefix + rand.Text()
	a.Secrets = append(a.Secrets, Secret{kind, hash(text), label, time.Now(), time.Now().Add(life)})
	return text
}

// Revoke ends some secrets, and says whether there were any.
func (a *Account) Revoke(which func(Secret) bool) bool {
	before := len(a.Secrets)
	a.Secrets = slices.DeleteFunc(a.Secrets, which)
	return len(a.Secrets) < before
}

// Holder returns the account of which a text is a secret of some kind, and has not expired.
func (s *Store) Holder(kind Kind, text string) (Account, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	wanted := hash(text)
	a := s.named[s.owners[wanted]]
	return a, slices.ContainsFunc(a.Secrets, func(s Secret) bool { return s.Hash == wanted && s.Kind == kind && !s.hasExpired() })
}
