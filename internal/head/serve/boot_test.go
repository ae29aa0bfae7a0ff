package serve_test

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/netboot"
	"github.com/huddle-hpc/huddle/internal/head/rack"
	"github.com/huddle-hpc/huddle/internal/head/status"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

var scriptURL = netboot.ScriptURL(rack.Head.Addr())

func TestStorm(t *testing.T) {
	const machines = 100
	for name, flags := range map[string][]string{"known": nil, "discovered": {"--discover"}} {
		t.Run(name, func(t *testing.T) {
			s := serving(t, machines, machines*(1-len(flags)), "", flags...)
			for _, failure := range must(s.Storm(s.serve, machines)).Failures {
				t.Error(failure)
			}
		})
	}
}

func TestEachStepShowsAndARebuildMixesNothing(t *testing.T) {
	s := serving(t, 2, 2, "")
	m := s.Machine(1)
	s.expect("n1", status.Unseen, "")
	ack := must(m.Lease(m.Firmware))
	s.expect("n1", board.Address, "")
	must(m.TFTP(ack.BootFileName))
	s.check(s.serve.Await("n1: loader"))
	kernel := rack.KernelLine.FindStringSubmatch(must(m.Get(must(m.Lease(m.IPXE)).BootFileName)))[1]
	s.expect("n1", board.Script, "")

	s.check(s.AddImage("second"))
	if got := must(m.Get(kernel)); got != "kernel first" {
		t.Errorf("the kernel is %q", got)
	}
	if got := must(m.Get(strings.TrimSuffix(kernel, "kernel") + "initrd")); !strings.HasPrefix(got, "drivers first\x1f\x8b") {
		t.Errorf("the initrd begins with %.20q", got)
	}
	s.check(s.serve.Await("n1: kernel"))

	// It never calls the head, and starts again.
	_, script, err := m.Boot()
	s.check(err)
	s.contains(must(m.Get(rack.KernelLine.FindStringSubmatch(script)[1])), "kernel second")
	s.expect("n1", board.Script, "its last try stopped at kernel")
}

func TestWhatEachFirmwareIsSent(t *testing.T) {
	s := serving(t, 9, 9, "")

	sshtest.WriteTo(t, s.Paths.InState("ipxe/snponly-arm64.efi"), "the site's own")
	byHTTP := dhcpv4.WithOption(dhcpv4.OptClassIdentifier("HTTPClient:Arch:00016"))
	cutDown := dhcpv4.WithGeneric(dhcpv4.OptionEtherboot, []byte{24, 1, 1})
	for i, c := range []struct {
		arch iana.Arch
		iPXE bool
		more []dhcpv4.Modifier
		file string
	}{
		{iana.INTEL_X86PC, false, nil, "undionly.kpxe"},
		{iana.EFI_X86_64, false, nil, "snponly-amd64.efi"},
		{iana.EFI_BC, false, nil, "snponly-amd64.efi"},
		{iana.EFI_ARM64, false, nil, "snponly-arm64.efi"},
		{iana.EFI_X86_64_HTTP, false, []dhcpv4.Modifier{byHTTP}, "http://10.9.0.1:9870/ipxe/snponly-amd64.efi"},
		{iana.EFI_IA32, false, nil, ""},
		{iana.INTEL_X86PC, true, nil, scriptURL},
		{iana.INTEL_X86PC, true, []dhcpv4.Modifier{cutDown}, "undionly.kpxe"},
	} {
		m := s.Machine(i + 1)
		m.Arch = c.arch
		as := m.Firmware
		if c.iPXE {
			as = m.IPXE
		}
		ack := must(m.Lease(append([]dhcpv4.Modifier{as}, c.more...)...))
		if ack.BootFileName != c.file || m.Address != rack.Address(i+1) || ack.Broadcast == c.iPXE ||
			c.iPXE != bytes.Equal(ack.Options.Get(dhcpv4.OptionEtherboot), []byte{176, 1, 1}) ||
			(c.arch == iana.EFI_X86_64_HTTP) != (ack.ClassIdentifier() == "HTTPClient") {
			t.Errorf("machine %d, broadcast %v: %s", i+1, ack.Broadcast, ack.Summary())
		}
	}
	s.contains(string(must(s.node(4).TFTP("snponly-arm64.efi"))), "the site's own")
	s.contains(must(s.node(5).Get("http://10.9.0.1:9870/ipxe/snponly-amd64.efi"))[:2], "MZ")
	s.expect("n6", board.Address, "only BIOS, UEFI amd64 and UEFI arm64")

	m := s.node(8)
	must(m.TFTP("undionly.kpxe"))
	s.check(s.serve.Await("n8: loader"))
	if file := must(m.Lease(m.IPXE, cutDown)).BootFileName; file != scriptURL {
		t.Errorf("the head's own iPXE was sent %q, which loops", file)
	}
}

