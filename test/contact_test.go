package test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// copiesFrom returns a count of how many whole agents the host has sent since.
func copiesFrom(t *testing.T, host string) func() int {
	sent := func() int {
		bytes, _ := strconv.Atoi(do(t, "sent", host))
		return bytes
	}
	agent, err := os.Stat(onHead("bin/huddle"))
	if err != nil {
		t.Fatal(err)
	}
	before := sent()
	return func() int { return (sent() - before) / int(agent.Size()) }
}

// onNodeUntilEnd runs a script on a node as root, and another when the test ends.
func onNodeUntilEnd(t *testing.T, node, script, undo string) {
	t.Cleanup(func() { do(t, "on", node, "sh", "-ec", undo) })
	do(t, "on", node, "sh", "-ec", script)
}

// forgetAgent makes the nodes new, and checks in the end that each has the agent and no more.
func forgetAgent(t *testing.T, nodes ...string) {
	for _, node := range nodes {
		onNodeUntilEnd(t, node, "rm -rf /tmp/huddle-lab /var/tmp/huddle-lab", `cmp $(find /tmp /var/tmp -path '*/huddle-lab/*') `+onHead("bin/huddle")+`
			timeout 10 sh -c 'while pgrep -u lab; do sleep 0.02; done'`)
	}
}

func TestFirstContactSpreads(t *testing.T) {
	var nodes []string
	for range 6 {
		nodes = append(nodes, ownNode(t, ""))
	}
	set := strings.Join(nodes, ",")
	for _, c := range []struct {
		name, line, sender string
		most               int
	}{
		{"standing", "trap 'huddle down' EXIT; huddle up -w " + set + " && huddle run", "head", 4},
		{"command", "huddle run --connect 'ssh %h'", "head", 4},
		{"one at a time", "huddle run --connect 'ssh %h' -f 1", "head", 3},
		{"few descriptors", "ulimit -n 44; huddle run --connect 'ssh %h'", "head", 6},
		{"relays", "huddle run --relay all --network eth0", "head", 4},
		{"gateway", "huddle run --route '" + set + " via=n4'", "n4", 4},
	} {
		t.Run(c.name, func(t *testing.T) {
			forgetAgent(t, nodes...)
			copies := copiesFrom(t, c.sender)
			run(t, 0, c.line+" -w "+set+" true")
			if copies() > c.most {
				t.Errorf("%s sent %d copies", c.sender, copies())
			}
		})
	}
	// Some nodes wait for longer than they may be silent.
	const impatient = " --connect-timeout 2 --lost-after 2"
	for _, c := range []struct{ name, rule, flags string }{
		{"rejected", "prohibit", "--connect 'ssh %h'"},
		{"dropped", "lookup 9", "--connect 'ssh %h'" + impatient},
		{"dropped behind a gateway", "lookup 9", "--route '" + set + " via=n4'"},
	} {
		t.Run(c.name, func(t *testing.T) {
			forgetAgent(t, nodes...)
			for _, node := range nodes {
				// All TCP but sshd's meets the rule. Table 9 sends to a router that is not there.
				onNodeUntilEnd(t, node, `ip neighbour replace 10.77.9.9 lladdr 2:0:0:0:0:9 dev eth0; ip route replace default via 10.77.9.9 table 9
					ip rule add priority 1 ipproto tcp sport 22 lookup main; ip rule add priority 2 ipproto tcp `+c.rule,
					"ip rule del priority 1; ip rule del priority 2")
			}
			run(t, 0, "huddle run "+c.flags+" -w "+set+" true")
		})
	}
}

// A pair is a node that has the agent, and one that is logged in to once that one is up.
type pair struct{ holder, newcomer string }

func (p pair) start(t *testing.T, flags string) *job {
	return start(t, fmt.Sprintf(`trap 'rm /mnt/holder' EXIT
		huddle run %s -w %s,%s --connect 'until [ %%h = %[2]s ] || [ -s /mnt/holder ]; do sleep 0.02; done; ssh %%h' 'echo $PPID >>/mnt/holder'`,
		flags, p.holder, p.newcomer))
}

