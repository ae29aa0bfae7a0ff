package admit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func TestABoot(t *testing.T) {
	content := noise(1, 1<<20+123)
	h := newHead(t, content)
	s, n := h.join("n1"), h.Served().Cluster.Node("n1")
	if r := must(board.Read(h.paths))["n1"]; r.Stage != board.Image || r.Key == "" || r.Image != "default" || r.Version != 1 || r.Settings != Settings(n) {
		t.Errorf("stored on admission: %+v", r)
	}
	if p := s.Plan; p.Name != "n1" || p.Shared || p.Overlay != n.Overlay || p.ImageSize != int64(len(content)) || p.MTU != 9000 {
		t.Errorf("the plan has %s %t %s %d %d", p.Name, p.Shared, p.Overlay, p.ImageSize, p.MTU)
	}
	if fmt.Sprint(s.Plan.Files) != fmt.Sprint(must(h.Served().Files(n, image.Debian))) || secretOf(s) != "secret of n1" {
		t.Error("the files are not those that were rendered")
	}

	certificate, _, _, _, err := ssh.ParseAuthorizedKey(s.Plan.HostCert)
	check(err)
	must(ssh.NewCertSigner(certificate.(*ssh.Certificate), must(ssh.ParsePrivateKey(s.Plan.HostKey))))
	client := ssh.CertChecker{IsHostAuthority: func(key ssh.PublicKey, _ string) bool {
		return string(ssh.MarshalAuthorizedKey(key)) == h.Keys.Authority+"\n"
	}}
	for name, own := range map[string]bool{"n1": true, "n1.lab.test": true, "10.9.1.1": true, "n1-ib": true, "10.10.0.1": true, "n2": false, "10.9.0.1": false} {
		if err := client.CheckHostKey(name+":22", nil, certificate); (err == nil) != own {
			t.Errorf("as %s: %v", name, err)
		}
	}

	h.expectImage(h.fetch(s), content)
	s.Finish(t.Context(), nil)
	if r := h.Board.Get("n1"); r.Stage != board.Starting || r.Trouble != "" || len(h.said) > 0 {
		t.Errorf("in the end: %+v, after %q", r, h.said)
	}
	sshtest.Eventually(t, "the image to be closed", func() bool {
		h.Server.mu.Lock()
		defer h.Server.mu.Unlock()
		return len(h.deliveries) == 0
	})
	expectError(t, h.fetch(s).wait(), "is over")
}

func TestSettingsCoverWhatABootTakesUp(t *testing.T) {
	h := newHead(t, noise(1, 100))
	for setting, needsBoot := range map[string]bool{
		"image: other": true, "root: shared": true, "overlay: 1g": true, "kernel_args: [quiet]": true, "services: [cron]": false,
	} {
		before := Settings(h.Served().Cluster.Node("n3"))
		h.configure(clusterFile + "  n3: {" + setting + "}\n")
		if changed := Settings(h.Served().Cluster.Node("n3")) != before; changed != needsBoot {
			t.Errorf("%s: changed is %t", setting, changed)
		}
		h.configure(clusterFile)
	}
}

func TestRefusals(t *testing.T) {
	h := newHead(t, noise(1, 100))
	h.build("other", noise(2, 100))
	for _, c := range []struct {
		change  func(*boot.Line)
		cause   string
		onBoard bool
	}{
		{func(l *boot.Line) { l.HeadKey = "another" }, "the head's key", false},
		{func(l *boot.Line) { l.Address = netip.MustParsePrefix("10.9.0.77/16") }, "no node", false},
		{func(l *boot.Line) { l.Address = netip.MustParsePrefix("10.9.0.3/16") }, "no node", false},
		{func(l *boot.Line) { l.MAC[5]++ }, "another machine", false},
		{func(l *boot.Line) { l.Version = 7 }, "version 7 of image default is no longer kept", true},
		{func(l *boot.Line) { l.Image = "other" }, "was given the image default", true},
		{func(l *boot.Line) { l.Image = "../keys" }, "was given the image default", true},
	} {
		line := h.line("n1")
		c.change(&line)
		_, err := boot.Join(t.Context(), line, h.say)
		expectError(t, err, c.cause)
		if r := h.Board.Get("n1"); c.onBoard != strings.Contains(r.Trouble, c.cause) || !c.onBoard && r.Stage != board.Unseen {
			t.Errorf("%s: the board has %+v", c.cause, r)
		}
	}
}

