package power

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/sshtest"
	"github.com/huddle-hpc/huddle/nodeset"
)

const secret = `-s3cr:et "$x' #`

// A rack is nodes n1 and up, with one file of passwords.
type rack struct {
	*testing.T
	paths     paths.Paths
	cluster   *config.Cluster
	passwords string
}

func newRack(t *testing.T, controllers ...config.BMC) *rack {
	r := &rack{t, paths.In(t.TempDir()), &config.Cluster{Head: config.Head{Name: "head"}}, sshtest.Write(t, secret)}
	for i, bmc := range controllers {
		bmc.User, bmc.PasswordFile = cmp.Or(bmc.User, "admin"), r.passwords
		r.cluster.Nodes = append(r.cluster.Nodes, &config.Node{Cluster: r.cluster, Name: fmt.Sprint("n", i+1), BMC: bmc})
	}
	return r
}

func (s *simulator) bmc(system string) config.BMC {
	return config.BMC{Protocol: "redfish", Address: s.address, System: system}
}

// do gives a line for each node, or the error.
func (r *rack) do(request Request) string {
	r.Helper()
	request.Nodes = r.cluster.Nodes
	job, err := Prepare(r.paths, request)
	if err != nil {
		return "error: " + err.Error()
	}
	var lines []string
	for _, result := range job.Run(r.Context()) {
		if result.Err != nil {
			result.Outcome = result.Err.Error()
		}
		lines = append(lines, fmt.Sprintf("%s: %s", result.State, result.Outcome))
	}
	return strings.Join(lines, "\n")
}

// expect takes the beginning of what do gives.
func (r *rack) expect(request Request, want string) {
	r.Helper()
	if got := r.do(request); !strings.HasPrefix(got, want) || strings.Contains(got, "s3cr") {
		r.Errorf("%s: got %q, want %q", request.Action, got, want)
	}
}