func TestWhoSendsTheAgent(t *testing.T) {
	p := pair{ownNode(t, ""), ownNode(t, "")}
	run(t, 0, "huddle run --connect 'ssh %h' -w "+p.holder+" true")
	const hide, show = "mount --bind /dev/null /usr/bin/", "umount /usr/bin/"
	const flip = `cd /tmp/huddle-lab; f=$(echo agent-*); cp -p $f ../good; printf x | dd of=$f bs=1 seek=$(($(wc -c <$f) - 1)) conv=notrunc`
	for _, c := range []struct {
		name, node, script, undo, flags string
		fromRoot, fromPeer              int
	}{
		{name: "curl", node: p.newcomer, script: hide + "bash", undo: show + "bash", fromPeer: 1},
		{name: "bash", node: p.newcomer, script: hide + "curl", undo: show + "curl", fromPeer: 1},
		{name: "busybox", node: p.newcomer, script: "mount --bind /bin/busybox /bin/sh", undo: "umount -l /bin/sh", fromPeer: 1},
		{name: "proxies", node: p.newcomer, fromPeer: 1, undo: "umount /usr/local/bin; rm /home/lab/.curlrc", script: `mount -t tmpfs tmpfs /usr/local/bin
			printf '#!/bin/sh\nhttp_proxy=127.0.0.1:9 ALL_PROXY=127.0.0.1:9 exec /usr/bin/curl "$@"' >/usr/local/bin/curl; chmod 755 /usr/local/bin/curl
			printf 'proxy = 127.0.0.1:9\ninclude\n' >/home/lab/.curlrc`},
		{name: "a full folder", node: p.newcomer, script: "mkdir -p /tmp/huddle-lab; mount -t tmpfs -o size=1m,mode=700,uid=lab tmpfs /tmp/huddle-lab", undo: "umount /tmp/huddle-lab", fromPeer: 1},
		{name: "neither tool", node: p.newcomer, script: hide + "curl;" + hide + "bash", undo: show + "curl;" + show + "bash", fromRoot: 1},
		{name: "no sha256sum", node: p.newcomer, script: hide + "sha256sum", undo: show + "sha256sum", fromRoot: 1},
		{name: "outside the network", node: p.holder, flags: "--network ib0", fromRoot: 1},
		{name: "wrong bytes", node: p.holder, script: flip, undo: "mv /tmp/good /tmp/huddle-lab/agent-*", fromRoot: 1, fromPeer: 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			forgetAgent(t, p.newcomer)
			onNodeUntilEnd(t, c.node, c.script, c.undo)
			fromRoot, fromPeer := copiesFrom(t, "head"), copiesFrom(t, p.holder)
			p.start(t, c.flags).ends(0)
			if fromRoot() != c.fromRoot || min(fromPeer(), 1) != c.fromPeer {
				t.Errorf("%d copies from the root and %d from the peer", fromRoot(), fromPeer())
			}
		})
	}

	do(t, "rate", p.holder, "1mbit")
	defer do(t, "rate", p.holder, "off")
	for _, fault := range []string{"crawls", "dies"} {
		t.Run("the peer "+fault, func(t *testing.T) {
			forgetAgent(t, p.newcomer)
			fromRoot, j := copiesFrom(t, "head"), p.start(t, "")
			var programs string
			sshtest.Eventually(t, "the fetch to begin", func() bool {
				programs = do(t, "on", p.newcomer, "ps", "axeww")
				return strings.Contains(programs, "curl ") || fromRoot() > 0
			})
			if regexp.MustCompile(`/[A-Z2-7]{26}`).MatchString(programs) {
				t.Errorf("the token shows:\n%s", programs)
			}
			if fault == "dies" {
				_, _ = cluster.Do("on", p.holder, "sh", "-c", "kill -KILL $(head -1 /mnt/holder)") // unless it has been given up
			}
			if j.ends(0); fromRoot() != 1 {
				t.Errorf("%d copies from the root", fromRoot())
			}
		})
	}
}