func TestANodeWaitsForAnAbsentHeadAndForItsFiles(t *testing.T) {
	h := newHead(t, noise(1, 100))
	line := h.line("n2")
	h.stop()
	h.configure(clusterFile + "  n2: {files: {/etc/ssh/ssh_host_ed25519_key: {content: x}}}\n")
	var s *boot.Session
	joined := background(func() (err error) { s, err = boot.Join(t.Context(), line, h.say); return err })
	h.awaitSaid("connection refused")
	h.start()
	h.awaitSaid("makes its own")
	before := h.Board.Get("n2")

	// The boot that was admitted is known again, even where no new one would be.
	defer runSSH(line.Address.Addr()).Close()
	h.restart()
	h.configure(clusterFile)
	check(joined())
	if r := h.Board.Get("n2"); !strings.Contains(before.Trouble, "makes its own") || r.Trouble != "" || r.Key != before.Key || secretOf(s) != "secret of n2" {
		t.Errorf("first %+v, then %+v", before, r)
	}
}

// ask tries to be admitted until the console shows a cause. It expects no change on the board,
// but that a boot which DHCP has seen shows the cause too.
func (h *head) ask(line boot.Line, cause string, meanwhile func()) {
	h.t.Helper()
	h.said = nil
	before := h.Board.Get("n2")
	ctx, cancel := context.WithCancel(h.t.Context())
	joined := background(func() error { _, err := boot.Join(ctx, line, h.say); return err })
	meanwhile()
	h.awaitSaid(cause)
	cancel()
	if before.Stage == board.Kernel {
		before.Trouble = "a system is running at the address of n2"
	}
	if err, r := joined(), h.Board.Get("n2"); !errors.Is(err, context.Canceled) || !reflect.DeepEqual(r, before) {
		h.t.Fatalf("got %v, and the board has %+v", err, r)
	}
}

func TestFilesAreGivenOnceABoot(t *testing.T) {
	h := newHead(t, noise(1, 100))
	line, stages := h.line("n2"), []board.Stage{board.Image, board.Starting, board.Ready, board.Lost}
	setStage := func(stage board.Stage) { h.Board.Update("n2", func(r *board.Record) { r.Stage = stage }) }
	first := h.join("n2")
	first.Finish(t.Context(), nil)

	sshd := runSSH(line.Address.Addr())
	for _, stage := range append(stages, board.Unseen, board.Kernel) {
		setStage(stage)
		h.ask(line, "a system is running", func() {})
	}
	sshd.Close()

	// The head is still logged in, though sshd does not listen.
	setStage(board.Ready)
	h.ask(line, "a system is running", func() {})

	// sshd is down for a moment.
	h.stop()
	h.startWithQuiet(time.Hour)
	setStage(board.Lost)
	h.ask(line, "a system is running", func() {
		h.awaitSaid("to make sure")
		sshd = runSSH(line.Address.Addr())
	})
	sshd.Close()

	// DHCP has seen a new boot, which need not wait. The old one has no more say.
	setStage(board.Kernel)
	second := h.join("n2")
	expectError(t, h.fetch(first).wait(), "not the one that was admitted")
	first.Finish(t.Context(), errors.New("broken"))
	if r := h.Board.Get("n2"); r.Stage != board.Image || r.Trouble != "" || r.Finished || bytes.Equal(first.Plan.HostKey, second.Plan.HostKey) {
		t.Errorf("after a reboot: %+v", r)
	}

	// Without DHCP it is the silence of the port that counts.
	second.Finish(t.Context(), nil)
	h.restart()
	if secretOf(h.join("n2")) != "secret of n2" {
		t.Error("a boot that DHCP did not see lacks its files")
	}
}

func TestWhereTheLastTryStoppedOutlastsAdmission(t *testing.T) {
	h := newHead(t, noise(1, 100))
	for stage, want := range map[board.Stage]board.Stage{board.Kernel: board.Starting, board.Lost: board.Unseen} {
		h.Board.Update("n2", func(r *board.Record) { r.Stage, r.Stopped = stage, board.Starting })
		if h.join("n2").Finish(t.Context(), nil); h.Board.Get("n2").Stopped != want {
			t.Errorf("after %s the board has %+v", stage, h.Board.Get("n2"))
		}
	}
}