func TestPasswordFiles(t *testing.T) {
	for content, want := range map[string]string{
		"a b": "a b", "a b\n": "a b", "a b\r\n\r\n": "a b", "\ufeff\n#a \n": "#a", "n2 b\rn1 a \r": "a",
		"n2 b\nn[1] a\nn1 c\nn[1-2] d": "a", "caf\xe9": "FILE is not UTF-8 text",
		"# rack 1\r\nn[2-9] other\r\n n[1,3]\t a b\r\nn1 later": "a b",
		"": "FILE holds no password", "a\x00b\x00": "FILE is not UTF-8 text",
		"n2 s3cr\nn3 s3cr": "FILE has no password for n1",
		"n1 a\n\ns3cr\n":   "FILE:3: in a file of several lines, each is a node set, a space and a password",
		"s3cr[ x\nn1 a\n":  "FILE:1: in a file of several lines, each is a node set, a space and a password",
		"n1 \nn2 s3cr\n":   "FILE:1: in a file of several lines, each is a node set, a space and a password",
	} {
		r := newRack(t, config.BMC{Protocol: "redfish", Address: "127.0.0.1"})
		if err := os.WriteFile(r.passwords, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := newDirectory(r.paths, r.cluster).password(r.cluster.Nodes[0])
		if err != nil {
			got = strings.ReplaceAll(err.Error(), r.passwords, "FILE")
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", content, got, want)
		}
	}
}

func FuzzPasswords(f *testing.F) {
	f.Add("# rack\nn[2-9] b\r\nn1\ta a\nn[1,2] c\n", "n1")
	f.Add("alone", "n1")
	f.Fuzz(func(t *testing.T, content, node string) {
		all, err := parsePasswords("FILE", content)
		if err != nil || all.byName == nil || strings.ContainsAny(content, "\r\ufeff") {
			return
		}
		want := ""
		for line := range strings.SplitSeq(content, "\n") {
			if line = strings.Trim(line, " \t"); want == "" && line != "" && line[0] != '#' {
				gap := strings.IndexAny(line, " \t")
				if nodes, _ := nodeset.Parse(line[:gap]); nodes.Contains(node) {
					want = strings.TrimLeft(line[gap:], " \t")
				}
			}
		}
		if got, found := all.of(node); got != want || found != (want != "") {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func BenchmarkAPasswordForEachOfManyNodes(b *testing.B) {
	path, c := filepath.Join(b.TempDir(), "passwords"), &config.Cluster{}
	var content []byte
	for i := range 10_000 {
		name := fmt.Sprint("n", i)
		content = fmt.Appendf(content, "%s secret\n", name)
		c.Nodes = append(c.Nodes, &config.Node{Cluster: c, Name: name, BMC: config.BMC{Protocol: "redfish", Address: name + "-bmc", PasswordFile: path}})
	}
	if err := os.WriteFile(path, content, 0o600); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, err := Prepare(paths.Paths{}, Request{Action: Status, Nodes: c.Nodes}); err != nil {
			b.Fatal(err)
		}
	}
}

func TestNothingIsDoneWithABadConfiguration(t *testing.T) {
	s := startRedfish(t, "On", quirks{})
	for _, pair := range [][2]string{{"", ""}, {"1", ""}, {"1", "/redfish/v1/Systems/1/"}} {
		newRack(t, s.bmc(pair[0]), s.bmc(pair[1])).expect(Request{Action: Off}, "error: n[1-2] have the same bmc")
	}
	blades := newRack(t, s.bmc("1"), s.bmc("2"))
	if _, err := NewConsole(blades.paths, blades.cluster.Nodes[1]); err == nil || !strings.Contains(err.Error(), "IPMI cannot tell its systems apart") {
		t.Errorf("the console of one blade among two: %v", err)
	}
	r := newRack(t, s.bmc(""))
	for _, mode := range []os.FileMode{0o640, 0o604, 0o620} {
		_ = os.Chmod(r.passwords, mode)
		r.expect(Request{Action: Off}, "error: "+r.passwords+" holds passwords, but is open to other users")
	}
	os.Remove(r.passwords)
	r.expect(Request{Action: Off}, "error: the controllers' password: open ")
	if s.served() > 0 {
		t.Error("the controller was reached")
	}
}

func TestTheHeadIsNeverStopped(t *testing.T) {
	host, _ := os.Hostname()
	s := startRedfish(t, "On", quirks{})
	for _, name := range []string{"head", host, "n1"} {
		r := newRack(t, s.bmc(""))
		if r.cluster.Nodes[0].Name = name; name == "n1" {
			r.cluster.Head.Address, r.cluster.Nodes[0].Address = netip.MustParsePrefix("127.0.0.9/8"), netip.MustParseAddr("127.0.0.9")
		}
		for _, action := range []Action{Off, Cycle, Reboot, Shutdown} {
			if _, err := Prepare(r.paths, Request{Action: action, Nodes: r.cluster.Nodes}); err == nil || err.Error() != name+": this is the head itself" {
				t.Errorf("%s of %s: %v", action, name, err)
			}
		}
		r.expect(Request{Action: Status}, "ok: on")
	}
}

// A lamp is a controller in virtual time.
type lamp struct {
	power string
	lit   time.Time
	stuck bool
	// faults are what the next orders meet, with no effect.
	faults []error
}

func (l *lamp) read(context.Context) (string, error)    { return l.power, nil }
func (l *lamp) netboot(context.Context, Firmware) error { return nil }
func (l *lamp) set(_ context.Context, power string) error {
	if len(l.faults) > 0 {
		defer func() { l.faults = l.faults[1:] }()
		return l.faults[0]
	}
	if !l.stuck {
		l.power, l.lit = power, time.Now()
	}
	return nil
}

func lamps(t *testing.T, action Action, powers ...string) (*Job, []*lamp) {
	j := &Job{Request: Request{Action: action, Stagger: action.Stagger(), Timeout: action.Timeout()}, paths: paths.In(t.TempDir())}
	var all []*lamp
	for i, power := range powers {
		all = append(all, &lamp{power: power})
		j.machines = append(j.machines, &machine{node: &config.Node{Name: fmt.Sprint("n", i)}, controller: all[i]})
	}
	return j, all
}

func TestSwitchingOnIsStaggeredInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, all := lamps(t, On, strings.Fields(strings.Repeat("off on ", 500))...)
		began := time.Now()
		j.Run(t.Context())
		for i, l := range all {
			if want := began.Add(time.Duration(i/2) * j.Stagger); i%2 == 0 && !l.lit.Equal(want) || i%2 == 1 && !l.lit.IsZero() {
				t.Fatalf("machine %d was switched after %v", i, l.lit.Sub(began))
			}
		}
	})
}

func TestAnInterruptLeavesNoCycleHalfDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, all := lamps(t, Cycle, on, on, on)
		ctx, cancel := context.WithTimeout(t.Context(), j.Stagger*3/2)
		defer cancel()
		var got []string
		for i, result := range j.Run(ctx) {
			got = append(got, fmt.Sprint(result.State, " ", all[i].power, " ", !all[i].lit.IsZero()))
		}
		if strings.Join(got, ", ") != "ok on true, ok on true, cancelled on false" {
			t.Error(got)
		}
	})
}

func TestAnOrderWithoutEffectIsNoSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, all := lamps(t, Cycle, on)
		all[0].stuck = true
		if r := j.Run(t.Context())[0]; fmt.Sprintf("%s, %s: %v", r.Power, r.State, r.Err) != "on, timeout: it was switched off, but is still on" {
			t.Error(r)
		}
	})
}

func TestOnlyAnOrderThatWasNotSentIsGivenAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, all := lamps(t, On, off, off)
		all[0].faults, all[1].faults = []error{unsent{errNoAnswer}}, []error{errNoAnswer}
		r := j.Run(t.Context())
		if got := fmt.Sprintf("%s, %s: %v", r[0].State, r[1].State, r[1].Err); got != "ok, lost: its controller did not answer the order, and it is still off" {
			t.Error(got)
		}
	})
}

func TestWakeOnLANOnlySwitchesOn(t *testing.T) {
	r := newRack(t, config.BMC{Protocol: "wol"})
	for want, requests := range map[string][]Request{
		"can only switch on":          {{Action: Status}, {Action: Off}, {Action: Cycle}},
		"cannot force a network boot": {{Action: On, Netboot: Usual}},
		"needs its MAC":               {{Action: On}},
	} {
		for _, request := range requests {
			request.Nodes = r.cluster.Nodes
			if _, err := Prepare(r.paths, request); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", request.Action, err, want)
			}
		}
	}
}

func TestTheMagicPacketLeavesByTheBootInterface(t *testing.T) {
	runtime.LockOSThread() // for good, since the thread leaves this machine's network
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil && os.Getenv("CI") == "" {
		t.Skip("it needs root")
	} else if err != nil {
		t.Fatal(err)
	}
	cable := &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "boot"}, PeerName: "card"}
	if err := netlink.LinkAdd(cable); err != nil {
		t.Fatal(err)
	}
	card, _ := netlink.LinkByName("card")
	address, _ := netlink.ParseAddr("10.9.0.1/24")
	listener, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW, 0)
	defer unix.Close(listener)
	n := &config.Node{Cluster: &config.Cluster{Head: config.Head{Interface: "boot"}}, MAC: config.MAC{2, 0, 0, 0, 0, 7}}
	if err := cmp.Or(err, netlink.LinkSetUp(card), netlink.LinkSetUp(cable), netlink.AddrAdd(cable, address),
		unix.Bind(listener, &unix.SockaddrLinklayer{Ifindex: card.Attrs().Index, Protocol: 0x0008})); err != nil { // IPv4, in network order
		t.Fatal(err)
	}
	frame := make([]byte, 200)
	sshtest.Eventually(t, "the packet", func() bool {
		if err := wake(n); err != nil {
			t.Fatal(err)
		}
		size, _, _ := unix.Recvfrom(listener, frame, unix.MSG_DONTWAIT)
		return size == 144
	})
	everyone := "\xff\xff\xff\xff\xff\xff"
	if !bytes.HasPrefix(frame, []byte(everyone)) || string(frame[42:144]) != everyone+strings.Repeat("\x02\x00\x00\x00\x00\x07", 16) {
		t.Errorf("the frame for %s is % x", n.MAC, frame[:144])
	}
}