func TestFirmwareThatRepeatsAndAbandonsItsRequests(t *testing.T) {
	s := serving(t, 1, 1, "")
	m := s.node(1)
	var conn *net.UDPConn
	s.check(s.Machines.Do(func() (err error) {
		conn, err = net.ListenUDP("udp4", &net.UDPAddr{IP: m.Address.AsSlice()})
		return err
	}))
	defer conn.Close()
	s.check(conn.SetDeadline(time.Now().Add(time.Minute)))
	// It asks for the size alone, with an option that the head lacks, and never answers.
	request := []byte("\x00\x01/undionly.kpxe\xff\x00octet\x00tsize\x000\x00windowsize\x004\x00")
	size := fmt.Sprintf("\x00\x06tsize\x00%d\x00", must(os.Stat("/usr/lib/ipxe/undionly.kpxe")).Size())
	for range 8 {
		must(conn.WriteToUDPAddrPort(request, netip.AddrPortFrom(rack.Head.Addr(), netboot.TFTPPort)))
		answer := make([]byte, 512)
		if answer = answer[:must(conn.Read(answer))]; string(answer) != size {
			t.Fatalf("the answer is %q", answer)
		}
	}
	must(m.TFTP("undionly.kpxe"))
}

func TestDHCPsRules(t *testing.T) {
	s := serving(t, 3, 2, "")
	m, own := s.node(2), netip.AddrPortFrom(rack.Address(2), 68)
	ip := func(a netip.Addr) net.IP { return a.AsSlice() }
	asks := func(a netip.Addr) dhcpv4.Modifier { return dhcpv4.WithOption(dhcpv4.OptRequestedIPAddress(ip(a))) }
	from := func(server string) dhcpv4.Modifier {
		return dhcpv4.WithOption(dhcpv4.OptServerIdentifier(net.ParseIP(server)))
	}
	has := dhcpv4.WithClientIP(ip(m.Address))
	const silence, discover, request = dhcpv4.MessageTypeNone, dhcpv4.MessageTypeDiscover, dhcpv4.MessageTypeRequest
	for name, c := range map[string]struct {
		message *dhcpv4.DHCPv4
		from    netip.AddrPort
		reply   dhcpv4.MessageType
		lease   bool
	}{
		"a running system":     {m.Message(discover), rack.Nameless, dhcpv4.MessageTypeOffer, true},
		"a remembered address": {m.Message(request, asks(m.Address)), rack.Nameless, dhcpv4.MessageTypeAck, true},
		"a wrong address":      {m.Message(request, asks(rack.Address(1))), rack.Nameless, dhcpv4.MessageTypeNak, false},
		"a renewal":            {m.Message(request, has), own, dhcpv4.MessageTypeAck, true},
		"information":          {m.Message(dhcpv4.MessageTypeInform, has), own, dhcpv4.MessageTypeAck, false},
		"a container":          {m.Message(discover, m.IPXE), own, dhcpv4.MessageTypeOffer, true},
		"another's offer":      {m.Message(request, asks(rack.Address(9)), from("10.9.0.2")), rack.Nameless, silence, false},
		"a release":            {m.Message(dhcpv4.MessageTypeRelease, has), own, silence, false},
		"a relay":              {m.Message(discover, dhcpv4.WithGatewayIP(ip(m.Address))), rack.Nameless, silence, false},
		"an ordinary user":     {m.Message(discover, m.Firmware), netip.AddrPortFrom(netip.IPv4Unspecified(), 40000), silence, false},
		"an unknown machine":   {s.Machine(3).Message(discover, m.Firmware), rack.Nameless, silence, false},
		"an unknown's request": {s.Machine(3).Message(request, asks(m.Address)), rack.Nameless, silence, false},
	} {
		if c.reply == silence {
			replies := s.Send(c.message, c.from)
			if s.settle(); len(replies) > 0 {
				t.Errorf("%s was answered", name)
			}
			continue
		}
		reply := must(s.Exchange(c.message, c.from))
		if reply.MessageType() != c.reply || reply.BootFileName != "" || !reply.ServerIdentifier().Equal(ip(rack.Head.Addr())) ||
			reply.YourIPAddr.Equal(ip(m.Address)) != c.lease || reply.Options.Has(dhcpv4.OptionIPAddressLeaseTime) != c.lease ||
			reply.Broadcast != (c.reply == dhcpv4.MessageTypeNak) {
			t.Errorf("%s, broadcast %v: %s", name, reply.Broadcast, reply.Summary())
		}
	}
	s.expect("n2", status.Unseen, "")

	must(m.Lease(m.Firmware))
	s.Send(m.Message(request, asks(rack.Address(9)), from("10.9.0.2")), rack.Nameless)
	s.settle()
	s.expect("n2", board.Address, "another DHCP server, 10.9.0.2")
	s.Send(m.Message(dhcpv4.MessageTypeDecline, asks(m.Address), from("10.9.0.1")), rack.Nameless)
	s.settle()
	s.expect("n2", board.Address, "another machine is using its address")
}

