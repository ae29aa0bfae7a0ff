package serve_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/miekg/dns"
	"github.com/vishvananda/netlink"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/demo"
	"github.com/huddle-hpc/huddle/internal/head/rack"
	"github.com/huddle-hpc/huddle/internal/sshtest"
	"github.com/huddle-hpc/huddle/nodeset"
)

// occupy stands for one of the site's own servers.
func (s *site) occupy(address string) (conn net.PacketConn) {
	s.t.Helper()
	s.check(s.Head.Do(func() (err error) {
		conn, err = net.ListenPacket("udp4", address)
		return err
	}))
	s.t.Cleanup(func() { conn.Close() })
	return conn
}

func TestBesideASitesOwnServers(t *testing.T) {
	s := newSite(t, 2, 1, "")
	s.check(s.AddImage("first"))
	s.occupy(":123")
	s.occupy("127.0.0.1:53")
	dhcp := s.occupy(":67")
	s.contains(s.run(2, "serve"), "dhcp cannot have port 67 on boot0", "off: [dhcp]")

	_ = s.edit("homes: none", "homes: none, off: [dhcp]") // there is no serve to tell
	s.contains(s.run(2, "serve", "--discover"), "needs Huddle's own DHCP")
	s.start()
	s.contains(s.serve.Output(), "time is left to the head's own", "10.9.0.1: dns, http, log, tftp\n")
	s.contains(s.run(2, "serve"), "another huddle-head serve is running")
	must(s.node(1).Get(scriptURL))
	s.expect("n1", board.Script, "")
	s.contains(must(s.node(2).Get(scriptURL)), "n2 cannot boot: it has no mac")
	s.expect("n2", board.Script, "it has no mac")

	s.contains(fmt.Sprint(s.edit("off: [dhcp]", "off: [http]")), "dhcp cannot have port 67")
	dhcp.Close()
	s.check(s.edit("", ""))
	s.settle()
	if _, err := s.node(1).Get(scriptURL); err == nil {
		t.Error("HTTP is still served")
	}
	s.check(s.serve.Signal(syscall.SIGTERM))
	if code := s.serve.Exit(); code != 0 {
		t.Errorf("exit %d:\n%s", code, s.serve.Output())
	}
}

func TestOnlyWhatIsAppliedIsServed(t *testing.T) {
	s := serving(t, 2, 1, "")
	s.contains(fmt.Sprint(s.edit("interface: boot0", "interface: boot9")), "no interface boot9", "boot0")
	s.settle()
	s.check(s.edit("interface: boot9, address: 10.9.0.1/16", "interface: boot0, address: 10.9.0.7/16"))
	if server := must(s.Machine(1).Lease()).ServerIdentifier(); server.String() != "10.9.0.7" {
		t.Errorf("the server is %s", server)
	}

	s.check(s.serve.Kill())
	s.serve.Exit()
	s.check(s.Describe(2, 2, ""))
	s.start()
	s.contains(s.serve.Output(), "cluster.yaml differs")
	replies := s.switchOn(2)
	if s.settle(); len(replies) > 0 {
		t.Error("a machine was served from the file as saved")
	}

	// An apply that is killed before it tells serve.
	s.check(must(applied.Store{Paths: s.Paths}.Propose(nodeset.Set{})).Commit())
	sshtest.Eventually(t, "the new machine is answered", func() bool {
		select {
		case <-s.switchOn(2):
			return true
		case <-time.After(time.Second):
			return false
		}
	})
}

func TestAnInterfaceThatIsMadeAnew(t *testing.T) {
	s := serving(t, 1, 1, "")
	s.check(s.Head.Do(func() error {
		bridge := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: demo.Switch}}
		s.check(netlink.LinkDel(must(netlink.LinkByName(demo.Switch))))
		s.check(netlink.LinkAdd(bridge))
		return netlink.LinkSetMaster(must(netlink.LinkByName("port")), bridge)
	}))
	var asked []<-chan rack.Reply
	sshtest.Eventually(t, "an answer", func() bool {
		asked = append(asked, s.switchOn(1))
		return slices.ContainsFunc(asked, func(replies <-chan rack.Reply) bool { return len(replies) > 0 })
	})
}

func TestAnAddressThatIsTakenAway(t *testing.T) {
	s := serving(t, 1, 1, "")
	s.check(s.Head.Do(func() error {
		return netlink.AddrDel(must(netlink.LinkByName(demo.Switch)), must(netlink.ParseAddr(rack.Head.String())))
	}))
	sshtest.Eventually(t, "the address to be back", func() bool {
		var held []netlink.Addr
		s.check(s.Head.Do(func() error {
			held, _ = netlink.AddrList(must(netlink.LinkByName(demo.Switch)), netlink.FAMILY_V4) // a change may interrupt it
			return nil
		}))
		return len(held) > 0
	})
	_, _, err := s.Machine(1).Boot()
	s.check(err)
}

