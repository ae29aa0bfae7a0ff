package accounts

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

func open(t *testing.T, folder string) *Store {
	t.Helper()
	s, err := Open(folder, func(note string) { t.Error(note) })
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func add(s *Store, name string) error {
	return s.Add(Account{Caller: api.Caller{Name: name, Role: api.Guest}}, func() error { return nil })
}

func TestSecretsHoldUntilTheyExpireAndAreNotStored(t *testing.T) {
	folder := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		s, token := open(t, folder), ""
		if err := errors.Join(add(s, " Ann "), s.Change("ANN", func(a *Account) error { token = a.Issue(Token, "", time.Hour); return nil })); err != nil {
			t.Fatal(err)
		}
		if text, _ := os.ReadFile(filepath.Join(folder, "ann.json")); len(text) == 0 || strings.Contains(string(text), token) {
			t.Errorf("stored: %s", text)
		}
		s = open(t, folder)
		if a, holds := s.Holder(Token, token); !holds || a.Name != "ann" {
			t.Errorf("after opening again: %v, %v", a, holds)
		}
		for kind, text := range map[Kind]string{SignIn: token, Link: token, Token: ""} {
			if _, holds := s.Holder(kind, text); holds {
				t.Errorf("%q passes for a %s", text, kind)
			}
		}
		time.Sleep(time.Hour)
		if _, holds := s.Holder(Token, token); holds {
			t.Error("it has not expired")
		}
	})
}

func TestARefusedChangeLeavesNoTrace(t *testing.T) {
	s, token := open(t, t.TempDir()), ""
	if err := add(s, "ann"); err != nil {
		t.Fatal(err)
	}
	err := s.Change("ann", func(a *Account) error { a.Role, token = api.Admin, a.Issue(Token, "", time.Hour); return os.ErrInvalid })
	a, _ := s.Get("ann")
	if _, holds := s.Holder(Token, token); err == nil || holds || a.Role != api.Guest {
		t.Errorf("%v, %v, %v", err, holds, a)
	}
	for _, name := range []string{"", "ann", "../ann", ".ann", "a/b", "a b", "-rf", strings.Repeat("a", 101)} {
		if add(s, name) == nil {
			t.Errorf("%q was added", name)
		}
	}
}

func TestADamagedAccountStopsNoOtherAndANewerOneStopsAll(t *testing.T) {
	folder, notes := t.TempDir(), 0
	if err := errors.Join(add(open(t, folder), "ann"), os.WriteFile(folder+"/bob.json", []byte(`{"form`), 0o600)); err != nil {
		t.Fatal(err)
	}
	if s, err := Open(folder, func(string) { notes++ }); err != nil || notes != 1 || len(s.All()) != 1 {
		t.Errorf("%v, with %d notes", err, notes)
	}
	err := os.WriteFile(folder+"/bob.json", []byte(`{"format":2}`), 0o600)
	if _, openErr := Open(folder, nil); err != nil || !strings.Contains(fmt.Sprint(openErr), "newer") {
		t.Error(err, openErr)
	}
}

func TestPasswords(t *testing.T) {
	h, err := NewHash("caf\u00e9 au lait")
	if err != nil || !h.Matches("cafe\u0301 au lait") || h.Matches("cafe au lait") || (*Hash)(nil).Matches("") {
		t.Error(h, err)
	}
	if _, err := NewHash("too short"); err == nil {
		t.Error("nine characters will do")
	}
}

func TestGuessingIsLimitedWithoutLockingTheOwnerOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a Attempts
		allowed := func(tries int, right bool, who func(int) (name, from string)) (count int) {
			for i := range tries {
				name, from := who(i)
				_, _ = a.Try(name, from, func() bool { count++; return right })
			}
			return count
		}
		guesser := func(i int) (string, string) { return []string{"ann", " ANN"}[i%2], fmt.Sprintf("2001:db8::%x", i) }
		got := []int{
			allowed(200, false, guesser),
			allowed(200, true, func(int) (string, string) { return "ann", "192.0.2.1" }),
			allowed(200, false, func(i int) (string, string) { return "bob", fmt.Sprint("198.51.100.", i) }),
			allowed(200, false, func(i int) (string, string) { return fmt.Sprint("user", i), "192.0.2.2" }),
		}
		time.Sleep(time.Minute)
		if got = append(got, allowed(200, false, guesser)); fmt.Sprint(got) != "[5 200 50 100 1]" {
			t.Error(got)
		}
	})
}
