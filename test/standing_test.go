package test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/deploy"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// A stand runs lines with a $TMPDIR, and so a standing tree, of its own.
type stand struct {
	t     *testing.T
	setUp string
}

// newStand's folder is too long for a socket's address, and relative.
func newStand(t *testing.T) stand {
	folder := t.Name() + strings.Repeat("-", 100)
	s := stand{t, "export TMPDIR=" + folder + `; holder() { huddle status --json | sed -n '1s/.*"pid":\(.*\)}/\1/p'; }; `}
	run(t, 0, "mkdir "+folder)
	t.Cleanup(func() { s.run(0, "huddle down && rm -r $TMPDIR") })
	return s
}

func (s stand) run(code int, line string) *job {
	s.t.Helper()
	return run(s.t, code, s.setUp+line)
}

func (s stand) start(line string) *job { return start(s.t, s.setUp+line) }

func (s stand) output(line string) string {
	s.t.Helper()
	return strings.TrimSpace(s.run(0, line).stdout.String())
}

// borrows reports whether two commands with these flags come in by one connection.
func (s stand) borrows(flags string) bool {
	s.t.Helper()
	line := "huddle run -f 1 " + flags + " printenv SSH_CONNECTION"
	first := s.output(line)
	return s.output(line) == first
}

func (s stand) awaitStatus(text string) {
	s.t.Helper()
	sshtest.Eventually(s.t, text, func() bool { return strings.Contains(s.output("sleep 0.1; huddle status || true"), text) })
}

func TestUpDetachesAndDownLeavesNothing(t *testing.T) {
	s, node, sleep := newStand(t), ownNode(t, ""), newSleeper()
	s.run(0, "said=$(flock $TMPDIR/held huddle up -w n999,"+node+` 2>&1 3>&1); echo "$? $said"; flock -n $TMPDIR/held true`).
		prints("3 huddle: n999: unreachable: unknown host name\n", "")
	s.run(0, `d=$(holder); kill -HUP $d; readlink /proc/$d/cwd; [ $(ps -o sid= $d) = $d ] && huddle nodes fold @up`).prints("/\n"+node+"\n", "")
	s.run(0, "stat -c %a $TMPDIR/huddle-tree-*/{.,*.sock,*.json}").prints("700\n600\n600\n", "")

	j := s.start("huddle run -g up " + string(sleep))
	sleep.await(t, 1)
	s.run(0, "huddle down; ls $TMPDIR/huddle-tree-* | grep -v lock; ! huddle status 2>/dev/null").prints("", "")
	j.ends(3).complains(node + ": lost: ")
	do(t, "on", node, "timeout", "30", "sh", "-c", "while pgrep -u lab; do sleep 0.1; done")

	s.run(3, "huddle up -w n999")
	s.run(2, "huddle run -g up true").complains("no tree is standing")
}

func TestOnlyTheOwnerUsesTheTree(t *testing.T) {
	s := newStand(t)
	s.run(0, "huddle up -w n1")
	// No file's mode stops root, so this is up to the daemon.
	const knock = `cd /home/lab/` + "TestOnlyTheOwner*/huddle-tree-*; " + `exec perl -MIO::Socket::UNIX -e '
		$SIG{PIPE} = "IGNORE"; $s = IO::Socket::UNIX->new(Peer => (glob "*.sock")[0]) or die; print $s "huddle-tree 2 %d 1000000000\n"; print scalar <$s>'`
	line := fmt.Sprintf(knock, deploy.Protocol)
	if answer := do(t, "run", "sh", "-c", line); !strings.HasPrefix(answer, "huddle-tree") {
		t.Errorf("the owner got %q", answer)
	}
	if answer := do(t, "on", "head", "sh", "-c", line); answer != "" {
		t.Errorf("another user got %q", answer)
	}
	s.run(0, "huddle down; chmod 777 $TMPDIR/huddle-tree-*; huddle run -w n1 true")
	s.run(2, "huddle up -w n1").complains("is not a folder that only you can write")
	s.run(0, "chmod 700 $TMPDIR/huddle-tree-*")
}

