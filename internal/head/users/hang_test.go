package users

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func TestAHungServerOfHomesHoldsNoLock(t *testing.T) {
	if !sshtest.Secluded(t) {
		return
	}
	// A FUSE mount whose server never speaks hangs as NFS does.
	server, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err := cmp.Or(err, os.Mkdir("/run/homes", 0o755),
		unix.Mount("server", "/run/homes", "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", server))); err != nil {
		t.Fatal(err)
	}
	defer unix.Close(server)
	homePatience = 50 * time.Millisecond
	store := applied.Store{Paths: paths.In(t.TempDir())}
	sshtest.WriteTo(t, store.Paths.Config, "head: {homes: /run/homes}", "nodes: {n1: {}}", "users: {early: {uid: 54321}}")
	if _, err := Add(t.Context(), store, []Request{{Name: "newcomer"}}, Options{}); !errors.Is(err, errHung) {
		t.Errorf("adding: %v", err)
	}
	c, err := store.Current()
	if err != nil || len(c.Users) != 1 {
		t.Fatal(c, err)
	}
	if err := Vet(t.Context(), store.Paths, nil, c); !errors.Is(err, errHung) {
		t.Errorf("vetting: %v", err)
	}
	if err := new(ledger).furnish(t.Context(), &c.Users[0]); err == nil || !strings.Contains(err.Error(), "/run/homes/early: the server") {
		t.Errorf("furnishing: %v", err)
	}
}

func TestWaitingForTheLockCanBeInterrupted(t *testing.T) {
	p := paths.In(t.TempDir())
	sshtest.WriteTo(t, p.Config, "nodes: {n1: {}}")
	_, held, err := hold(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Settle(ctx, p); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestServeCanSeeThatACommandIsAtWork(t *testing.T) {
	p := paths.In(t.TempDir())
	sshtest.WriteTo(t, p.Config, "name: a")
	_, held, err := hold(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	during := IsSettling(p)
	if held.Close(); !during || IsSettling(p) {
		t.Errorf("it is %t during the work, and %t after", during, IsSettling(p))
	}
}
