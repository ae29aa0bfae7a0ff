package site

import (
	"os"
	"os/signal"
	"syscall"
	"testing"
)

// TestConsole shares one cluster between its parts, since that takes the longest. With
// HUDDLE_TEST_STAY set it only starts that, for use by hand, and waits for a signal.
func TestConsole(t *testing.T) {
	c := newConsole(t, applications)
	if os.Getenv("HUDDLE_TEST_STAY") != "" {
		stay, release := signal.NotifyContext(t.Context(), syscall.SIGINT, syscall.SIGTERM)
		defer release()
		t.Logf("process %d serves %s to admin, visitor, ann and bob, whose password is %q", os.Getpid(), c.url, password)
		<-stay.Done()
		return
	}
	for _, part := range []struct {
		name string
		run  func(*console)
	}{
		{"uids", (*console).checkUIDs},
		{"browser", (*console).checkBrowser},
		{"roles", (*console).checkRoles},
		{"files", (*console).checkOthersFiles},
		{"editor", (*console).checkEditor},
		{"accounts", (*console).checkAccounts},
		{"sign-on", (*console).checkSignOn},
		{"jobs", (*console).checkJobs},
		{"admin", (*console).checkAdministration},
		{"restart", (*console).checkRestart},
	} {
		t.Run(part.name, func(t *testing.T) { part.run(c.with(t)) })
	}
}
