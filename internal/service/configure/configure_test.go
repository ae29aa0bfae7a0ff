package configure

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

type counter struct {
	io.Writer
	bytes atomic.Int64
}

func (c *counter) Write(p []byte) (int, error) {
	c.bytes.Add(int64(len(p)))
	return c.Writer.Write(p)
}

// update returns the report, and how many bytes the head sent.
func update(t *testing.T, serve func(*link.Stream) error, meanwhile func(*link.Stream), files ...bundle.File) (Report, int64, error) {
	near, far := net.Pipe()
	defer near.Close()
	sent, served := &counter{Writer: near}, make(chan struct{})
	head := link.NewPatient(near, sent, time.Minute, nil)
	link.NewPatient(far, far, time.Minute, func(s *link.Stream) { go func() { s.Close(serve(s)); close(served) }() })
	stream, err := head.Open(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { stream.Close(nil); <-served }()
	client, err := Begin(t.Context(), stream)
	defer client.End()
	if err == nil {
		err = client.Send(files, new(bundle.Lister).List(files), func() {})
	}
	if err != nil {
		return Report{}, 0, err
	} else if meanwhile != nil {
		meanwhile(stream)
	}
	report, err := client.Finish()
	return report, sent.bytes.Load(), err
}

func TestOnlyWhatDiffersIsSent(t *testing.T) {
	node := Node{t.TempDir(), CommandLimit}
	large := bundle.File{Path: "/large", Data: bytes.Repeat([]byte{0, 0xff, 1}, 1<<19), Mode: 0o600}
	for _, step := range []struct {
		small, changed string
		most           int
	}{{"", "[/large /small]", 2 * len(large.Data)}, {"x", "[/small]", 1000}, {"x", "[]", 1000}} {
		report, sent, err := update(t, node.Serve, nil, large, bundle.File{Path: "/small", Data: []byte(step.small), Mode: 0o600})
		if got, _ := os.ReadFile(node.Root + "/large"); err != nil || fmt.Sprint(report.Changed) != step.changed || int(sent) > step.most || !bytes.Equal(got, large.Data) {
			t.Errorf("%+v: %+v, %d bytes, %v", step, report, sent, err)
		}
	}
}

func TestACommandHasALimit(t *testing.T) {
	report, _, err := update(t, Node{t.TempDir(), 50 * time.Millisecond}.Serve, nil, bundle.File{Path: "/a", Then: "sleep 600"})
	if err != nil || fmt.Sprint(report.Failures) != "[`sleep 600`: still running after 50ms]" {
		t.Errorf("%+v, %v", report, err)
	}
}

func TestACommandThatIsCutShortStaysDue(t *testing.T) {
	node := Node{t.TempDir(), CommandLimit}
	file := bundle.File{Path: "/a", Mode: 0o600, Then: "test -e begun || { touch begun; sleep 600; }"}
	_, _, err := update(t, node.Serve, func(s *link.Stream) {
		sshtest.Eventually(t, "the command", func() bool { _, err := os.Stat(node.Root + "/begun"); return err == nil })
		s.Close(link.ErrClosed)
	}, file)
	if err == nil {
		t.Error("the update has succeeded")
	}
	for _, want := range []string{"{[] 1 [] []}", "{[] 0 [] []}"} {
		if report, _, err := update(t, node.Serve, nil, file); err != nil || fmt.Sprint(report) != want {
			t.Errorf("got %v and %v, want %s", report, err, want)
		}
	}
}

func TestANodesWordsAreChecked(t *testing.T) {
	node := func(files []int, report Report) func(*link.Stream) error {
		return func(s *link.Stream) error {
			err := errors.Join(s.SendJSON(kindHello, hello{}), s.SendJSON(kindWant, want{Files: files}), s.SendJSON(kindReport, report))
			<-s.Context().Done()
			return err
		}
	}
	for _, files := range [][]int{{-1}, {1}, {0, 0}} {
		if _, _, err := update(t, node(files, Report{}), nil, bundle.File{Path: "/a"}); !errors.Is(err, link.ErrProtocol) {
			t.Errorf("%v: got %v", files, err)
		}
	}
	report, _, err := update(t, node(nil, Report{Reboot: make([]string, 5000), Failures: []string{strings.Repeat("x", 100_000)}}), nil)
	if err != nil || len(report.Reboot) != maxItems || len(report.Failures[0]) != maxText {
		t.Errorf("got %d and %.500v, %v", len(report.Reboot), report.Failures, err)
	}
}
