package pmi

import (
	"bytes"
	"context"
	"encoding/binary"
	"net"
	"strings"
	"testing"
)

type deaf struct{}

func (deaf) Fence(context.Context, []byte) ([][]byte, error) { return nil, nil }
func (deaf) Joined(int)                                      {}
func (deaf) Abort(int, int, string)                          {}

// bare returns a server without sockets or files, whose fences never end.
func bare() *Server {
	s := &Server{
		job: Job{"job", []string{"a", "b"}, placed(0, 0, 1)}, launcher: deaf{}, mapping: func() string { return "(vector)" },
		ranks: []int{0, 1}, local: map[int]*member{0: {}, 1: {rank: 1, index: 1}}, fenced: map[*member]func(error){},
	}
	s.files.made = true
	return s
}

func FuzzPMI1(f *testing.F) {
	f.Add(hello + "\ncmd=put kvsname=job key=k value=a\\ b\ncmd=get key=k\ncmd=abort exitcode=3 message=x\\")
	f.Add("mcmd=spawn\ntotspawns=2\nspawnssofar=1\nendcmd\ncmd=barrier_in")
	f.Fuzz(func(t *testing.T, lines string) {
		s := bare()
		c := pmi1Client{Server: s, member: s.local[0]}
		for line := range strings.SplitSeq(lines, "\n") {
			answer := c.answer(line)
			if answer != "" && (!strings.HasPrefix(answer, "cmd=") || strings.Index(answer, "\n") != len(answer)-1 || len(answer) > clientLine+64) {
				t.Fatalf("%q was answered with %q", line, answer)
			}
		}
		var far store
		if err := far.merge(s.store.fresh); err != nil || far.size != s.store.size {
			t.Fatalf("another node holds %d bytes of %d: %v", far.size, s.store.size, err)
		}
		for key, value := range s.store.values {
			same(t, far.values[key], value)
		}
	})
}

func FuzzPMIxGreeting(f *testing.F) {
	f.Add([]byte("native\x00\x00\x00\x00\x00\x00job\x00\x00\x00\x00\x015.0\x00v41\x00\x01hash\x00"))
	f.Fuzz(func(t *testing.T, greeting []byte) {
		c := pmixClient{Server: bare()}
		if c.admit(&reader{data: greeting}) == success && (c.rank > 1 || !bytes.Contains(greeting, []byte("\x00job\x00"))) {
			t.Fatalf("rank %d was let in", c.rank)
		}
	})
}

type recorder struct {
	net.Conn
	written *bytes.Buffer
}

func (r recorder) Write(p []byte) (int, error) { return r.written.Write(p) }

func FuzzPMIxRequest(f *testing.F) {
	for _, fixed := range []bool{false, true} {
		c := caller{fixed: fixed}
		f.Add(fixed, c.request(cmdCommit).one().raw([]byte{remoteScope}).one().raw([]byte{plainBuffers}).blob([]byte("far")).data)
		f.Add(fixed, c.request(cmdGet).one().text("job").one().rank(2).data)
		f.Add(fixed, c.request(cmdAbort).one().signed(1).one().text("why").data)
		f.Add(fixed, array(c.request(cmdFence), 1).text("job").rank(everyRank).data)
		f.Add(fixed, array(c.request(cmdControl).one().blob(nil), 1).text("pmix.reg.cleanup").rank(0).unsigned(typeString, 2).text("/a,b").data)
	}
	f.Fuzz(func(t *testing.T, fixed bool, request []byte) {
		s, written := bare(), &bytes.Buffer{}
		c := pmixClient{Server: s, member: s.local[0], conn: recorder{written: written}, fixed: fixed}
		c.handle(7, &reader{data: request, fixed: fixed})
		silent := len(s.fenced) > 0 || (&reader{data: request, fixed: fixed}).one().bigEndian(1) == cmdDeregister
		if tag, _, err := readMessage(written, binary.BigEndian, maxRequest); (err != nil) != silent || !silent && tag != 7 || written.Len() > 0 {
			t.Fatalf("tag %d, %v, and %d bytes more", tag, err, written.Len())
		}
		if s.store.size > len(request)+4*entryCost {
			t.Fatalf("%d bytes are held", s.store.size)
		}
	})
}
