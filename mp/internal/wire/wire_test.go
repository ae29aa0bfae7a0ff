package wire

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"
)

func TestARingPassesAnyLengthsFromAnyPosition(t *testing.T) {
	random, link := rand.New(rand.NewPCG(1, 2)), Loop()
	data := make([]byte, 2*areaSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for range 20_000 {
		head, body := data[:48], data[random.IntN(64):][:random.IntN(1<<random.IntN(15)+areaSize*(random.IntN(200)/199))]
		want := bytes.Join([][]byte{head, body}, nil)
		for sent, got := 0, 0; got < len(want); {
			for n := 1; n > 0 && sent < len(want); sent += n {
				n = link.Write(head[min(sent, len(head)):], body[max(sent-len(head), 0):])
			}
			piece := link.Read(nil)
			if len(piece) == 0 || !bytes.HasPrefix(want[got:], piece) {
				t.Fatalf("after %d of %d bytes came %d, which are none or wrong", got, len(want), len(piece))
			}
			if got += len(piece); got < len(want) && (got < len(head) || (got-len(head))%Unit != 0) {
				t.Fatalf("a frame was cut after %d bytes", got)
			}
			link.Release()
		}
	}
}

func TestCards(t *testing.T) {
	card := NewCard()
	card.address = netip.MustParseAddrPort("[fd00::1]:4000").String()
	if got, err := Decode(card.Encode()); got != card || err != nil {
		t.Errorf("%+v became %+v: %v", card, got, err)
	}
	for word, want := range map[string]string{"mp9,x": "same version", card.Encode()[:60]: "damaged"} {
		if _, err := Decode(word); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", word, err)
		}
	}
}

func TestSchedulingGroup(t *testing.T) {
	const session = "/autogroup-7 nice 0\n"
	for _, c := range []struct{ cgroup, weighted, autogroups, want string }{
		{"2:cpuacct:/a\n1:cpu:/\n0::/\n", "none", "1\n", session},
		{"1:cpu,cpuacct:/slurm/job_1\n0::/\n", "none", "1\n", "/slurm/job_1"},
		{"0::/user.slice/user-5.slice/session-2.scope\n", "user.slice", "1\n", "/user.slice"},
		{"0::/user.slice/user-5.slice/session-2.scope\n", "none", "0\n", ""},
	} {
		root := fstest.MapFS{
			"proc/self/cgroup": {Data: []byte(c.cgroup)}, "proc/self/autogroup": {Data: []byte(session)},
			"proc/sys/kernel/sched_autogroup_enabled":     {Data: []byte(c.autogroups)},
			"sys/fs/cgroup/" + c.weighted + "/cpu.weight": {Data: []byte("100\n")},
		}
		if got := schedulingGroup(root); got != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestAnIdleLinkOutlivesAShortOutage(t *testing.T) {
	var s stream
	began := time.Now()
	for second, tries := range []uint8{0, 2, 3, 4, 4, 4, 4, 5, 5, 5} {
		s.judge(&syscall.TCPInfo{Retransmits: tries, Last_ack_recv: uint32(60+second) * 1000}, began.Add(time.Duration(second)*time.Second))
		if (s.err != nil) != (second > 8) {
			t.Errorf("after %d s: %v", second, s.err)
		}
	}
}