func TestOnlyPrivilegedPortsAreHeard(t *testing.T) {
	h := newHead(t, noise(1, 100))
	line, relay := h.line("n2"), must(net.Listen("tcp", "10.9.1.2:0"))
	defer relay.Close()
	var relayed atomic.Int64
	go func(to string) {
		for near, err := relay.Accept(); err == nil; near, err = relay.Accept() {
			far := must((&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(10, 9, 1, 2)}}).Dial("tcp", to))
			go func() { _, _ = io.Copy(far, near) }()
			n, _ := io.Copy(near, far)
			relayed.Add(n)
			near.Close()
			far.Close()
		}
	}(line.Head.String())
	line.Head = netip.MustParseAddrPort(relay.Addr().String())
	if h.ask(line, "waiting for the head", func() {}); relayed.Load() > 0 {
		t.Errorf("the head sent %d bytes", relayed.Load())
	}
}

func TestANodesWordsAreBoundedAndPlain(t *testing.T) {
	h := newHead(t, noise(1, 100))
	h.join("n2").Finish(t.Context(), errors.New("no\x1b[2J\r\nroom\xff "+strings.Repeat("x", 1<<20)))
	if r := h.Board.Get("n2"); r.Stage != board.Image || !strings.HasPrefix(r.Trouble, "no [2J room") || len([]rune(r.Trouble)) > 400 {
		t.Errorf("the board has %+v", r)
	}
}

func TestRubbishHarmsNobody(t *testing.T) {
	h := newHead(t, noise(1, 100))
	for seed := range 40 {
		var conn net.Conn
		for port := 300; conn == nil && port < 600; port++ { // an earlier run may still hold one
			from := &net.TCPAddr{IP: net.IPv4(10, 9, 2, byte(seed+1)), Port: port}
			conn, _ = (&net.Dialer{LocalAddr: from}).Dial("tcp", h.line("n2").Head.String())
		}
		_, _ = conn.Write(append([]byte{boot.PiecesMark, 0, 22, 3, 3}[seed%5:], noise(byte(seed), seed*seed)...))
		_ = conn.(*net.TCPConn).CloseWrite()
		_, _ = io.Copy(io.Discard, conn)
		conn.Close()
	}
	if h.join("n2"); len(must(board.Read(h.paths))) != 1 {
		t.Error("rubbish reached the board")
	}
}

func TestAThousandAtOnce(t *testing.T) {
	h := newHead(t, noise(1, 100))
	var nodes sync.WaitGroup
	for i := range 1000 {
		name := fmt.Sprint("n", i+1)
		nodes.Go(func() {
			s := h.join(name)
			key, _, _, _, err := ssh.ParseAuthorizedKey(s.Plan.HostCert)
			if err != nil || s.Plan.Name != name || secretOf(s) != "secret of "+name || key.(*ssh.Certificate).KeyId != name {
				t.Errorf("%s was answered as %s", name, s.Plan.Name)
			}
			s.Finish(t.Context(), nil)
		})
	}
	nodes.Wait()
	boots := map[string]bool{}
	for _, r := range must(board.Read(h.paths)) {
		if r.Stage == board.Starting {
			boots[r.Key] = true
		}
	}
	if len(boots) != 1000 {
		t.Errorf("%d are starting", len(boots))
	}
}

func TestNobodyIsAdmittedWhoCannotBeRecorded(t *testing.T) {
	h := newHead(t, noise(1, 100))
	check(os.RemoveAll(h.paths.InState("board.json")))
	check(os.MkdirAll(h.paths.InState("board.json/in-the-way"), 0o700))
	joined := background(func() error { _, err := boot.Join(t.Context(), h.line("n2"), h.say); return err })
	h.awaitSaid("board.json")
	if r := h.Board.Get("n2"); !strings.Contains(r.Trouble, "board.json") {
		t.Errorf("the board has %+v", r)
	}
	check(os.RemoveAll(h.paths.InState("board.json")))
	check(joined())
}
