// Package accounts keeps who may use the console, and the secrets by which they show it.
// Each account is one file, which is on disk before a change counts. Of a secret or a
// password only a hash is kept. One process uses a store, from any goroutine.
package accounts

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/stored"
)

const (
	format = 1
	// Most is how many accounts there can be.
	Most = 50_000
)

var namePattern = regexp.MustCompile(`^[a-z0-9_][a-z0-9_.@+-]{0,99}$`)

// An Account is a copy: changing it changes nothing.
type Account struct {
	Format int `json:"format"`
	api.Caller
	// Vouched is for one that a sign-on proxy made, and keeps up to date.
	Vouched    bool      `json:"vouched,omitempty"`
	Password   *Hash     `json:"password,omitempty"`
	LastSignIn time.Time `json:"last_sign_in,omitzero"`
	Secrets    []Secret  `json:"secrets,omitempty"`
}

// A Store has all accounts of one head.
type Store struct {
	folder string

	// writing lets readers go on while a file is written.
	writing sync.Mutex
	mu      sync.RWMutex
	named   map[string]Account
	owners  map[string]string // of each secret's hash
}

// Open reads a folder, which it makes if need be. An account that cannot be read is left out, and told of.
func Open(folder string, note func(string)) (*Store, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(folder)
	s := &Store{folder: folder, named: map[string]Account{}, owners: map[string]string{}}
	for _, entry := range entries {
		var a Account
		if name, isJSON := strings.CutSuffix(entry.Name(), ".json"); !isJSON || !namePattern.MatchString(name) {
			continue
		} else if err := stored.Read(s.path(name), format, &a); errors.Is(err, stored.ErrDamaged) || err == nil && a.Name != name {
			note(fmt.Sprintf("%s is damaged: add the console's account %s again", s.path(name), name))
		} else if err != nil {
			return nil, err
		} else {
			s.index(name, &a)
		}
	}
	return s, err
}

func (s *Store) path(name string) string { return filepath.Join(s.folder, name+".json") }

// Spell returns a name as it is kept.
func Spell(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// Get returns the account of a name.
func (s *Store) Get(name string) (Account, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	a, found := s.named[Spell(name)]
	return a, found
}

// All are in the order of their names.
func (s *Store) All() []Account {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.SortedFunc(maps.Values(s.named), func(a, b Account) int { return strings.Compare(a.Name, b.Name) })
}

// Any says whether some account is of a sort.
func (s *Store) Any(is func(Account) bool) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, a := range s.named {
		if is(a) {
			return true
		}
	}
	return false
}

// Add makes an account. allow may refuse, and runs while nothing else changes.
func (s *Store) Add(a Account, allow func() error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	a.Name = Spell(a.Name)
	if _, taken := s.Get(a.Name); taken {
		return api.Errorf(http.StatusConflict, "there is an account %s already", a.Name)
	} else if !namePattern.MatchString(a.Name) {
		return fmt.Errorf("the name %.120q must be 1 to 100 letters, digits and inner . _ - + @", a.Name)
	} else if len(s.named) >= Most {
		return fmt.Errorf("there can be at most %d accounts", Most)
	} else if err := allow(); err != nil {
		return err
	}
	return s.save(a)
}

// Change edits an account, while nothing else changes.
func (s *Store) Change(name string, edit func(*Account) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	a, err := s.Find(name)
	if err != nil {
		return err
	}
	a.Secrets = slices.DeleteFunc(slices.Clone(a.Secrets), Secret.hasExpired)
	if err := edit(&a); err != nil {
		return err
	}
	return s.save(a)
}

// Remove ends an account with all its secrets. allow is as for Add.
func (s *Store) Remove(name string, allow func(Account) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	a, err := s.Find(name)
	if err == nil {
		err = allow(a)
	}
	if err == nil {
		err = os.Remove(s.path(a.Name))
	}
	if err == nil {
		s.index(a.Name, nil)
	}
	return err
}

// Find is Get with an error.
func (s *Store) Find(name string) (Account, error) {
	a, found := s.Get(name)
	if !found {
		return a, api.Errorf(http.StatusNotFound, "there is no account %.120q", name)
	}
	return a, nil
}

func (s *Store) save(a Account) error {
	a.Format = format
	if err := stored.Write(s.path(a.Name), a); err != nil {
		return err
	}
	s.index(a.Name, &a)
	return nil
}

func (s *Store) index(name string, a *Account) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range s.named[name].Secrets {
		delete(s.owners, secret.Hash)
	}
	if delete(s.named, name); a != nil {
		s.named[name] = *a
		for _, secret := range a.Secrets {
			s.owners[secret.Hash] = name
		}
	}
}
