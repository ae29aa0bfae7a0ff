package users

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func TestAnInterruptedRemovalDeletesNoHome(t *testing.T) {
	sshtest.NeedRoot(t)
	p, home := paths.In(t.TempDir()), t.TempDir()+"/gone"
	sshtest.WriteTo(t, home+"/thesis", "text")
	sshtest.WriteTo(t, p.Config, "head: {accounts: true}", "nodes: {n1: {}}", fmt.Sprintf("users: {gone: {uid: 10000, home: %q, removed: true}}", home))
	if err := os.Chown(home, 10000, 10000); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := DeleteHomes(ctx, p, []string{"gone"}); err == nil || ownerOf(home+"/thesis") < 0 {
		t.Errorf("the home went: %v", err)
	}
	if err := DeleteHomes(t.Context(), p, []string{"gone"}); err != nil || ownerOf(home) >= 0 {
		t.Errorf("the home stayed: %v", err)
	}
}