func TestNames(t *testing.T) {
	s := serving(t, 2, 2, "")
	s.check(s.edit("nodes:", "networks: {fast: {range: 10.8.0.0/16}}\nnodes:\n  big: {address: 10.9.16.9, interfaces: {ib0: {address: 10.8.0.9}}}"))
	resolver := &dns.Server{PacketConn: s.occupy("127.0.0.1:5353"), Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		answer := new(dns.Msg).SetReply(query)
		answer.Answer = []dns.RR{must(dns.NewRR(query.Question[0].Name + " TXT forwarded"))}
		_ = w.WriteMsg(answer)
	})}
	go func() { _ = resolver.ActivateAndServe() }()
	ask := func(network, name string, kind uint16) string {
		conn := &dns.Conn{Conn: must(s.node(1).Dial(network, 53))}
		defer conn.Close()
		s.check(conn.WriteMsg(new(dns.Msg).SetQuestion(name, kind)))
		answer := must(conn.ReadMsg())
		text := dns.RcodeToString[answer.Rcode]
		for _, record := range answer.Answer {
			text = strings.TrimPrefix(record.String(), record.Header().String())
		}
		return text
	}
	for _, c := range []struct {
		name string
		kind uint16
		want string
	}{
		{"n2.rack.test.", dns.TypeA, "10.9.16.2"}, {"N2.Rack.Test.", dns.TypeA, "10.9.16.2"}, {"n2.", dns.TypeA, "10.9.16.2"},
		{"head.rack.test.", dns.TypeA, "10.9.0.1"}, {"big-fast.rack.test.", dns.TypeA, "10.8.0.9"},
		{"n2.rack.test.", dns.TypeAAAA, "NOERROR"}, {"n3.rack.test.", dns.TypeA, "NXDOMAIN"},
		{"2.16.9.10.in-addr.arpa.", dns.TypePTR, "n2.rack.test."}, {"9.0.8.10.in-addr.arpa.", dns.TypePTR, "big-fast.rack.test."},
		{"3.16.9.10.in-addr.arpa.", dns.TypePTR, "NXDOMAIN"}, {"rack.test.", dns.TypeAXFR, "REFUSED"},
	} {
		for _, network := range []string{"udp", "tcp"} {
			if got := ask(network, c.name, c.kind); got != c.want {
				t.Errorf("%s %s by %s: %s, not %s", c.name, dns.TypeToString[c.kind], network, got, c.want)
			}
		}
	}
	for _, name := range []string{"crack.test.", "1.0.7.10.in-addr.arpa."} {
		sshtest.Eventually(t, "the resolver's answer", func() bool { return ask("udp", name, dns.TypeTXT) == `"forwarded"` })
	}
	s.contains(ask("tcp", "crack.test.", dns.TypeTXT), "SERVFAIL") // the resolver has no TCP
}

func TestChronyTakesTheTime(t *testing.T) {
	chronyd := sshtest.Need(t, "chronyd")
	s := serving(t, 1, 1, "")
	// -Q only measures.
	cmd := exec.Command(chronyd, "-Q", "-t", "60", "-u", "root", "pidfile "+s.Paths.InState("chronyd.pid"), "server 10.9.0.1 iburst maxsamples 1")
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	s.check(s.Machines.Start(cmd))
	if err := cmd.Wait(); err != nil || !regexp.MustCompile(`clock wrong by -?\d\.`).Match(output.Bytes()) {
		t.Errorf("%v:\n%s", err, &output)
	}
}

func TestLogs(t *testing.T) {
	s := serving(t, 2, 2, "")
	s.contains(s.run(0, "node", "log", "n1"), "n1 has logged nothing yet")
	following := must(s.Start("node", "log", "-f", "n1"))
	for i, network := range []string{"udp", "tcp"} {
		conn := must(s.node(1).Dial(network, boot.LogPort))
		defer conn.Close()
		must(fmt.Fprintf(conn, "<13>Jan  4 10:00:00 n2 app[%d]: by %s\x1b[2J\n", i, network))
		s.check(following.Await(fmt.Sprintf(" app[%d]: by %s\\x1b[2J\n", i, network)))
	}
	s.contains(s.run(0, "node", "log", "--json", "n1"), `"message":"app[0]: by udp`)
	s.contains(s.run(0, "node", "log", "n2"), "n2 has logged nothing yet")
}

func TestDamagedPacketsStopNothing(t *testing.T) {
	s := serving(t, 3, 3, "")
	m, random := s.node(2), rand.New(rand.NewPCG(1, 2))
	for port, packet := range map[uint16][]byte{
		53:           must(new(dns.Msg).SetQuestion("n1.rack.test.", dns.TypeA).SetEdns0(1232, false).Pack()),
		67:           m.Message(dhcpv4.MessageTypeDiscover, m.IPXE).ToBytes(),
		69:           []byte("\x00\x01undionly.kpxe\x00octet\x00blksize\x001468\x00tsize\x000\x00"),
		123:          append([]byte{0x23}, make([]byte, 47)...),
		boot.LogPort: []byte(`<30>1 2027-01-04T10:00:00Z n2 app 5 - [a b="c"] text`),
	} {
		var conn *net.UDPConn
		s.check(s.Machines.Do(func() (err error) {
			conn, err = net.ListenUDP("udp4", &net.UDPAddr{IP: m.Address.AsSlice(), Port: 68})
			return err
		}))
		for i := range 2 * len(packet) {
			damaged := slices.Clone(packet)
			if i < len(packet) {
				damaged = damaged[:i]
			} else {
				damaged[i-len(packet)] = byte(random.Uint32())
			}
			must(conn.WriteToUDP(damaged, &net.UDPAddr{IP: rack.Head.Addr().AsSlice(), Port: int(port)}))
		}
		conn.Close()
	}
	_, _, err := s.Machine(1).Boot()
	s.check(err)
	s.check(s.serve.Signal(syscall.SIGTERM))
	if code := s.serve.Exit(); code != 0 {
		t.Errorf("exit %d", code)
	}
}
