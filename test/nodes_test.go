package test

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/lab"
)

// withPassword lets the user run sudo with the password "secret".
const withPassword = `account 's/:\*:/:x:/'
	echo 'lab:$6$huddle$dHZrvWQbhsGHdxouzkWxIRIEHRHGk32Bll71sx2Gh0kHcWQmfAA2dKqbGkKsHVaokQgIrV4oAfpbjkXEzaLUu/:20000::::::' | replace /etc/shadow
	echo 'lab ALL=(ALL) ALL' | replace /etc/sudoers`

func TestLabelsAreTheNamesGiven(t *testing.T) {
	run(t, 0, `printf 'Host w1\n HostName n2\n' >alias; huddle run -F alias -f 1 -w w1 -w lab@n1:22 hostname`).prints("w1: n2\nn1: n1\n", "")
}

func TestOneOffLeavesNothingBehind(t *testing.T) {
	node := ownNode(t, "touch /run/before")
	run(t, 0, "huddle run -w "+node+" sleep 0.5")
	if files := do(t, "on", node, "find", "/home", "/tmp", "/var/tmp", "/dev/shm", "-newer", "/run/before"); files != "" {
		t.Error(files)
	}
	do(t, "on", node, "timeout", "5", "sh", "-c", "while pgrep -u lab; do sleep 0.1; done")
}

func TestShellsAndNoise(t *testing.T) {
	const noisy = `cd /home/lab; mkdir -p .config/fish; chown -R lab .
		for rc in .bashrc .zshenv .cshrc .config/fish/config.fish; do echo "seq 3000; printf noise; ls /nowhere" >$rc; done
		echo Welcome >/run/banner; sshd -o Banner=/run/banner
	`
	for shell, setUp := range map[string]string{
		"bash": "shell /bin/bash", "zsh": "shell /bin/zsh", "tcsh": "shell /bin/tcsh", "fish": "shell /usr/bin/fish",
		"busybox": "mkdir /run/bin; busybox --install -s /run/bin; wrapper 'PATH=/run/bin exec'; mount --bind /bin/busybox /bin/sh",
	} {
		node := ownNode(t, noisy+setUp)
		for _, w := range overSSH[:2] {
			t.Run(shell+"/"+w.name, func(t *testing.T) {
				nodes, sleep := w.flags+" -w "+node+":2222 ", newSleeper()
				run(t, 1, "echo in | huddle run -N "+nodes+"'cat; env | grep ^HUDDLE_NODE; exit 7'").
					prints("in\nHUDDLE_NODE="+node+"\n", "huddle: "+node+": failed: exit 7\n")
				run(t, 3, fmt.Sprintf("huddle run --timeout 1 %s'%s; true'", nodes, sleep)).prints("", "huddle: "+node+": timeout: still running after 1s\n")
				sleep.await(t, 0)
			})
		}
	}
}

func TestStartUpFilesThatMoveStderr(t *testing.T) {
	for redirect, want := range map[string]string{"2>&1": "out\nerr\n", "2>/dev/null": "out\n"} {
		node := ownNode(t, "shell /bin/bash; echo 'exec "+redirect+"' >/home/lab/.bashrc")
		for _, w := range overSSH {
			run(t, 0, "huddle run -N "+w.flags+" -w "+node+" 'echo out; echo err >&2'").prints(want, "")
		}
	}
}

func TestASlowShellIsGuardedFromTheStart(t *testing.T) {
	node, sleep := ownNode(t, "shell /bin/bash; echo 'sleep 4; echo loaded' >/home/lab/.bashrc"), newSleeper()
	run(t, 3, fmt.Sprintf("huddle run --timeout 0.2 -w %s '%s; true'", node, sleep)).prints("", "huddle: "+node+": timeout: still running after 200ms\n")
	j := start(t, fmt.Sprintf("echo $$ >pid; exec huddle run -w %s '%s; true'", node, sleep))
	sleep.await(t, 1)
	signalRoot(t, "KILL")
	_ = j.Wait()
	sleep.await(t, 0)
}

