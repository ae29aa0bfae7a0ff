package test

import "testing"

func TestAnEditedFileIsAnotherLogin(t *testing.T) {
	s := newStand(t)
	s.setUp += "export F=$PWD/$TMPDIR/file; "
	s.run(0, "echo Include $F >$F.outer")
	for _, c := range []struct{ flags, prefix string }{
		{`--connect "ssh -F ~/$TMPDIR/file %h"`, "HostName "},
		{`--connect 'ssh -F$F.outer %h'`, "HostName "},
		{`--connect 'ssh -o SetEnv=A=%h $(cat "$F")'`, ""},
		{`-o HostKeyAlias=n1 -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o 'ProxyCommand ssh -F $F.outer -W localhost:22 %h'`, "HostName "},
	} {
		flags := " -w x " + c.flags
		s.run(0, "echo "+c.prefix+"n1 >$F; huddle up"+flags)
		if !s.borrows(flags) {
			t.Errorf("%s logs in again", flags)
		}
		s.run(0, "echo "+c.prefix+"n2 >$F; huddle run -N"+flags+" hostname").prints("n2\n", "")
	}
}

func TestARelayIsTrustedOnlyWhereItIsNamed(t *testing.T) {
	s := newStand(t)
	// Only the relay can reach n2.
	const connect = ` --connect '[ %h = n1 -o $(hostname) = n1 ] && ssh %h' -w n2 `
	s.run(0, "huddle up --relay n1"+connect+"; huddle status | grep -q 'n1: relay'")
	if !s.borrows("--relay n1"+connect) || !s.borrows("-g up") {
		t.Error("a command that allows the relay logs in again")
	}
	s.run(3, "huddle run"+connect+"true")
	s.run(3, "huddle up"+connect)
}

func TestARevokedKeyIsRefusedAfterUp(t *testing.T) {
	s := newStand(t)
	const flags = " -o StrictHostKeyChecking=accept-new -o GlobalKnownHostsFile=none -o UserKnownHostsFile=$TMPDIR/known -w n1 "
	agent := s.output("huddle up" + flags + "&& huddle run -N -g up 'echo $PPID'")
	for _, other := range []string{"-o PubkeyAcceptedAlgorithms=ssh-ed25519", "-o CASignatureAlgorithms=ssh-ed25519", "-o IdentityAgent=none"} {
		if s.borrows(other + flags) {
			t.Errorf("%s does not log in again", other)
		}
	}
	// The command's own paths begin in its own folder.
	s.run(0, "export TMPDIR=$PWD/$TMPDIR; cd $TMPDIR; huddle run -g up -o UserKnownHostsFile=./other true && test -s other")
	s.run(3, "sed 's/^/@revoked /' $TMPDIR/other >>$TMPDIR/known; huddle run"+flags+"true").complains("revoked")
	do(t, "on", "n1", "kill", agent)
	s.awaitStatus("revoked")
}

func TestDownTakesOutWhatItNames(t *testing.T) {
	s := newStand(t)
	s.run(0, "huddle up -w n1,n1:22,n2 && huddle down -x n1:22 && huddle nodes fold @up").prints("n1:22\n", "")
	s.run(2, "huddle down -w n1 -x n1:22")
	s.run(0, "huddle down -w n1; ! huddle status")
}

func TestDownEndsWorkOnReplacedLoginsAndTrees(t *testing.T) {
	s, sleep := newStand(t), newSleeper()
	s.run(0, "cp bin/huddle $TMPDIR/new; echo >>$TMPDIR/new; huddle up --local 4")
	j := s.start("huddle run --json --local 3 " + string(sleep))
	sleep.await(t, 3)
	s.run(0, "huddle up --local 1 --lost-after 20 && huddle down -w n1")
	sleep.await(t, 2)
	s.run(0, "$TMPDIR/new down -w n2")
	sleep.await(t, 1)
	s.run(0, "$TMPDIR/new down")
	j.ends(3).states(all("lost"))

	s.run(0, "huddle up --local 1; kill -KILL $(holder); huddle down; ! ls $TMPDIR/huddle-tree-* | grep -v lock")
}

func TestLaterLoginsUseTheLastUpsSSHAgent(t *testing.T) {
	s := newStand(t)
	s.setUp += `agent() { eval $(TMPDIR=/tmp ssh-agent) >/dev/null; ssh-add -q; }; `
	const up = "huddle up -o IdentityFile=none -w n1"
	s.run(0, "agent; "+up+"; ssh-agent -k")
	second := s.output("agent; " + up + "; echo $SSH_AGENT_PID")
	t.Cleanup(func() { s.run(0, "kill "+second) })
	do(t, "on", "n1", "kill", s.output("huddle run -N -g up 'echo $PPID'"))
	s.awaitStatus("n1: up")
	// Another program takes over, from a session that has no agent.
	s.run(0, "cp bin/huddle $TMPDIR/new; echo >>$TMPDIR/new; $TMPDIR/new status; while $TMPDIR/new status | grep joining; do :; done; $TMPDIR/new status")
	s.run(0, `ssh n1 "rm /tmp/huddle-lab/*$(sha256sum <$TMPDIR/new | head -c 8)*"`)
}

func TestWorkBeginsInTheFolderThatReplacedTheHome(t *testing.T) {
	s := newStand(t)
	s.setUp += "home=$(echo $TMPDIR/huddle-local-*/n1); "
	s.run(0, "huddle up --local 1; echo sent >$TMPDIR/file")
	const replace = "rm -rf $home.old; mv $home $home.old; cp -a $home.old $home; "
	s.run(0, replace+"huddle run -g up touch made && test -e $home/made")
	s.run(0, replace+"huddle put -g up $TMPDIR/file . && test -e $home/file")
}

func TestTheTreeCanBePassedBy(t *testing.T) {
	s := newStand(t)
	s.run(0, "huddle up -w n1")
	if s.setUp += "export HUDDLE_TREE=off; "; s.borrows("-g up") {
		t.Error("the tree was used")
	}
}

func TestASuspendedCommandTimesOut(t *testing.T) {
	s, sleep := newStand(t), newSleeper()
	s.run(0, "huddle up -w n1")
	j := s.start("echo $$ >pid; exec huddle run --json --timeout 3 -g up " + string(sleep))
	sleep.await(t, 1)
	signalRoot(t, "STOP")
	sleep.await(t, 0)
	signalRoot(t, "CONT")
	j.ends(3).states(map[string]string{"n1": "timeout"})
}
