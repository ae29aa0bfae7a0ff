package homes

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func address(last byte) netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, last}) }

func clusterOf(homes string, nodes ...byte) *config.Cluster {
	c := &config.Cluster{Head: config.Head{Homes: homes, Address: netip.PrefixFrom(address(1), 24)},
		Nodes: []*config.Node{{}, {Address: netip.MustParseAddr("192.0.2.1")}}}
	for _, last := range nodes {
		c.Nodes = append(c.Nodes, &config.Node{Address: address(last)})
	}
	return c
}

func TestClientsAreTheNodesAndNoOthers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var nodes, covered []byte
		holes := rapid.SliceOf(rapid.Byte()).Draw(t, "holes")
		for last := rapid.Byte().Draw(t, "first"); last < 255; last++ {
			if !slices.Contains(holes, last) {
				nodes = append(nodes, last)
			}
		}
		for _, client := range Clients(clusterOf("/home", nodes...)) {
			if !strings.Contains(client, "/") {
				client += "/32"
			}
			block := netip.MustParsePrefix(client)
			for a := block.Masked().Addr(); block.Contains(a); a = a.Next() {
				covered = append(covered, a.As4()[3])
			}
		}
		if !slices.Equal(nodes, covered) {
			t.Fatalf("%v became %v", nodes, covered)
		}
	})
}

func TestTheKernelsExportComesAndGoes(t *testing.T) {
	p, tools, homes := paths.In(t.TempDir()), t.TempDir(), t.TempDir()+"/a b"
	p.Exports = tools + "/exports.d/huddle.exports"
	if err := os.Mkdir(homes, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(sshtest.Need(t, "true"), tools+"/exportfs"); err != nil { // the real one would change this machine's exports
		t.Fatal(err)
	}
	t.Setenv("PATH", tools)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	serve := func(c *config.Cluster) error { return Serve(ended, p, c, func(string) {}) }
	if err := serve(clusterOf(homes, 4, 5, 6, 7, 9)); err != nil {
		t.Fatal(err)
	}
	const options = "(rw,sync,secure,root_squash,no_subtree_check)"
	if got := sshtest.Read(t, p.Exports); !strings.HasSuffix(got, "/a\\040b \\\n\t127.0.0.4/30"+options+" \\\n\t127.0.0.9"+options) {
		t.Errorf("the export is %s", got)
	}
	if err := serve(clusterOf(homes)); err != nil || !os.IsNotExist(os.Remove(p.Exports)) {
		t.Errorf("with no nodes the export stays, or %v", err)
	}
	sshtest.WriteTo(t, p.Exports, "/site *")
	if serve(clusterOf(homes)) != nil || serve(clusterOf(homes, 4)) == nil || sshtest.Read(t, p.Exports) != "/site *" {
		t.Error("the site's own file was not respected")
	}
	if err := serve(clusterOf(homes+"/none", 4)); !strings.Contains(fmt.Sprint(err), "is not a folder") {
		t.Errorf("got %v", err)
	}
}

// list asks to read a folder, as a user's own NFS client would, and returns the status. See RFC 7531.
func list(t *testing.T, from netip.AddrPort, folder string) uint32 {
	const putRoot, lookUp, readDir = 24, 15, 26
	var call []byte
	add := func(words ...uint32) { call, _ = binary.Append(call, binary.BigEndian, words) }
	names, user := strings.Split(folder[1:], "/"), uint32(4242)
	add(0, 1, 0, 2, 100003, 4, 1, 1, 20, 0, 0, user, user, 0, 0, 0) // the record's mark, and a call with AUTH_SYS
	add(0, 0, uint32(len(names)+2), putRoot)
	for _, name := range names {
		add(lookUp, uint32(len(name)))
		call = append(append(call, name...), make([]byte, -len(name)&3)...)
	}
	add(readDir, 0, 0, 0, 0, 4096, 4096, 0)
	binary.BigEndian.PutUint32(call, 1<<31|uint32(len(call)-4))
	conn, err := net.DialTCP("tcp", net.TCPAddrFromAddrPort(from), net.TCPAddrFromAddrPort(netip.AddrPortFrom(address(1), 2049)))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	var reply [8]uint32
	_, err = conn.Write(call)
	if err = errors.Join(err, conn.SetLinger(0), binary.Read(conn, binary.BigEndian, &reply)); err != nil {
		t.Fatal(err)
	}
	return reply[7]
}

func TestGaneshaRunsWhileServeDoes(t *testing.T) {
	if sshtest.Need(t, "ganesha.nfsd"); !sshtest.Secluded(t) {
		return
	}
	sshtest.Run(t, "ip", "address", "add", "192.0.2.2/32", "dev", "lo") // with none, ganesha cannot read any address
	answers := func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:2049")
		return err == nil && conn.Close() == nil
	}
	p, c := paths.In(t.TempDir()), clusterOf("/run", 4, 5, 6, 7, 9) // a tmpfs, since not every file system can be exported
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		ended <- Serve(ctx, p, c, func(line string) {
			if t.Log(line); strings.Contains(line, "ganesha.conf") {
				t.Fail()
			}
		})
	}()
	sshtest.Eventually(t, "ganesha", func() bool { return answers() && list(t, netip.AddrPortFrom(address(4), 800), c.Head.Homes) == 0 })
	for _, caller := range []struct {
		last byte
		port uint16
		in   bool
	}{{4, 900, true}, {9, 1023, true}, {4, 1024, false}, {8, 900, false}, {1, 900, false}} {
		from := netip.AddrPortFrom(address(caller.last), caller.port)
		if status := list(t, from, c.Head.Homes); (status == 0) != caller.in {
			t.Errorf("%s got the status %d", from, status)
		}
	}
	if err := Serve(ctx, p, c, nil); !strings.Contains(fmt.Sprint(err), "another NFS server has 127.0.0.1:2049") {
		t.Errorf("a second one gave %v", err)
	}
	if cancel(); <-ended != nil || answers() {
		t.Error("it did not stop cleanly")
	}
}