func TestANodesUserChangesNothingAndGetsOnlyItsBootFiles(t *testing.T) {
	s := newSite(t, 5, 4, "")
	s.check(s.AddImage("first"))
	stages := []board.Stage{board.Unseen, board.Image, board.Starting, board.Lost}
	b := must(board.Open(s.Paths))
	for i, stage := range stages {
		b.Update("n"+string(rune('1'+i)), func(r *board.Record) { r.Stage = stage })
	}
	s.check(b.Close())
	s.start("--discover")

	for i := range stages {
		m := s.node(i + 1)
		must(m.TFTP("undionly.kpxe"))
		s.contains(must(m.Get(scriptURL+"&mac="+s.Machine(9).MAC.String())), m.Address.String())
		must(m.Get(scriptURL + "&refused"))
		must(m.Get("http://10.9.0.1:9870/image/default/1/initrd"))
		for _, port := range []uint16{68, 40000} {
			for _, claimed := range []*rack.Machine{m, s.Machine(9)} {
				s.Send(claimed.Message(dhcpv4.MessageTypeDiscover, m.Firmware), netip.AddrPortFrom(m.Address, port))
			}
		}
	}
	s.settle()
	for i, r := range must(status.Read(t.Context(), s.Paths, s.served().Nodes)).Nodes[1:4] {
		if r.Stage != stages[i+1] {
			t.Errorf("%s went from %s to %s", r.Node, stages[i+1], r.Stage)
		}
	}
	s.expect("n1", status.Unseen, "")
	s.expect("n5", status.Unseen, "no MAC yet")

	m := s.node(1)
	for _, name := range []string{"", "ipxe.iso", "../../../etc/passwd", s.Paths.Config, "qemu/../undionly.kpxe"} {
		if _, err := m.TFTP(name); err == nil || err.Error() != "no such file" {
			t.Errorf("TFTP of %q: %v", name, err)
		}
	}
	for _, path := range []string{"/", "/image/default/1/root.squashfs", "/image/default/2/kernel", "/image/..%2f/1/kernel", "/ipxe/..%2fboard.json"} {
		if _, err := m.Get("http://10.9.0.1:9870" + path); err == nil || !strings.HasPrefix(err.Error(), "404") {
			t.Errorf("GET of %q: %v", path, err)
		}
	}
	_, webErr := s.node(99).Get(scriptURL)
	_, tftpErr := s.node(99).TFTP("undionly.kpxe")
	if slices.Contains([]error{webErr, tftpErr}, nil) {
		t.Errorf("a machine that is no node was served: %v, %v", webErr, tftpErr)
	}
}

func TestWhatStopsABootIsSaidAndRetried(t *testing.T) {
	s := newSite(t, 1, 1, "")
	s.start()
	s.contains(s.serve.Output(), "image default has not been built")
	m := s.Machine(1)
	must(m.Lease(m.IPXE))
	stopped := func(url, why string) {
		t.Helper()
		script := must(m.Get(url))
		s.contains(script, "echo huddle: n1 cannot boot: ", why, "chain --replace --autofree "+scriptURL)
		s.expect("n1", board.Script, why)
	}
	stopped(scriptURL, "has not been built")
	s.check(s.AddImage("first"))
	stopped(strings.Replace(scriptURL, "${buildarch}", "arm64", 1), "it is an arm64 machine")
	stopped(scriptURL+"&refused", "could not start the kernel")

	s.check(s.edit("{image: default}", "{image: default, kernel_args: [mitigations=off]}"))
	s.contains(must(m.Get(scriptURL)), " initrd=initrd ", " mitigations=off || ")
	s.expect("n1", board.Script, "")
}
