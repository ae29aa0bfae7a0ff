package deploy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/address"
	"github.com/huddle-hpc/huddle/internal/link"
)

// linkTo returns the upper end of a link whose lower end runs the service.
func linkTo(t *testing.T, service func(*link.Stream) error) *link.Link {
	above, below := net.Pipe()
	upper := link.New(above, above, time.Hour, nil)
	lower := link.New(below, below, time.Hour, func(stream *link.Stream) {
		go func() { stream.Close(service(stream)) }()
	})
	t.Cleanup(func() {
		upper.Close(link.ErrClosed)
		lower.Close(link.ErrClosed)
		above.Close()
	})
	return upper
}

// A lending is one call of Lend in this process.
type lending struct {
	*link.Stream
	t     *testing.T
	first report
	err   error
	ended chan struct{}
}

func lend(t *testing.T, network string) *lending {
	l := &lending{t: t, ended: make(chan struct{})}
	l.Stream, _ = linkTo(t, func(stream *link.Stream) error {
		defer close(l.ended)
		return Lend(stream)
	}).Open(nil)
	l.err = errors.Join(l.SendJSON(kindTerms, terms{network, "SECRET"}), l.RecvJSON(kindReport, &l.first))
	return l
}

func (l *lending) say(request string) net.Conn {
	conn, err := net.Dial("tcp", l.first.From.String())
	if err != nil {
		l.t.Fatal(l.err, err)
	}
	l.t.Cleanup(func() { conn.Close() })
	_, _ = io.WriteString(conn, request) // a long one is cut off
	return conn
}

func (l *lending) expectNoListener() {
	if conn, err := net.Dial("tcp", l.first.From.String()); err == nil {
		conn.Close()
		l.t.Error("it still listens")
	}
}

func TestOnlyTheTokenGetsTheAgentAndOnlyOnce(t *testing.T) {
	l := lend(t, address.Loopback)
	for _, request := range []string{"GET /", "GET /SECRE", "GET /SECRETS", "GET /SECRET/../etc/passwd", "POST /SECRET", strings.Repeat("x", 1<<16)} {
		if got, _ := io.ReadAll(l.say(request + " HTTP/1.0\r\n\r\n")); len(got) > 0 {
			t.Errorf("%.40q got %.40q", request, got)
		}
	}
	var silent []net.Conn
	for i := range 3 * maxCallers {
		silent = append(silent, l.say("GET /SECRET"[:i%12]))
	}

	conn := l.say("GET /SECRET HTTP/1.1\r\nHost: n1\r\n\r\n")
	got, err := io.ReadAll(conn)
	self, _ := os.ReadFile("/proc/self/exe")
	if _, body, _ := bytes.Cut(got, []byte("\r\n\r\n")); err != nil || !bytes.Equal(body, self) {
		t.Fatalf("got %d bytes of %d: %v", len(body), len(self), err)
	}
	l.expectNoListener()
	for _, stranger := range silent {
		if got, _ := io.ReadAll(stranger); len(got) > 0 {
			t.Errorf("a stranger got %.40q", got)
		}
	}

	conn.Close()
	var last report
	for !last.Done && err == nil {
		err = l.RecvJSON(kindReport, &last)
	}
	if err != nil || last.Sent < int64(len(self)) {
		t.Errorf("%+v, %v", last, err)
	}
}

func TestAWithdrawnOfferLeavesNothing(t *testing.T) {
	for _, begun := range []bool{false, true} {
		l := lend(t, address.Loopback)
		if begun {
			if _, err := l.say("GET /SECRET HTTP/1.0\r\n\r\n").Read(make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
		}
		l.Close(nil)
		<-l.ended
		l.expectNoListener()
	}
}

func TestAHolderOutsideTheNetworkSaysSo(t *testing.T) {
	if err := lend(t, "nowhere0").err; !strings.Contains(fmt.Sprint(err), "nowhere0") {
		t.Error(err)
	}
}
