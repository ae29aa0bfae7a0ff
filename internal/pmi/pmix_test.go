package pmi

import (
	"encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// A caller is a rank that speaks PMIx. Real ones are tested in the lab.
type caller struct {
	t *testing.T
	net.Conn
	fixed bool
}

func (g *rig) dial(rank int) net.Conn {
	conn, err := net.Dial("tcp4", g.server(rank).listener.Addr().String())
	if err != nil {
		g.t.Fatal(err)
	}
	g.t.Cleanup(func() { conn.Close() })
	return conn
}

func frame(order binary.ByteOrder, body []byte) []byte {
	header := make([]byte, headerSize)
	order.PutUint32(header[8:], uint32(len(body)))
	return append(header, body...)
}

func greet(conn net.Conn, namespace string, rank int, packing string) status {
	body := binary.BigEndian.AppendUint32([]byte("native\x00\x00\x00\x00\x00\x00"+namespace+"\x00"), uint32(rank))
	_, _ = conn.Write(frame(binary.NativeEndian, append(body, "9.9\x00"+packing+"\x00\x01hash\x00"...)))
	var answer [8]byte
	if n, _ := io.ReadFull(conn, answer[:]); n < 4 {
		return unreachable
	}
	return status(binary.BigEndian.Uint32(answer[:]))
}

func (g *rig) caller(rank int, packing string) caller {
	c := caller{g.t, g.dial(rank), packing == "v3"}
	same(g.t, greet(c, g.job.Name, rank, packing), success)
	return c
}

func (c caller) request(command byte) *writer {
	return (&writer{fixed: c.fixed}).one().raw([]byte{command})
}

func (c caller) send(w *writer) caller {
	_, _ = c.Write(frame(binary.BigEndian, w.data))
	return c
}

func (c caller) gets(want status) string {
	c.t.Helper()
	_, body, err := readMessage(c, binary.BigEndian, maxRequest)
	r := reader{data: body, fixed: c.fixed}
	if got := status(r.one().signed()); got != want || err != nil {
		c.t.Errorf("status %d (%v), want %d", got, err, want)
	}
	return string(r.data)
}

// array starts an array of n elements.
func array(w *writer, n int) *writer {
	w.one().blob(make([]byte, n))
	w.data = w.data[:len(w.data)-n]
	return w.signed(n)
}

func TestPMIxDataKeepsItsScope(t *testing.T) {
	for _, packing := range []string{"v3", "v41"} {
		g := newRig(t, 0, 0, 1)
		var ranks []caller
		for rank := range g.job.Ranks {
			ranks = append(ranks, g.caller(rank, packing))
		}
		commit := ranks[0].request(cmdCommit)
		commit.one().raw([]byte{localScope}).one().raw([]byte{plainBuffers}).blob([]byte("near"))
		commit.one().raw([]byte{remoteScope}).one().raw([]byte{plainBuffers}).blob([]byte("far"))
		ranks[0].send(commit).gets(success)
		for _, c := range ranks {
			c.send(array(c.request(cmdFence), 1).text(g.job.Name).rank(everyRank))
		}
		for rank, want := range []string{"near", "near", "far"} {
			c := ranks[rank]
			c.gets(success)
			same(t, strings.HasSuffix(c.send(c.request(cmdGet).one().text(g.job.Name).one().rank(0)).gets(success), want), true)
		}
		same(t, g.parts, 2)
		ranks[1].send(ranks[1].request(cmdAbort).one().signed(-3).one().text("why")).gets(success)
		same(t, <-g.aborts, "1 -3 why")
	}
}

func TestCommitsAddUpWhetherTheyRepeatOrNot(t *testing.T) {
	g := newRig(t, 0)
	commits := func(c caller, data, want string) {
		t.Helper()
		c.send(c.request(cmdCommit).one().raw([]byte{localScope}).one().raw([]byte{plainBuffers}).blob([]byte(data))).gets(success)
		got, _ := g.servers[0].lookUp(committedKey(0, localScope))
		same(t, got, want)
	}
	c := g.caller(0, "v41")
	commits(c, "a", "a")
	commits(c, "ab", "ab")
	commits(c, "c", "abc")
	commits(g.caller(0, "v41"), "the next program's", "the next program's")
}

func TestPMIxRefusesWhatItCannotDo(t *testing.T) {
	g := newRig(t, 0, 0, 0)
	c := g.caller(0, "v41")
	const spawn = 9
	c.send(c.request(spawn)).gets(notSupported)
	c.send(&writer{}).gets(badParameter)
	c.send(c.request(cmdGet).one().text("other").one().rank(0)).gets(notFound)
	c.send(c.request(cmdGet).one().text(g.job.Name).one().rank(3)).gets(notFound)
	c.send(array(c.request(cmdFence), 2).text(g.job.Name).rank(0).text(g.job.Name).rank(1)).gets(notSupported)
	c.send(array(c.request(cmdFence), 1).text("other").rank(everyRank)).gets(badParameter)
	c.send(array(c.request(cmdControl).one().blob(nil), 1).text("pmix.jctrl.kill").rank(0).unsigned(typeBool, 2)).gets(notSupported)
	_, _ = c.Write(frame(binary.BigEndian, make([]byte, maxRequest+1))[:headerSize])
	same(t, <-g.aborts, "0 1 "+errOversize.Error())
}

func TestAnyPMIxRequestIsAnswered(t *testing.T) {
	g := newRig(t, 0)
	clients := []caller{g.caller(0, "v3"), g.caller(0, "v41")}
	rapid.Check(t, func(t *rapid.T) {
		c := rapid.SampledFrom(clients).Draw(t, "client")
		command := rapid.ByteRange(0, 40).Filter(func(b byte) bool { return b != cmdDeregister }).Draw(t, "command")
		c.send(c.request(command).raw(rapid.SliceOf(rapid.SampledFrom([]byte{0, 1, 2, 3, 127, 255})).Draw(t, "body")))
		if _, _, err := readMessage(c, binary.BigEndian, maxRequest); err != nil {
			t.Fatal(err)
		}
		if command == cmdAbort {
			<-g.aborts
		}
	})
}

func TestOnlyTheNodesOwnRanksAreServed(t *testing.T) {
	g := newRig(t, 0, 1)
	same(t, greet(g.dial(0), "another job", 0, "v41"), noPermission)
	same(t, greet(g.dial(0), g.job.Name, 1, "v41"), noPermission)
	same(t, len(g.aborts), 0)
	same(t, g.servers[0].Exited(0), Outside)

	same(t, greet(g.dial(0), g.job.Name, 0, "v21"), notSupported)
	same(t, <-g.aborts, `0 1 uses PMIx "9.9", but only 3 and later are served`)
}

func TestTheKernelNamesAConnectionsOwner(t *testing.T) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, _ := net.Dial("tcp4", listener.Addr().String())
	conn, _ := listener.Accept()
	defer conn.Close()
	same(t, ownedBy(conn, os.Geteuid()), true)
	same(t, ownedBy(conn, os.Geteuid()+1), false)
	uid, ok := ownerByProc(conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr))
	same(t, ok && uid == os.Geteuid(), true)
	client.Close()
	same(t, ownedBy(conn, os.Geteuid()) || ownedBy(conn, 0), false)
}

func TestCloseRemovesWhatRanksRegistered(t *testing.T) {
	g, shared := newRig(t, 0), t.TempDir()
	c := g.caller(0, "v41")
	paths := []string{filepath.Join(g.servers[0].files.folder, "segment"), shared + "/mine", shared + "/another job's"}
	for _, path := range paths {
		same(t, os.WriteFile(path, nil, 0o600), nil)
	}
	w := array(c.request(cmdControl).one().blob(nil), 2)
	w.text("pmix.reg.cleanup").rank(0).unsigned(typeString, 2).text(paths[1])
	w.text("pmix.reg.cleanupdir").rank(0).unsigned(typeString, 2).text(shared)
	c.send(w).gets(success)
	same(t, g.servers[0].Close(), nil)
	same(t, slices.IndexFunc(paths, exists), 2)
	same(t, exists(g.servers[0].files.folder), false)
}
