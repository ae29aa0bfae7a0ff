package boot

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/demo"
)

// asUser begins a command that runs as an ordinary user.
const asUser = "setpriv --reuid 4242 --regid 4242 --clear-groups "

// specialFiles are made in the image, and checkSpecialFiles looks at them on a node.
const specialFiles = `echo linked >/opt/a && ln /opt/a /opt/b && install -m 4755 /usr/bin/id /opt/id`

func (h *head) checkSpecialFiles(node string) {
	h.t.Helper()
	h.prints(onNode(node, `test /opt/a -ef /opt/b && `+asUser+`/opt/id -u`), "0")
	// Without this range, only its file capability lets ping open a socket.
	h.says(onNode(node, `echo 1 0 >/proc/sys/net/ipv4/ping_group_range && `+asUser+`ping -c1 -W30 10.42.0.1`), "1 received")
}

// The three commands and the power button, and then a day's work.
func TestCluster(t *testing.T) {
	h := newHead(t)
	h.sh("huddle-head init --interface " + demo.Switch)
	h.edit("packages: []", "kernel: linux-image-cloud-amd64\n    run: "+specialFiles)
	h.sh(`sed -i -E 's/^  n\[[0-9-]+\]:/  n[1-2]:/' /etc/huddle/cluster.yaml`)
	h.sh(`echo '  n1: {mac: ` + strings.ToUpper(strings.ReplaceAll(demo.MAC(1), ":", "-")) + `}' >>/etc/huddle/cluster.yaml`)
	h.edit("kernel_args: [", "kernel_args: [no_timer_check, ")
	h.edit("\nnodes:\n", "\nqueues:\n  batch: {roles: compute}\nslurm: {extra: [MessageTimeout=60]}\nnodes:\n")
	h.sh("huddle-head image build")
	h.keep()
	h.serve()
	t.Cleanup(h.stopSlurm)

	discovered := h.start("huddle-head node discover")
	n1 := h.powerOn("n1", demo.Machine{MAC: demo.MAC(1), Arch: "amd64", MemoryMiB: 512})
	n2 := h.powerOn("n2", demo.Machine{MAC: demo.MAC(2), Arch: "amd64", MemoryMiB: 768, UEFI: true})
	if out, err := discovered(); err != nil || h.listed("n2").MAC != demo.MAC(2) {
		t.Fatalf("discovery: %v: %s", err, out)
	}
	h.ready(n1, n2)
	h.eventually(`[ "$(sinfo -h -o '%T %D %c')" = 'idle 2 1' ]`)
	h.says("cat $OUTSIDE/n2.console", "snponly")
	h.prints("huddle run -a hostname | sort", "n1: n1\nn2: n2")
	h.prints("huddle run -g compute -N 'test -d /sys/firmware/efi && hostname; :'", "n2")

	h.checkServices()
	h.checkSpecialFiles("n1")
	h.checkLiveChanges()
	h.checkPackages()
	h.checkUser()
	h.checkJob()

	h.edit("root: ram", "root: shared")
	h.says("huddle-head apply", "reboot")
	oldKey := h.sh(onNode("n1", "cat /etc/ssh/*.pub"))
	n1.since = time.Now()
	h.says("huddle-head power reboot --rolling 1 n1", "n1: rebooted and checked")
	h.ready(n1)
	h.eventually(`[ "$(sinfo -h -o %T)" = idle ]`)
	if newKey := h.sh("ssh -o BatchMode=yes n1 'cat /etc/ssh/*.pub'"); newKey == oldKey || !strings.HasPrefix(newKey, "ssh-ed25519") {
		t.Errorf("after a reboot, ssh printed: %s", newKey)
	}
	h.prints(onNode("n1", "hello -g kept"), "kept")
	h.checkAbsentHead()

	h.sh("huddle-head power shutdown --yes -a")
	for _, g := range []*guest{n1, n2} {
		select {
		case <-g.Off:
		case <-time.After(patience):
			t.Fatalf("%s is still on", g.node)
		}
		h.eventually("huddle-head node list " + g.node + " | grep -w lost")
	}
}

func (h *head) checkServices() {
	h.prints("huddle run -a -N 'systemctl is-system-running --wait || systemctl --failed'", "running\nrunning")
	h.prints("ssh -o BatchMode=yes n1 hostname", "n1")
	h.prints("huddle run -a -N 'ssh-keygen -yf /etc/ssh/ssh_host_ed25519_key; cat /etc/machine-id' | cut -d' ' -f1,2 | sort -u | wc -l", "4")
	h.prints("huddle run -a -N 'ls /tmp /var/tmp | grep huddle; :'", "")              // the image's huddle is the agent
	h.says(onNode("n1", "ssh -o BatchMode=yes n2 true 2>&1; :"), "Permission denied") // and so the host key was trusted
	h.says(onNode("n1", "grep -v n2 /etc/hosts >/tmp/hosts; unshare -m sh -c 'mount --bind /tmp/hosts /etc/hosts; getent hosts n2'"), "10.42.")
	h.sh(onNode("n2", "chronyc waitsync 200 0 0 1"))
	h.sh(onNode("n2", "logger a line for the head"))
	h.eventually("huddle-head node log n2 | grep 'a line for the head'")
	h.sh("install -d -o 4242 /home/someone")
	h.eventually(onNode("n1", asUser+"sh -c 'echo from n1 >/home/someone/note'"))
	h.prints("cat /home/someone/note", "from n1")
}

