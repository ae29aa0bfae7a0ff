package test

import (
	"fmt"
	"strings"
	"testing"
)

func (term terminal) presses(keys ...string) { term.tmux(append([]string{"send-keys"}, keys...)...) }

// answers types a line on an empty screen, and waits for text.
func (term terminal) answers(line, text string) string {
	term.t.Helper()
	term.presses("C-l", line, "Enter")
	return term.shows(text)
}

// leaves checks how the shell that enter began has ended, and that the terminal is as before.
func (term terminal) leaves(code int) {
	term.t.Helper()
	term.shows(fmt.Sprintf("code %d, restored", code))
}

func (term terminal) enter(flags string) {
	term.types(`clear; modes=$(stty -g); sh -c 'echo $$ >pid; exec "$@"' - huddle shell ` + flags + `; echo code $?, $([ $modes = $(stty -g) ] && echo restored)`)
}

func TestShellScriptsEachWay(t *testing.T) {
	eachWay(t, func(t *testing.T, nodes string) {
		run(t, 1, `printf '%s\n' 'cd /usr; x=$HUDDLE_COUNT' 'echo $x $PWD; exit 5' | huddle shell `+nodes).
			prints(gathered("n[1-3]", 3, "3 /usr\n"), "huddle: n[1-3]: failed: exit 5\n")
	})
}

func TestShellWhateverTheLoginShell(t *testing.T) {
	tcsh := ownNode(t, "shell /bin/tcsh; echo 'echo noise; setenv mine yes' >/home/lab/.cshrc")
	fish := ownNode(t, "shell /usr/bin/fish; mkdir -p /etc/fish; echo 'set -x mine yes' | replace /etc/fish/config.fish")
	bash := ownNode(t, "shell /bin/bash; echo 'echo noise; cd /nowhere; mine=yes; cd() { builtin cd $1; }' >/home/lab/.bashrc")
	bare := ownNode(t, "mount --bind /dev/null /bin/bash; wrapper 'mine=yes exec'")
	nodes := strings.Join([]string{tcsh, fish, bash, bare}, ",")
	j := run(t, 1, `printf '%s\n' 'cd /usr; a=1; export b=2; umask 027' 'cd nowhere; echo danger' 'cd /usr' 'echo $mine $a $(printenv b) $PWD $(umask)' |
		huddle shell -w `+nodes)
	if !strings.HasSuffix(j.stdout.String(), "(4)\n---------------\nyes 1 2 /usr 0027\n") || strings.Count(j.stdout.String(), "\n") != 4 {
		t.Error(&j.stdout, &j.stderr)
	}
	j.complains(tcsh + ": your login shell is tcsh, but these lines go to bash")
}

func TestShellPrompt(t *testing.T) {
	term, sleep := newTerminal(t), newSleeper()
	term.enter("-w 'n[1-3]'")
	term.shows("n[1-3]:/home/lab>")
	term.types("cd /usr; x=kept; while :; do " + string(sleep) + "; done")
	sleep.await(t, 3)
	term.shows("waiting for n[1-3]")
	term.presses("C-c")
	term.shows("cancelled: n[1-3]\nn[1-3]:/usr>")
	sleep.await(t, 0)

	term.presses("x=discarded", "C-c")
	term.shows("x=discarded^C\nn[1-3]:/usr>")
	term.answers("echo )", "syntax error near unexpected token `)'\nn[1-3]:/usr>")
	term.answers("cd nowhere", "exit 1: n[1-3]\nn[1-3]:/usr>")
	term.answers("true; exit 4", "exit 4: n[1-3]\nn[1-3]:/usr>")
	term.presses("C-l", "cho $x", "Home", "e", "End", " $PWD", "Enter")
	term.shows(gathered("n[1-3]", 3, "kept /usr\nn[1-3]:/usr>"))
	term.answers(":stream echo early; "+string(sleep), "n2: early")
	term.presses("C-c")
	term.shows("cancelled: n[1-3]\nn[1-3]:/usr>")
	// What is pasted after a cd cannot wait to see it fail.
	term.answers("cd nowhere\recho danger", "n[1-3], 3 held>")
	term.presses("C-d")
	term.leaves(0)

	term.enter("--local 2")
	term.shows("n[1-2] in 2 folders>")
	term.presses("Up", "Up")
	term.shows("folders> cd nowhere")
	signalRoot(t, "TERM")
	term.leaves(130)
}

