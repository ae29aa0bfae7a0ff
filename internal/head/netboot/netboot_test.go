package netboot

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"pgregory.net/rapid"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func TestWhatIPXEWouldActOn(t *testing.T) {
	for word, acted := range map[string]bool{
		"a=${net0/ip}": true, "||": true, "&&": true, ";": true, "#x": true, `x\`: true, "a\nshell": true, "a ; shell": true,
		"a=b;c": false, "$x": false, `a\b`: false, "a#b": false, "a||b": false, `a="b c"`: false, "--": false,
	} {
		if syntax.MatchString(word) != acted {
			t.Errorf("%q: not %v", word, acted)
		}
	}
}

func TestAnyTroubleIsOnlyEchoed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if text := inert(rapid.StringOf(rapid.SampledFrom([]rune("${}|&;#\\ \na"))).Draw(t, "text")); syntax.MatchString(text) {
			t.Fatalf("%q", text)
		}
	})
}

func TestARequestMayEndAnyhow(t *testing.T) {
	m, err := dhcpv4.NewDiscovery(net.HardwareAddr{2, 0, 0, 0, 0, 1}, dhcpv4.WithOption(dhcpv4.OptClassIdentifier("PXEClient")))
	if err != nil {
		t.Fatal(err)
	}
	options := bytes.TrimRight(m.ToBytes(), "\x00\xff")
	for _, end := range []string{"", "\x00\x00", "\xff", "\xff\x00left over"} {
		r := parseRequest(slices.Concat(options, []byte(end)), netip.AddrPortFrom(netip.IPv4Unspecified(), clientPort))
		if r == nil || !r.booting {
			t.Errorf("with %q it is %v", end, r)
		}
	}
}

// FuzzDHCP has a node's card send anything.
func FuzzDHCP(f *testing.F) {
	n := &config.Node{Name: "n1", Image: "default", Address: netip.MustParseAddr("10.0.0.2")}
	c := &config.Cluster{Domain: "test", Head: config.Head{Address: netip.MustParsePrefix("10.0.0.1/24")}}
	b, err := board.Open(paths.Paths{State: f.TempDir()})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { b.Close() })
	s := &Server{Served: func() *config.Cluster { return c }, Board: b, Loaders: []string{f.TempDir()}}
	for _, kind := range []dhcpv4.MessageType{dhcpv4.MessageTypeDiscover, dhcpv4.MessageTypeRequest, dhcpv4.MessageTypeInform} {
		m, _ := dhcpv4.New(dhcpv4.WithHwAddr(net.HardwareAddr{2, 0, 0, 0, 0, 1}), dhcpv4.WithMessageType(kind), dhcpv4.WithUserClass("iPXE", false),
			dhcpv4.WithOption(dhcpv4.OptRequestedIPAddress(n.Address.AsSlice())), dhcpv4.WithOption(dhcpv4.OptClientIdentifier(bytes.Repeat([]byte{1}, 260))),
			dhcpv4.WithOption(dhcpv4.OptClientArch(7)), dhcpv4.WithGeneric(dhcpv4.OptionEtherboot, []byte{19, 1, 1, 36, 1, 1}))
		f.Add(m.ToBytes())
	}
	f.Fuzz(func(t *testing.T, datagram []byte) {
		r := parseRequest(datagram, netip.AddrPortFrom(netip.IPv4Unspecified(), clientPort))
		if r == nil {
			return
		}
		reply := s.reply(r, n)
		if reply == nil {
			return
		}
		sent, err := dhcpv4.FromBytes(reply.ToBytes())
		if err != nil {
			t.Fatal(err)
		}
		leased, id := address(sent.YourIPAddr), dhcpv4.OptionClientIdentifier
		if sent.OpCode != dhcpv4.OpcodeBootReply || sent.TransactionID != r.TransactionID || config.MAC(sent.ClientHWAddr) != r.mac ||
			!bytes.Equal(sent.Options.Get(id), r.Options.Get(id)) || leased.IsValid() && leased != n.Address ||
			leased.IsValid() != sent.Options.Has(dhcpv4.OptionIPAddressLeaseTime) || sent.BootFileName != "" && !r.booting {
			t.Errorf("%s got %s", r.Summary(), sent.Summary())
		}
	})
}

func TestLoadersOfDebianAndRocky(t *testing.T) {
	for _, files := range [][]string{
		{"undionly.kpxe", "snponly.efi", "ipxe-arm64.efi"},
		{"undionly.kpxe", "ipxe-snponly-x86_64.efi", "arm64-efi/snponly.efi"},
	} {
		s := &Server{Loaders: []string{"/own", t.TempDir()}}
		if missing := fmt.Sprint(s.MissingLoaders("arm64")); !strings.Contains(missing, "Debian 12 has none") || !strings.Contains(missing, "/own/snponly-arm64.efi") {
			t.Error(missing)
		}
		for i, l := range []*loader{bios, uefi, arm} {
			path := filepath.Join(s.Loaders[1], files[i])
			sshtest.WriteTo(t, path)
			if found, err := s.find(l); found != path {
				t.Errorf("%s: %q, %v", l.firmware, found, err)
			}
		}
	}
}
