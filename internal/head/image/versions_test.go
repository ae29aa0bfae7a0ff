package image

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

func add(t *testing.T, s Store) error {
	_, err := s.Add(t.Context(), Version{Image: "x"}, func(v *Version) error {
		text := fmt.Append(nil, v.Number)
		return errors.Join(os.WriteFile(v.Root(), text, 0o600), os.WriteFile(v.Kernel(), text, 0o600))
	})
	return err
}

// wantKept compares the versions, with a star after the current one, and sees that only they have folders.
func wantKept(t *testing.T, s Store, want ...string) {
	t.Helper()
	versions, err := s.List()
	check(t, err)
	var got []string
	for _, v := range versions {
		got = append(got, fmt.Sprint(v.Number)+map[bool]string{true: "*"}[v.IsCurrent()])
	}
	entries, _ := os.ReadDir(s.Paths.InState("images/x"))
	if !slices.Equal(got, want) || len(entries) != len(want)+2 {
		t.Fatalf("got %q in %v, want %q", got, entries, want)
	}
}

func TestVersionsAreKeptWhileANodeMayWantThem(t *testing.T) {
	s := Store{Paths: paths.In(t.TempDir())}
	nodes, err := board.Open(s.Paths)
	check(t, err)
	for _, node := range []string{"n1", "n2"} {
		nodes.Update(node, func(r *board.Record) { r.Image, r.Version = "x", 2 })
	}
	check(t, nodes.Close())
	synctest.Test(t, func(t *testing.T) {
		for range 7 {
			check(t, add(t, s))
		}
		wantKept(t, s, "1", "2", "3", "4", "5", "6", "7*")
		rollback := func(number int) error { _, err := s.Rollback(t.Context(), "x", number); return err }
		check(t, rollback(1))
		wantError(t, rollback(0), "no version before 1")
		time.Sleep(2 * bootTime)
		check(t, add(t, s))
		wantKept(t, s, "1", "2", "5", "6", "7", "8*")
		time.Sleep(2 * bootTime)
		check(t, rollback(0))
		wantKept(t, s, "2", "5", "6", "7*", "8")
		wantError(t, rollback(3), "no version 3")

		wantError(t, s.Remove(t.Context(), "x", 7, true), "the current one")
		wantError(t, s.Remove(t.Context(), "x", 2, false), "n[1-2] booted")
		wantError(t, s.Remove(t.Context(), "x", 0, false), "n[1-2] booted")
		check(t, s.Remove(t.Context(), "x", 8, false))
		wantKept(t, s, "2", "5", "6", "7*")
		check(t, s.Remove(t.Context(), "x", 0, true))
		if _, err := s.Current("x"); !errors.Is(err, ErrNotBuilt) {
			t.Errorf("got %v", err)
		}
		check(t, add(t, s))
		wantKept(t, s, "9*")
	})
}

func TestReadersSeeWholeVersionsWhileOthersAreAdded(t *testing.T) {
	s := Store{Paths: paths.In(t.TempDir())}
	check(t, add(t, s))
	var writers errgroup.Group
	for range 5 {
		writers.Go(func() error { return add(t, s) })
	}
	done := make(chan error, 1)
	go func() { done <- writers.Wait() }()
	for len(done) == 0 {
		v, err := s.Current("x")
		check(t, err)
		for _, path := range []string{v.Root(), v.Kernel()} {
			if text, err := os.ReadFile(path); string(text) != fmt.Sprint(v.Number) {
				t.Fatalf("%s has %q: %v", path, text, err)
			}
		}
	}
	check(t, <-done)
	wantKept(t, s, "1", "2", "3", "4", "5", "6*")
}

func TestWhatADeadWriterLeftIsSwept(t *testing.T) {
	s := Store{Paths: paths.In(t.TempDir())}
	check(t, add(t, s))
	for _, left := range []string{"x/2/half", "x/work-1/root", "other/work-2/root"} {
		check(t, os.MkdirAll(s.Paths.InState("images/"+left), 0o700))
	}
	_, err := s.Get("x", 2)
	wantError(t, err, "no version 2")
	check(t, add(t, s))
	wantKept(t, s, "1", "2*")
	if left, _ := filepath.Glob(s.Paths.InState("images/*/*/[hr][ao][lo][ft]")); len(left) > 0 {
		t.Errorf("%q are left", left)
	}
}

func TestAnIndexThatCannotBeReadCostsNoVersion(t *testing.T) {
	s := Store{Paths: paths.In(t.TempDir())}
	check(t, add(t, s))
	for text, cause := range map[string]string{`{"format":2,"versions":{}}`: "newer Huddle", "": "damaged", `{"versions":[null]}`: "damaged"} {
		check(t, os.WriteFile(s.Paths.InState("images/x/"+indexFile), []byte(text), 0o600))
		wantError(t, add(t, s), cause)
		_, err := os.Stat(s.Paths.InState("images/x/1/kernel"))
		check(t, err)
	}
}