func (h *head) checkLiveChanges() {
	h.sh("echo s3cr3t-42 >/etc/huddle/token")
	h.edit("    files:\n", `    files:
      /etc/token: {source: token, secret: true}
      /etc/greeting: {content: "first\n", then: cp /etc/greeting /run/seen}
`)
	h.prints("huddle run -a -N 'ls /etc/greeting 2>/dev/null; :'", "")
	if out := h.sh("huddle-head apply"); !strings.Contains(out, "n[1-2]: updated") || strings.Contains(out, "s3cr3t") {
		h.t.Errorf("apply printed: %s", out)
	}
	h.prints("huddle run -a -N cat /run/seen", "first\nfirst")
	h.prints(onNode("n1", asUser+"grep -rls s3cr3t /etc /run /var /tmp /proc/cmdline; cat /etc/token"), "s3cr3t-42")

	h.edit(`"first\n"`, `"second\n"`)
	h.sh("huddle-head apply --try n2")
	h.prints("huddle run -a cat /etc/greeting | sort", "n1: first\nn2: second")
	h.sh("huddle-head apply --undo --yes")
	h.prints("huddle run -a -N cat /etc/greeting", "first\nfirst")
}

func (h *head) checkPackages() {
	h.sh("huddle-head package add hello")
	h.prints("huddle run -a -N hello -g installed", "installed\ninstalled")
	h.says("cat /etc/huddle/cluster.yaml", "hello", "# The whole cluster")
}

// checkUser logs in as a new user, with the key in a home that the head serves.
func (h *head) checkUser() {
	h.says("huddle-head user add ann --groups physics", "ann: added")
	h.eventually(`setpriv --reuid ann --regid ann --init-groups ssh -o BatchMode=yes n1 'id -Gn >groups'`)
	h.prints("stat -c %U /home/ann/groups; cat /home/ann/groups", "ann\nann physics")
}

// checkJob has Slurm confine a user's job on a guest, whose size nobody has told it.
func (h *head) checkJob() {
	h.sh(`install -d -o nobody /home/jobs; cd /home/jobs
		setpriv --reuid nobody --regid nogroup --clear-groups sbatch -w n1 -o out --wrap 'hostname; id -un; grep -c /job_ /proc/self/cgroup'`)
	h.eventually("grep JobState= /var/lib/huddle/slurm/history")
	h.says("cat /var/lib/huddle/slurm/history /home/jobs/out", "JobState=COMPLETED", "\nn1\nnobody\n1")
}

// stopSlurm ends the daemons that outlive serve. The head's /run is its own.
func (h *head) stopSlurm() {
	h.server.Stop(syscall.SIGTERM)
	cmd := h.Command(context.Background(), "sh", "-c", "cat /run/slurmctld.pid /run/huddle-slurm/munged.pid | xargs -r kill -KILL")
	if err := h.Run(cmd); err != nil {
		h.t.Error(err)
	}
}

// n1 has a shared root by now, and n2 still holds its image.
func (h *head) checkAbsentHead() {
	const readAfresh = "echo 3 >/proc/sys/vm/drop_caches; cat /usr/bin/* 2>/dev/null | head -c 8M | wc -c"
	h.prints(onNode("n1", "pkill -STOP -f ^@huddle-root && { "+readAfresh+"; }"), "8388608") // as systemd does at shutdown
	paused := h.start("ssh -n n1 \"touch /run/waiting; while (: </dev/tcp/10.42.0.1/9870) 2>/dev/null; do sleep 0.2; done; " + readAfresh + `"`)
	h.eventually(onNode("n1", "test -e /run/waiting"))
	h.server.Stop(syscall.SIGKILL)
	h.prints(onNode("n2", readAfresh), "8388608")
	if stage := h.sh("huddle-head node list n2"); strings.Contains(stage, "ready") {
		h.t.Errorf("with no serve, node list says: %s", stage)
	}
	h.serve()
	if out, err := paused(); err != nil || out != "8388608" {
		h.t.Errorf("across a restart of the head: %v: %s", err, out)
	}
	h.eventually(`[ "$(huddle-head node list | grep -cw ready)" = 2 ]`)
}