func TestAnotherLoginIsNeverBorrowed(t *testing.T) {
	s := newStand(t)
	node := ownNode(t, `sshd; echo 'lab ALL=(ALL) NOPASSWD: ALL' | replace /etc/sudoers
		{ grep -v '^other\|^lab' /etc/passwd; echo 'lab:*:2727:2727::/home/lab:/bin/sh'; echo 'other:*:2728:2728::/home/other:/bin/sh'; } >/run/accounts
		mount --bind /run/accounts /etc/passwd; cp -r /home/lab /home/other; chown -R other /home/other`)
	w, who := " -w "+node+" ", ` 'echo $(id -un)@$(hostname):${SSH_CONNECTION##* }'`
	s.run(0, "echo >$TMPDIR/config; huddle up -F $TMPDIR/config"+w)
	for _, same := range []string{"-F $TMPDIR/config" + w, "-F none -l lab -o ConnectTimeout=5" + w, "-g up"} {
		if !s.borrows(same) {
			t.Errorf("%s logs in again", same)
		}
	}
	for flags, want := range map[string]string{
		"-l other" + w: "other@" + node + ":22", "-w other@" + node: "other@" + node + ":22", "-g up -l other": "other@" + node + ":22",
		"-o User=other" + w: "other@" + node + ":22", "--route '" + node + " user=other'" + w: "other@" + node + ":22",
		"-w " + node + ":2222": "lab@" + node + ":2222", "-o HostName=n2" + w: "lab@n2:22", "--sudo" + w: "root@" + node + ":22",
		"--connect 'ssh -o HostName=n3 %h'" + w: "lab@n3:22", "--local 999" + w: "lab@head:",
	} {
		s.run(0, "huddle run -N "+flags+who).prints(want+"\n", "")
	}
	for _, other := range []string{"--route '" + node + " via=n4'", "--lost-after 5"} {
		if s.borrows(other + w) {
			t.Errorf("%s does not log in again", other)
		}
	}
	s.run(0, "echo HostName n2 >$TMPDIR/config; huddle run -N -F $TMPDIR/config"+w+who+"; huddle run -N -g up"+who).prints("lab@n2:22\nlab@n2:22\n", "")

	// The group keeps the user that it was given, but never implies sudo.
	s.run(0, "huddle up -l other"+w+"&& huddle run -N -g up id -un && huddle run -N"+w+"id -un").prints("other\nlab\n", "")
	s.run(0, "huddle up --sudo"+w+"&& huddle run -N -g up id -un && huddle run -N -g up --sudo id -un").prints("lab\nroot\n", "")

	// A connect command is the same only where its variables and files are.
	const connect = ` --connect 'ssh -o HostName=$TO %h 2>>$TMPDIR/log' -w n1 `
	s.run(0, "TO=n2 huddle up"+connect+"&& TO=n3 huddle run -N"+connect+"hostname").prints("n3\n", "")
	if s.setUp += "export TO=n2; "; !s.borrows(connect) {
		t.Error("the same connect command logs in again")
	}
}

func TestARebootedNodeComesBack(t *testing.T) {
	s, node, gateway := newStand(t), ownNode(t, ""), ownNode(t, "")
	// The key's path is relative to a folder that the daemon is not in.
	s.run(0, fmt.Sprintf("cp .ssh/id_ed25519 $TMPDIR/key; huddle up -o IdentityFile=$TMPDIR/key --route 'n1 via=%s' -w n1,n2,%s", gateway, node))
	do(t, "crash", node)
	if r := s.run(3, "huddle status --json").states(map[string]string{"n1": "up", "n2": "up", node: "silent"}); r["n1"].Via[0] != gateway {
		t.Errorf("%+v", r)
	}
	s.run(3, "huddle run --json --connect-timeout 1 -g up -x n1 true").states(map[string]string{"n2": "ok", node: "unreachable"})
	do(t, "reboot", node)
	do(t, "reboot", gateway)
	s.run(0, "huddle run -f 1 -g up -x n1,n2 hostname").prints(node+": "+node+"\n", "")
	s.awaitStatus("3 of 3 nodes up")
	if !s.borrows("-g up") {
		t.Error("commands log in again")
	}
}

func TestCommandsShareTheTree(t *testing.T) {
	s, killed, suspended := newStand(t), newSleeper(), newSleeper()
	s.run(0, "huddle up --lost-after 3 -w 'n[1-3]'")
	stalled := s.start("huddle run -g up yes | { echo $BASHPID >$TMPDIR/reader; exec " + string(suspended) + "; }")
	paused := s.start("echo $$ >$TMPDIR/paused; exec huddle run --lost-after 3 -b -g up '" + string(suspended) + "; echo done'")
	victim := s.start("echo $$ >pid; exec huddle run -g up " + string(killed))
	killed.await(t, 3)
	suspended.await(t, 4)
	s.run(0, "kill -STOP $(cat $TMPDIR/paused)")
	signalRoot(t, "KILL")
	_ = victim.Wait()
	killed.await(t, 0)
	s.run(0, "seq 300000 >$TMPDIR/numbers; huddle run -b -g up 'sleep 4; wc -l' <$TMPDIR/numbers").prints(gathered("n[1-3]", 3, "300000\n"), "")
	if suspended.count() != 4 {
		t.Error("another command's end, or its own pause, ended a command")
	}
	s.run(0, fmt.Sprintf("kill $(cat $TMPDIR/reader); huddle kill --yes -g up $(huddle run -g up \"pgrep -xf '%s'\" | tr -d ' ') >/dev/null; kill -CONT $(cat $TMPDIR/paused)", suspended))
	_ = stalled.Wait()
	if paused.ends(0); paused.stdout.String() != gathered("n[1-3]", 3, "done\n") {
		t.Error(&paused.stdout)
	}
}