func TestServersThatWrapTheCommandOrProbeTheClient(t *testing.T) {
	node, sleep := ownNode(t, `sshd -o 'ForceCommand=/bin/bash -c "$SSH_ORIGINAL_COMMAND"; exit $?' -o ClientAliveInterval=1 -o ClientAliveCountMax=1`), newSleeper()
	run(t, 3, fmt.Sprintf("huddle run --timeout 1 -w %s:2222 '%s; true'", node, sleep))
	sleep.await(t, 0)
	run(t, 0, "set -o pipefail; huddle run --lost-after 6 -w "+node+":2222 seq 1000000 | (sleep 5; wc -l)").prints("1000000\n", "")
}

func TestAShellThatNeverRunsTheCommand(t *testing.T) {
	quits := ownNode(t, "shell /bin/bash; echo 'echo no thanks; exit 0' >/home/lab/.bashrc")
	hangs := ownNode(t, "shell /bin/bash; echo 'sleep 2' >/home/lab/.bashrc")
	for _, w := range overSSH {
		run(t, 3, "huddle run "+w.flags+" -w "+quits+" true").complains("no thanks")
	}
	run(t, 3, "huddle run --json --connect-timeout 1s -w "+hangs+" touch /mnt/ran").states(map[string]string{hangs: "unreachable"})
	do(t, "on", hangs, "timeout", "10", "sh", "-c", "while pgrep -u lab; do sleep 0.1; done; ! ls /mnt/ran")
}

func TestStrictServersAndRootLogins(t *testing.T) {
	node := ownNode(t, "cp /home/lab/.ssh/authorized_keys /run/keys; sshd -o MaxSessions=1 -o AuthorizedKeysFile=/run/keys -o UsePAM=yes")
	for _, user := range []string{"lab", "root"} {
		sleep := newSleeper()
		run(t, 3, fmt.Sprintf("huddle run -N --timeout 1 -l %s -w %s:2222 'id -un; %s'", user, node, sleep)).
			prints(user+"\n", "huddle: "+node+": timeout: still running after 1s\n")
		sleep.await(t, 0)
	}
}

func TestTheAgentFindsAFolder(t *testing.T) {
	const full, noexec = "mount -t tmpfs -o size=1m tmpfs ", "mount -t tmpfs -o noexec tmpfs "
	where := func(node string) *job {
		return start(t, "huddle run -N --connect 'ssh %h' -w "+node+" 'dirname $(readlink /proc/$PPID/exe); find /tmp /var/tmp /home -name \"part-*\" 2>&-; true'")
	}
	where(ownNode(t, full+"/tmp")).ends(0).prints("/var/tmp/huddle-lab\n", "")
	where(ownNode(t, noexec+"/tmp; mkdir -m 777 /var/tmp/huddle-lab")).ends(0).prints("/home/lab/.cache/huddle\n", "")
	where(ownNode(t, noexec+"/tmp;"+full+"/var/tmp; chmod 555 /home/lab;"+noexec+"/dev/shm")).ends(3).
		complains("/tmp/huddle-lab is noexec; /var/tmp/huddle-lab is full; /home/lab/.cache/huddle cannot be written")

	// A cached agent that is cut short is replaced.
	node := ownNode(t, "")
	where(node).ends(0)
	do(t, "on", node, "sh", "-c", "cd /tmp/huddle-lab; for f in agent-*; do head -c 100 $f >t; chown lab t; chmod 700 t; mv t $f; done")
	where(node).ends(0).prints("/tmp/huddle-lab\n", "")
}

func TestOneHomeSharedByAllNodes(t *testing.T) {
	var nodes []string
	for range 4 {
		nodes = append(nodes, ownNode(t, `[ -d /mnt/home ] || cp -a /home /mnt/home; mount --bind /mnt/home /home
			mount -t tmpfs -o noexec tmpfs /tmp; mount -t tmpfs -o noexec tmpfs /var/tmp`))
	}
	run(t, 0, "huddle run --connect 'ssh %h' -w "+strings.Join(nodes, ",")+" true && ls /mnt/home/lab/.cache/huddle | cut -c-6").prints("agent-\n", "")
}