func TestShellReachesALostNodeAgain(t *testing.T) {
	term, node, sleep := newTerminal(t), ownNode(t, ""), newSleeper()
	term.enter("--lost-after 3 --connect-timeout 3 -w n1," + node)
	term.shows(":/home/lab>")
	term.answers("cd /usr; x=kept", ":/usr>")
	term.types("[ $HUDDLE_RANK = 0 ] || " + string(sleep))
	sleep.await(t, 1)
	do(t, "cut", node)
	term.shows("lost: " + node)
	term.answers("cd /etc; y=missed", ":/etc, 1 down>")
	do(t, "heal", node)
	sleep.await(t, 0)
	for screen := ""; !strings.Contains(screen, "reached again"); {
		term.answers(":help", "Ctrl-D")
		screen = term.answers("echo $((6 * 7)) ${x} $PWD", "42 kept /etc\n")
	}
	term.shows("(2)\n---------------\n42 kept /etc\n")
	term.answers("echo $y", node+": failed: held, since it missed the line that set $y")
}

func TestShellOnOneNodeIsATerminal(t *testing.T) {
	term, sleep := newTerminal(t), newSleeper()
	begin := func(flags string) {
		term.enter(flags)
		term.shows("$")
		term.types(`PS1='there> '; echo $0 on $(hostname) $(stty size) $((6 * 7))`)
		term.shows(" 42\n")
	}
	begin("-w n1")
	term.shows("-sh on n1 40 120")
	term.tmux("resize-window", "-x", "100", "-y", "30")
	term.types(`until [ "$(stty size)" = '30 100' ]; do sleep 0.1; done; clear; tput cols`)
	term.shows("100\nthere>")
	term.types("top")
	term.shows("load average")
	term.presses("q")
	term.shows("there>")
	term.types(string(sleep))
	sleep.await(t, 1)
	term.presses("C-z")
	term.shows("Stopped")
	term.types("clear; fg")
	term.shows(string(sleep))
	term.presses("C-c")
	sleep.await(t, 0)
	// A job that keeps the terminal open does not keep the session, and no output is cut.
	term.types("sleep 5 & seq 20000; exit 7")
	term.shows("20000\ncode 7")
	term.leaves(7)

	for _, signal := range []string{"TERM", "KILL"} {
		begin("-w n1")
		term.types(string(sleep) + " & " + string(sleep))
		sleep.await(t, 2)
		signalRoot(t, signal)
		sleep.await(t, 0)
		if signal == "TERM" {
			term.leaves(130)
		}
	}
}

func TestShellTerminalOnALostNode(t *testing.T) {
	term, node, sleep := newTerminal(t), ownNode(t, ""), newSleeper()
	term.enter("-w n999")
	term.leaves(3)
	term.enter("--lost-after 2 -w " + node)
	term.shows("$")
	term.types("tput smcup; " + string(sleep))
	sleep.await(t, 1)
	do(t, "cut", node)
	term.shows(node + ": lost: ")
	term.leaves(3)
	sleep.await(t, 0)
	if on := term.tmux("display", "-p", "#{alternate_on}"); strings.TrimSpace(on) != "0" {
		t.Error("the second screen is still on")
	}
}

func TestShellTerminalHasUsualTimers(t *testing.T) {
	term, s := newTerminal(t), newStand(t)
	slack := s.output("huddle up -w n1 && huddle run -N -w n1 cat /proc/self/timerslack_ns")
	term.types(s.setUp + "clear; PS1='head> '")
	term.shows("head>")
	term.enter("-w n1")
	term.shows("$")
	term.types("echo slack $(cat /proc/self/timerslack_ns).")
	term.shows("slack " + slack + ".")
}