func TestAStuckOrDeadTreeHoldsUpNobody(t *testing.T) {
	s := newStand(t)
	const once = "huddle run -N -w n1 'echo >>once; wc -l <once; rm once'"
	s.run(0, "huddle up -w n1,n2; kill -STOP $(holder | tee $TMPDIR/stuck); "+once+"; huddle ping -b -g up").prints("1\nn[1-2]\n", "")
	s.run(0, "huddle up -w n3; huddle nodes fold @up").prints("n[1-3]\n", "")
	s.run(0, "while ps -o stat= $(cat $TMPDIR/stuck) | grep -qv Z; do sleep 0.1; done; kill -KILL $(holder); "+once).prints("1\n", "")
	s.run(2, "huddle status").complains("no tree is standing")
	s.run(0, "huddle up -w n2; huddle nodes fold @up").prints("n2\n", "")
	if !s.borrows("-w n2") {
		t.Error("the stale socket is in the way")
	}
}

func TestAnUpgradeReplacesTheTree(t *testing.T) {
	s, sleep := newStand(t), newSleeper()
	s.setUp += "PATH=$PWD/$TMPDIR:$PATH; "
	old := s.output("cp bin/huddle $TMPDIR; huddle up --idle 7h -w n1; huddle up --route 'n2 via=n4' -w n2; holder")
	j := s.start("huddle run -N -w n1 '" + string(sleep) + "; echo done'")
	sleep.await(t, 1)
	s.run(0, "cp bin/huddle $TMPDIR/new; echo >>$TMPDIR/new; mv $TMPDIR/new $TMPDIR/huddle; huddle run -f 1 -g up hostname").prints("n1: n1\nn2: n2\n", "")
	t.Cleanup(func() {
		s.run(0, `huddle run -w n1,n2,n4 "rm /tmp/huddle-lab/*$(sha256sum <$TMPDIR/huddle | head -c 8)*"`)
	})
	s.awaitStatus("├─ n1: up\n└─ n4: relay\n   └─ n2: up")
	if s.output("holder") == old || !s.borrows("-g up") || !strings.Contains(s.output("huddle status"), "ends in 7h") {
		t.Error("the new program has not taken over")
	}
	s.run(0, "huddle run -N -w n1 'cksum </proc/$PPID/exe' | cmp - <(cksum <$TMPDIR/huddle)")
	do(t, "on", "n1", "sh", "-c", fmt.Sprintf("kill $(pgrep -xf '%s')", sleep))
	if j.ends(0); j.stdout.String() != "done\n" {
		t.Error(&j.stdout)
	}
	s.run(0, "while ps -o stat= "+old+" | grep -qv Z; do sleep 0.1; done; huddle status")
}

func TestUpAsksAndRemembers(t *testing.T) {
	s, term, node := newStand(t), newTerminal(t), ownNode(t, withPassword)
	s.run(0, "cp .ssh/id_ed25519 $TMPDIR/key; ssh-keygen -q -p -N phrase -f $TMPDIR/key")
	term.types(s.setUp + "clear; huddle up --sudo -o IdentityFile=$TMPDIR/key -w " + node)
	term.shows("Passphrase for")
	term.types("phrase")
	term.shows("Password for sudo")
	term.types("secret")
	term.shows("huddle: 1 of 1 ok")
	term.types("clear; exec bash --norc")

	const agent = "setsid -w huddle run -N -g up --sudo 'echo $PPID'"
	before := s.output(agent)
	do(t, "on", node, "kill", before)
	s.awaitStatus(node + ": up, with sudo")
	if s.output(agent) == before {
		t.Error("the agent did not end")
	}
}

func TestTheTreeLetsGoOfTheSSHAgent(t *testing.T) {
	s, node := newStand(t), ownNode(t, "")
	do(t, "run", "scp", "-q", "bin/huddle", node+":")
	if err := os.Remove(onHead("../../../" + node + "/home/lab/.ssh/id_ed25519")); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { do(t, "run", "ssh", node, "./huddle down") })
	// ssh stays for as long as a connection to the forwarded agent does.
	s.run(0, "TMPDIR=/tmp ssh-agent sh -c 'ssh-add -q && ssh -A "+node+" ./huddle up -w n1'")
	s.run(0, "ssh "+node+" ./huddle run -w n1 hostname").prints("n1: n1\n", "")
}
