package stored

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyKnownFormatsAreRead(t *testing.T) {
	type record struct{ Format, Count int }
	path, got := filepath.Join(t.TempDir(), "record"), record{Count: 7}
	if err := Read(path, 2, &got); err != nil || got.Count != 7 {
		t.Fatalf("a missing file gave %v, %v", got, err)
	}
	if err := errors.Join(Write(path, record{1, 8}), Read(path, 2, &got)); err != nil || got.Count != 8 {
		t.Fatalf("an older format gave %v, %v", got, err)
	}
	for text, want := range map[string]string{`{"format":3}`: "newer", `{}`: "damaged", `{"format":1,"count":"x"}`: "damaged", "": "damaged"} {
		if err := errors.Join(os.WriteFile(path, []byte(text), 0o600), Read(path, 2, &got)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestALockWaitsUntilCancelledOrFree(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	held, err := TryLock(path)
	if err != nil {
		t.Fatal(err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Lock(ended, path); !errors.Is(err, context.Canceled) {
		t.Fatalf("a held lock gave %v", err)
	}
	go held.Close()
	next, err := Lock(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	next.Close()
}
