package gateway

import (
	"context"
	"net/netip"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// The head has a node on 10.0.0.0/24, the outside on 10.1.0.0/24 and controllers on 10.2.0.0/24.
// Each of the three routes everything to the head, and counts the packets that reach it.
const network = `
i=0
for name in node outside side; do
	ip netns add $name
	ip link add $name type veth peer name eth0 netns $name
	ip address add 10.$i.0.1/24 dev $name; ip link set $name up
	ip -n $name address add 10.$i.0.2/24 dev eth0; ip -n $name link set eth0 up
	ip -n $name route add default via 10.$i.0.1
	i=$((i + 1))
done
ip route add default via 10.1.0.2
echo 0 >/proc/sys/net/ipv4/conf/default/forwarding; echo 1 >/proc/sys/net/ipv4/ip_forward; echo 0 >/proc/sys/net/ipv4/ip_forward`

var addresses = map[string]string{"node": "10.0.0.2", "outside": "10.1.0.2", "side": "10.2.0.2"}

func shell(t *testing.T, script string) string { return sshtest.Run(t, "sh", "-ec", script) }

// ways lists from where to where a packet gets.
func ways(t *testing.T) string {
	var open []string
	for _, from := range []string{"node", "outside", "side"} {
		for _, to := range []string{"node", "outside", "side"} {
			count := "ip netns exec " + to + " awk '/^Udp:/ { n = $3 } END { print n }' /proc/net/snmp"
			before := shell(t, count)
			shell(t, "ip netns exec "+from+" bash -c 'echo >/dev/udp/"+addresses[to]+"/9 || :' 2>/dev/null")
			if from != to && shell(t, count) != before {
				open = append(open, from+">"+to)
			}
		}
	}
	return strings.Join(open, " ")
}

func want(t *testing.T, open string) {
	t.Helper()
	sshtest.Eventually(t, "the ways "+open, func() bool { return ways(t) == open })
}

func start(t *testing.T, on bool) (stop func()) {
	c := &config.Cluster{Head: config.Head{Interface: "node", Address: netip.MustParsePrefix("10.0.0.1/24"), Gateway: on}}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- Serve(ctx, c, func(string) {}) }()
	return func() {
		if cancel(); <-ended != nil {
			t.Error("Serve failed")
		}
	}
}

func TestOnlyNodesGetOutAndNothingIsLeft(t *testing.T) {
	if sshtest.Need(t, "nft"); !sshtest.Secluded(t) {
		return
	}
	shell(t, network)
	want(t, "")
	stop := start(t, true)
	want(t, "node>outside")
	// The outside now knows no way to the node, so an answer proves the translation.
	shell(t, "ip -n outside route delete default; ip netns exec node busybox ping -c 1 -W 60 10.1.0.2; ip -n outside route add default via 10.1.0.1")
	shell(t, "ip route replace default via 10.2.0.2")
	want(t, "node>side")
	stop()
	want(t, "")
	if left := shell(t, "nft list ruleset; cat /proc/sys/net/ipv4/conf/*/forwarding | sort -u"); left != "0\n" {
		t.Errorf("it left %s", left)
	}
}

// opened is a gateway that nothing looks after.
func opened(t *testing.T) *gateway {
	shell(t, network)
	g := &gateway{boot: "node", network: netip.MustParsePrefix("10.0.0.0/24")}
	if err := g.open(func(string) {}); err != nil {
		t.Fatal(err)
	}
	want(t, "node>outside")
	return g
}

func TestNeitherAFlushNorDeathOpensAWay(t *testing.T) {
	if sshtest.Need(t, "nft"); !sshtest.Secluded(t) {
		return
	}
	if _, err := nft("table ip trial { flags owner; }"); err != nil {
		sshtest.Lacks(t, "tables cannot be owned here: "+err.Error())
	}
	g := opened(t)
	sshtest.Eventually(t, "the guard", func() bool { return strings.Contains(shell(t, "nft list tables"), "/held") })
	shell(t, "nft flush ruleset")
	want(t, "node>outside")
	if err := g.open(func(string) {}); err != nil || g.recorded() == nil {
		t.Errorf("the table is not put back: %v", err)
	}
	g.dismiss() // the guard sees no more than this of a kill
	shell(t, "nft flush ruleset")
	want(t, "")
}

func TestWhatAKilledServeAndGuardLeftIsTakenBack(t *testing.T) {
	if sshtest.Need(t, "nft"); !sshtest.Secluded(t) {
		return
	}
	killed := opened(t)
	killed.dismiss()
	if err := setForwarding(killed.opened, "1"); err != nil { // as if it had had no time
		t.Fatal(err)
	}
	want(t, "node>outside")
	start(t, false)()
	if forwards("node") || forwards("outside") || killed.recorded() != nil {
		t.Error("it is still there")
	}
}

func TestARoutersOwnWorkGoesOn(t *testing.T) {
	if sshtest.Need(t, "nft"); !sshtest.Secluded(t) {
		return
	}
	shell(t, network+"; echo 1 >/proc/sys/net/ipv4/ip_forward")
	stop := start(t, true)
	want(t, "node>outside node>side outside>side side>node side>outside")
	// Another network on the boot network's wire, as the controllers' often is.
	shell(t, `ip address add 10.3.0.1/24 dev node; ip -n node address add 10.3.0.2/24 dev eth0
		ip netns exec outside busybox ping -c 1 -W 60 10.3.0.2`)
	stop()
	want(t, "node>outside node>side outside>node outside>side side>node side>outside")
}
