package test

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// detach starts a command on a node as a user, and returns its pid there.
func detach(t *testing.T, node string, uid int, command string) string {
	t.Helper()
	const script = `echo $$; exec setpriv --reuid $0 --regid $0 --clear-groups sh -c "exec $1" >/dev/null 2>&1`
	pid := do(t, "on", node, "setsid", "-f", "sh", "-c", script, strconv.Itoa(uid), command)
	t.Cleanup(func() { _, _ = cluster.Do("on", node, "kill", "-KILL", pid) }) // most have ended
	sshtest.Eventually(t, "it to start", func() bool {
		return !strings.Contains(do(t, "on", node, "ps", "-o", "args=", pid), "exec ")
	})
	return pid
}

const labUID = 2727

func TestKillEverythingOfOnesOwn(t *testing.T) {
	sleep, nodes := newSleeper(), []string{ownNode(t, ""), ownNode(t, "")}
	set := " -w " + strings.Join(nodes, ",")
	for _, way := range []string{"", "--connect 'ssh %h' --route '" + nodes[1] + " via=" + nodes[0] + "'"} {
		mine := detach(t, nodes[0], labUID, string(sleep))
		detach(t, nodes[1], labUID, string(sleep))
		j := run(t, 0, "huddle kill --yes -9 --owner lab "+way+set)
		if out := j.stdout.String(); strings.Count(out, "\n") != 3 || strings.Count(out, string(sleep)) != 2 || !strings.Contains(out, nodes[0]+":"+mine+" ") {
			t.Errorf("%s matched:\n%s", way, out)
		}
		sleep.await(t, 0)
	}

	mine, roots := detach(t, nodes[0], labUID, string(sleep)), detach(t, nodes[1], 0, string(sleep))
	j := run(t, 3, fmt.Sprintf("huddle kill %s:%s %s:%s n999:5", nodes[0], mine, nodes[1], roots))
	j.complains(nodes[1] + ":" + roots + ": failed: operation not permitted\nhuddle: n999:5: unreachable: ")
	sleep.await(t, 1)
}

func TestPsAgreesWithProcpsAndSeesDirectoryUsers(t *testing.T) {
	node := ownNode(t, `printf '#!/bin/sh\ncase "$*" in *4242*|*carol*) echo carol:x:4242:1::/:/bin/sh;; esac\n' | replace /usr/bin/getent`)
	pid := detach(t, node, 4242, `awk 'BEGIN { for (; i < 3e5; i++) a[i] = i; for (; i < 2e7; i++); system("kill -STOP $PPID") }'`)
	procps := func(field string) string { return do(t, "on", node, "ps", "-o", field+"=", pid) }
	sshtest.Eventually(t, "it to stop", func() bool { return procps("state") == "T" })
	figure := func(field string) float64 {
		value, _ := strconv.ParseFloat(procps(field), 64)
		return value
	}

	var got struct {
		Processes []struct {
			ID, User, State string
			CPU             float64 `json:"cpu_percent"`
			Memory          float64 `json:"memory_percent"`
			RSS             float64 `json:"rss_bytes"`
		}
	}
	most := figure("%cpu")
	j := run(t, 0, "huddle ps --json --owner carol --name awk -w "+node)
	if err := json.Unmarshal(j.stdout.Bytes(), &got); err != nil || len(got.Processes) != 1 {
		t.Fatal(err, &j.stdout)
	}
	p, least := got.Processes[0], figure("%cpu")
	if p.ID != node+":"+pid || p.User != "carol" || p.State != "T" || p.RSS != 1024*figure("rss") ||
		math.Abs(p.Memory-figure("%mem")) > 0.11 || p.CPU < least-0.01 || p.CPU > most+0.11 {
		t.Errorf("got %+v; procps has %s, and %v%% of a core before", p, procps("rss=,%mem=,%cpu"), most)
	}
	if out := run(t, 0, "huddle top --json -d 0.2 -w "+node).stdout.String(); !strings.Contains(out, `"users":["carol"]`) {
		t.Error(out)
	}
}

