package test

import (
	"strings"
	"testing"
	"time"
)

// A terminal is an interactive shell on the head.
type terminal struct{ t *testing.T }

func newTerminal(t *testing.T) terminal {
	term := terminal{t}
	term.tmux("new-session", "-d", "-x", "120", "-y", "40", "PS1='$ ' bash --norc")
	t.Cleanup(func() { term.tmux("kill-server") })
	term.shows("$")
	return term
}

func (term terminal) tmux(args ...string) string {
	return do(term.t, append([]string{"run", "tmux", "-L", term.t.Name()}, args...)...)
}

func (term terminal) types(line string) { term.tmux("send-keys", line, "Enter") }

// shows waits for text, and returns the screen.
func (term terminal) shows(text string) (screen string) {
	term.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if screen = term.tmux("capture-pane", "-p", "-J"); strings.Contains(screen, text) {
			return screen
		}
	}
	term.t.Fatalf("the screen lacks %q:\n%s", text, screen)
	return ""
}

func TestProgressAndLastLine(t *testing.T) {
	term, sleep := newTerminal(t), newSleeper()
	term.types(`huddle run -w 'n[1-4],n999' 'cat; [ $HUDDLE_RANK -lt 2 ] && exit 9; ` + string(sleep) + `'; echo code $?`)
	term.shows("waiting for n[3-4]")
	term.tmux("send-keys", "C-c")
	screen := term.shows("huddle: 0 of 5 ok; exit 9: n[1-2]; cancelled: n[3-4]; unreachable: n999\ncode 130")
	if strings.Contains(screen, "waiting") || sleep.count() > 0 {
		t.Errorf("%d sleeps are left:\n%s", sleep.count(), screen)
	}
}

func TestControlCodesAreShown(t *testing.T) {
	term := newTerminal(t)
	term.types(`huddle run -w n1 'printf "a\033[2Jb\rc\033[31mred\377"'`)
	term.shows("n1: a^[[2Jb^Mcred\\xff\nhuddle: 1 of 1 ok")
}

func TestBackgroundJobsAreNeverStopped(t *testing.T) {
	term, guarded := newTerminal(t), ownNode(t, withPassword)
	for _, flags := range []string{"-w n1", "--local 1", "--connect 'ssh %h' -w n1"} {
		term.types("clear; huddle run " + flags + " 'cat; sleep 1' & wait $!; echo code $?")
		if screen := term.shows("code 0"); strings.Contains(screen, "waiting") {
			t.Error(screen)
		}
		term.types("clear; echo $((6 * 7))")
		term.shows("42")
	}
	term.types("huddle run --sudo -w " + guarded + " true & wait $!; echo code $?")
	if screen := term.shows("code 3"); !strings.Contains(screen, "a job in the background cannot ask") {
		t.Error(screen)
	}
}

func TestSudoAsksOnce(t *testing.T) {
	term := newTerminal(t)
	nodes := strings.Join([]string{ownNode(t, withPassword), ownNode(t, withPassword), ownNode(t, withPassword)}, ",")
	const denied = withPassword + "; echo 'root ALL=(ALL) ALL' >/run/sudoers"
	for _, c := range []struct{ nodes, password, want string }{
		{"--relay all -w " + nodes, "secret", "(3)\n---------------\nroot\n"},
		{"--relay all -w " + nodes, "wrong", "on 2 other nodes, so it was not tried here"},
		// A node that denies the user says nothing against the password.
		{"-f 1 -w " + ownNode(t, denied) + "," + ownNode(t, denied) + "," + nodes, "secret", "huddle: 3 of 5 ok"},
	} {
		term.types("clear; huddle run --sudo -b --connect-timeout 5 " + c.nodes + " id -un")
		term.shows("Password for sudo on the nodes:")
		term.types(c.password)
		screen := term.shows(" ok")
		if strings.Count(screen, "Password") != 1 || strings.Contains(screen, c.password) || !strings.Contains(screen, c.want) {
			t.Error(screen)
		}
		term.types("clear; echo $((6 * 7))")
		term.shows("42")
	}
}