func TestAnotherArchitecture(t *testing.T) {
	// A 64-bit kernel is a real 32-bit machine to a process that asks for it.
	arch := map[string]string{"amd64": "386", "arm64": "arm"}[runtime.GOARCH]
	small := ownNode(t, "wrapper 'exec linux32'")
	run(t, 3, "huddle run --connect 'ssh %h' -w "+small+" true").complains("GOARCH=" + arch)
	run(t, 0, "huddle run -w "+small+" true")

	if err := lab.Build(onHead("bin/huddle-linux-"+arch), "GOARCH="+arch); err != nil {
		t.Fatal(err)
	}
	// Neither relay has the agent that the next node needs. Byte 4 is ELF's word size.
	large := ownNode(t, "")
	run(t, 0, fmt.Sprintf("huddle run -N -f 1 -w %s,%s --route '%[1]s via=n1' --route '%[2]s via=%[1]s' 'od -An -tu1 -j4 -N1 /proc/$PPID/exe' | xargs", small, large)).
		prints("1 2\n", "")
}

func TestABuildThatLinksLibc(t *testing.T) {
	if err := lab.Build(onHead("bin/dynamic"), "CGO_ENABLED=1"); err != nil {
		t.Fatal(err)
	}
	for _, nodes := range []string{"--local 2", "-w n1,n2", "--relay all -w n1,n2"} {
		run(t, 0, "dynamic run "+nodes+" true")
	}
	// Everything that the node needs keeps working, but the program finds no loader.
	program, _ := os.ReadFile(onHead("bin/dynamic"))
	foreign := strings.Replace(string(program), "/ld-linux", "/ld-other", 1)
	if err := os.WriteFile(onHead("bin/foreign"), []byte(foreign), 0o755); err != nil {
		t.Fatal(err)
	}
	run(t, 3, "huddle run --agent bin/foreign --relay all -w n1 true").complains("CGO_ENABLED=0")
}

func TestRelaysNeedNoKeysAndPassOnTheAgent(t *testing.T) {
	const keyless = "rm /home/lab/.ssh/id_ed25519 /home/lab/.ssh/known_hosts"
	outer, inner, leaf := ownNode(t, keyless), ownNode(t, keyless), ownNode(t, keyless)
	run(t, 0, fmt.Sprintf(`printf '# the way in\r\n%s via=%s connect-timeout=20\r\n\r\n%[2]s\tVIA=%s user=lab\r\n' >routes`, leaf, inner, outer))
	r := run(t, 0, "huddle run --json --routes routes -w "+leaf+" 'hostname | tee /tmp/ran'").states(map[string]string{leaf: "ok"})[leaf]
	if !slices.Equal(r.Via, []string{outer, inner}) || r.Stdout != leaf+"\n" {
		t.Errorf("%+v", r)
	}
	do(t, "on", inner, "test", "!", "-e", "/tmp/ran")

	// With a connect command the relay has no way in, so the root logs in after all.
	run(t, 0, "huddle ping -b --connect 'ssh %h' --relay "+outer+" -f 1 -w 'n[1-4]'").prints("n[1-4]\n", "")
	// The root checks host keys for its relays.
	run(t, 3, "huddle run -o UserKnownHostsFile=few --route 'n2 via=n1' -w n2 true $(grep '^n1 ' .ssh/known_hosts >few)").complains("through n1: ")
}

func TestSudoWithoutAsking(t *testing.T) {
	free, guarded := ownNode(t, "echo 'lab ALL=(ALL) NOPASSWD: ALL' | replace /etc/sudoers"), ownNode(t, withPassword)
	for _, w := range overSSH {
		r := run(t, 3, fmt.Sprintf("echo in | setsid -w huddle run --sudo --json %s -w %s,%s 'id -un; cat'", w.flags, free, guarded)).
			states(map[string]string{free: "ok", guarded: "unreachable"})
		if r[free].Stdout != "root\nin\n" || !strings.Contains(r[guarded].Error, "sudo needs a password") {
			t.Errorf("%+v", r)
		}
	}
	sleep := newSleeper()
	j := start(t, fmt.Sprintf("echo $$ >pid; exec huddle run --sudo -w %s %s", free, family(sleep)))
	sleep.await(t, 3)
	signalRoot(t, "KILL")
	_ = j.Wait()
	sleep.await(t, 0)
}