func TestKillAsksAndSignalsOnlyWhatItShowed(t *testing.T) {
	term, sleep, node := newTerminal(t), newSleeper(), ownNode(t, "")
	reused, other := detach(t, node, labUID, string(sleep)), detach(t, node, labUID, string(sleep))
	term.types("huddle kill --name sleep -w " + node + " >/dev/null; echo code $?")
	term.shows(string(sleep) + "\nSend TERM to these 2 processes on " + node + "? [y/N]")
	term.types("")
	term.shows("nothing was signalled\ncode 1")
	sleep.await(t, 2)

	term.types("clear; huddle kill --name sleep -w " + node + "; echo ended with $?")
	sshtest.Eventually(t, "the question", func() bool { return !strings.Contains(term.shows("[y/N]"), "code 1") })
	do(t, "on", node, "sh", "-c", `kill $0; while [ -e /proc/$0 ]; do sleep 0.01; done
		echo $(($0 - 1)) >/proc/sys/kernel/ns_last_pid
		setpriv --reuid 2727 $1 >/dev/null 2>&1 & [ $! = $0 ]`, reused, string(sleep))
	sleep.await(t, 2)
	term.types("y")
	term.shows(node + ":" + reused + ": failed: it has ended, and another process has its pid\nhuddle: sent TERM to 1 of 2, on " + node + "\nended with 1")
	sleep.await(t, 1)
	if left := do(t, "on", node, "pgrep", "-xf", string(sleep)); left != reused {
		t.Errorf("%s is left; %s was new, and %s was shown", left, reused, other)
	}
}

// matches waits for the screen to match a pattern.
func (term terminal) matches(pattern string) {
	term.t.Helper()
	screen, wanted := "", regexp.MustCompile(pattern)
	defer func() {
		if !wanted.MatchString(screen) {
			term.t.Log(screen)
		}
	}()
	sshtest.Eventually(term.t, pattern, func() bool {
		screen = term.tmux("capture-pane", "-p")
		return wanted.MatchString(screen)
	})
}

func TestTopFollowsNodes(t *testing.T) {
	term, sleep, node := newTerminal(t), newSleeper(), ownNode(t, "")
	pid := detach(t, node, labUID, string(sleep))
	term.types("huddle top -d 0.2 --lost-after 4 --connect-timeout 2 -w n1,n999," + node + "; echo code $?")
	live := `\n` + node + ` +ok( +[0-9.]+[KMGT]?){7} +1 lab\n`
	term.matches(`^2 of 3 ok; unreachable: n999\n(?s:.*)\nn999 +unreachable( +-){8} \w.*` + live)

	term.tmux("send-keys", "r")
	term.matches(`WHO\n` + node + ` .*\nn999 .*\nn1 `)
	term.tmux("send-keys", "Enter")
	term.matches(`^` + node + `: ok, \d+ processes\n(?s:.*)\n` + node + ":" + pid + ` +lab +S +0.0 .*` + string(sleep))
	term.tmux("send-keys", "Escape")
	term.shows("WHO")

	do(t, "cut", node)
	term.matches(`\n` + node + ` +stale \d+s +[0-9.]+ `)
	term.matches(`\nn1 +ok `)
	term.matches(`\n` + node + ` +lost \d+s( +-){8} \w`)
	do(t, "heal", node)
	term.matches(`\n` + node + ` +ok( +[0-9.]+[KMGT]?){8}`)

	term.tmux("resize-window", "-x", "30", "-y", "4")
	term.tmux("send-keys", "End")
	term.matches(`^.*\nNODE .*\nn1 .*\n3/3 by node, reversed`)
	term.tmux("send-keys", "q")
	term.shows("code 0")
}

func TestTopGivesTheTerminalBack(t *testing.T) {
	term := newTerminal(t)
	restored := func(text string) {
		t.Helper()
		term.shows(text)
		if got := term.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}"); got != "0 1 1" {
			t.Errorf("after %s the other screen, the cursor and wrapping are %s", text, got)
		}
	}
	// Through sh, since bash would repair the terminal's modes.
	const top = `sh -c 'trap : INT QUIT; sh -c "echo \$\$ >top.pid; exec huddle top -w n1"; echo "$0: $? $(stty -a | grep -c " icanon .* echo ")"' `
	for _, key := range []string{"C-c", `C-\`, "TERM"} {
		term.types(top + "'" + key + "'")
		term.shows("1 of 1 ok")
		if key == "TERM" {
			do(t, "run", "sh", "-c", "kill $(cat top.pid)")
		} else {
			term.tmux("send-keys", key)
		}
		restored(key + ": 130 1")
	}

	term.types("huddle top --sudo -w " + ownNode(t, withPassword))
	restored("Password for sudo on the nodes:")
	term.types("secret")
	term.shows("1 of 1 ok")
	term.tmux("send-keys", "C-z")
	restored("Stopped")
	term.types("fg; echo code $?")
	term.shows("1 of 1 ok")
	term.tmux("send-keys", "q")
	restored("code 0")
}
