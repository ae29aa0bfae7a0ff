package test

import (
	"fmt"
	"strings"
	"testing"
)

func TestFailuresAreTold(t *testing.T) {
	eachWay(t, func(t *testing.T, nodes string) {
		const command = "'case $HUDDLE_RANK in 0) exit 255;; 1) kill -KILL $$;; esac'"
		run(t, 1, "huddle run "+nodes+command).prints("", "huddle: n1: failed: exit 255\nhuddle: n2: failed: signal KILL\n")
		r := run(t, 1, "huddle run --json "+nodes+command).states(map[string]string{"n1": "failed", "n2": "failed", "n3": "ok"})
		if *r["n1"].Exit != 255 || r["n2"].Exit != nil || r["n2"].Signal != "KILL" || *r["n3"].Exit != 0 {
			t.Errorf("%+v", r)
		}
	})
}

// family is a command whose sleeps are in the background, in another process
// group, and deaf to SIGTERM.
func family(sleep sleeper) string {
	return fmt.Sprintf(`'sleep 1; %s & timeout 999 %[1]s & trap "" TERM; %[1]s'`, sleep)
}

func TestTimeoutEndsAllThatTheCommandStarted(t *testing.T) {
	eachWay(t, func(t *testing.T, nodes string) {
		sleep, detached := newSleeper(), newSleeper()
		run(t, 3, fmt.Sprintf("huddle run --json --timeout 2s %s'setsid %s >&- 2>&- &' %s", nodes, detached, family(sleep))).states(all("timeout"))
		sleep.await(t, 0)
		if left := detached.count(); left != 3 {
			t.Errorf("%d of the 3 detached processes live on", left)
		}
		// Shorter than the wait for a guard.
		run(t, 3, fmt.Sprintf("huddle run --timeout 10ms %s%s", nodes, sleep)).prints("", "huddle: n[1-3]: timeout: still running after 10ms\n")
		if left := sleep.count(); left != 0 {
			t.Errorf("%d sleeps are left", left)
		}
	})
}

func TestInterruptEndsTheCommands(t *testing.T) {
	eachWay(t, func(t *testing.T, nodes string) {
		sleep := newSleeper()
		j := start(t, "echo $$ >pid; exec huddle run --json -f 2 "+nodes+family(sleep))
		sleep.await(t, 6)
		signalRoot(t, "INT")
		j.ends(130).states(all("cancelled"))
		sleep.await(t, 0)
	})
}

func TestAKilledRootLeavesNothingRunning(t *testing.T) {
	eachWay(t, func(t *testing.T, nodes string) {
		sleep := newSleeper()
		j := start(t, "echo $$ >pid; exec huddle run "+nodes+family(sleep))
		sleep.await(t, 9)
		signalRoot(t, "KILL")
		_ = j.Wait()
		sleep.await(t, 0)
	})
}

func TestASuspendedRootReportsLost(t *testing.T) {
	eachWay(t, func(t *testing.T, nodes string) {
		sleep := newSleeper()
		j := start(t, fmt.Sprintf(`echo $$ >pid; exec huddle run --json --lost-after 2s %s'trap "exit 0" TERM; %s'`, nodes, sleep.guarded()))
		sleep.await(t, 3)
		signalRoot(t, "STOP")
		sleep.await(t, 0)
		signalRoot(t, "CONT")
		j.ends(3).states(all("lost"))
	})
}

func TestUnreachableNodes(t *testing.T) {
	off, stalls := ownNode(t, ""), ownNode(t, "setsid -f busybox nc -ll -p 2222 -e sleep 999 >/dev/null 2>&1")
	do(t, "cut", off)
	for _, w := range overSSH {
		t.Run(w.name, func(t *testing.T) {
			records := run(t, 3, fmt.Sprintf("huddle run --json --connect-timeout 2s %s -w n1,n2:9,n999,%s,%s:2222 exit 255", w.flags, off, stalls)).
				states(map[string]string{"n1": "failed", "n2": "unreachable", "n999": "unreachable", off: "unreachable", stalls: "unreachable"})
			for _, r := range records {
				if r.Stdout+r.Stderr != "" || (r.Error == "") != (r.Node == "n1") {
					t.Errorf("%+v", r)
				}
			}
			run(t, 3, "huddle ping -b "+w.flags+" -w 'n[1-2]:9,n3'").complains("huddle: n[1-2]: unreachable: ")
		})
	}
}

func TestNodesLostInMidCommand(t *testing.T) {
	for _, w := range overSSH {
		t.Run(w.name, func(t *testing.T) {
			cut, crashed, sleep := ownNode(t, ""), ownNode(t, ""), newSleeper()
			j := start(t, fmt.Sprintf("huddle run --json --lost-after 3s %s -w n1,%s,%s 'echo before; [ $HUDDLE_RANK = 0 ] && exec sleep 6; %s'",
				w.flags, cut, crashed, sleep.guarded()))
			sleep.await(t, 2)
			do(t, "cut", cut)
			do(t, "crash", crashed)
			if r := j.ends(3).states(map[string]string{"n1": "ok", cut: "lost", crashed: "lost"}); r[cut].Stdout != "before\n" {
				t.Errorf("%+v", r[cut])
			}
			sleep.await(t, 0) // on the node that is cut off, too
		})
	}
}

func TestARelayDies(t *testing.T) {
	relay, sleep := ownNode(t, ""), newSleeper()
	// n1 is running behind the relay when it dies. n2 was not started, and has another way.
	j := start(t, fmt.Sprintf("rm -f /mnt/log; huddle run --json --lost-after 2s -f 1 -w n1,n2,n3 --route 'n1,n3 via=%s' --route 'n2 via=%[1]s,n4' "+
		"'echo $HUDDLE_NODE >>/mnt/log; [ $HUDDLE_RANK != 0 ] || %s'", relay, sleep))
	sleep.await(t, 1)
	do(t, "crash", relay)
	r := j.ends(3).states(map[string]string{"n1": "lost", "n2": "ok", "n3": "unreachable"})
	if !strings.Contains(r["n3"].Error, "gateway "+relay+" is down") {
		t.Errorf("%+v", r["n3"])
	}
	run(t, 0, "cat /mnt/log").prints("n1\nn2\n", "")
	sleep.await(t, 0)
}

func TestFewDescriptors(t *testing.T) {
	run(t, 0, `for i in $(seq 300); do printf 'Host w%d\n HostName n%d\n' $i $((i % 4 + 1)); done >aliases; echo 'Host *' >>aliases; cat .ssh/config >>aliases`)
	for _, nodes := range []string{"-F aliases -w 'w[1-300]'", "--connect 'ssh -F aliases %h' -w 'w[1-80]'", "--local 300", "--local 300 --relay all"} {
		run(t, 0, "ulimit -n 256; rm -rf out; huddle run --outdir out "+nodes+" 'sleep 1; echo $HUDDLE_COUNT' && cat out/* | uniq -c | awk '{ exit $1 != $2 }'").prints("", "")
	}
	run(t, 2, "ulimit -n 20; huddle run -w n1 true").complains("ulimit -n")
}

func TestKillingSleepsDoesNotSetOffTheGuard(t *testing.T) {
	run(t, 0, "huddle run -w "+ownNode(t, "")+" 'sleep 0.5; pkill sleep; sleep 0.5; echo done >&2' 2>&1 | cut -d' ' -f2-").prints("done\n", "")
}
