package keys_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/keys"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func TestAllWhoOpenGetTheSameKeys(t *testing.T) {
	p, opened := paths.In(t.TempDir()), make([]*keys.Keys, 8)
	var openers sync.WaitGroup
	for i := range opened {
		openers.Go(func() { opened[i], _ = keys.Open(p) })
	}
	openers.Wait()
	first := opened[0]
	for _, k := range opened {
		if k == nil || k.Authority != first.Authority || k.Login != first.Login || k.HeadKey != first.HeadKey || k.Login == k.Authority {
			t.Fatal("the keys differ")
		}
	}
	// ssh-keygen refuses a file that others can read.
	if public := sshtest.Run(t, "ssh-keygen", "-y", "-f", first.LoginFile); !strings.HasPrefix(public, first.Login+" ") {
		t.Errorf("ssh reads %s", public)
	}
}

func TestADamagedKeyIsNotReplaced(t *testing.T) {
	p := paths.In(t.TempDir())
	path := filepath.Join(p.InState("keys"), "authority")
	sshtest.WriteTo(t, path, "rubbish")
	if _, err := keys.Open(p); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	}
	if text, _ := os.ReadFile(path); string(text) != "rubbish\n" {
		t.Errorf("it now holds %q", text)
	}
}
