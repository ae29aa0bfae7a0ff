package terminal

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/huddle-hpc/huddle/internal/head/console/desk"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

type site struct {
	*testing.T
	url   string
	leave func()
}

func newSite(t *testing.T) site {
	home := t.TempDir()
	t.Setenv("HOME", home)
	sshtest.WriteTo(t, home+"/projects/pi/Makefile")
	life, end := context.WithCancel(context.Background())
	d := desk.New(life, desk.Settings{Home: home, Shell: "/bin/sh"})
	server := httptest.NewServer(desk.Handler(Routes(d)))
	s := site{t, server.URL + "/api/my/terminals", func() { end(); d.Wait() }}
	t.Cleanup(func() { s.leave(); server.Close() })
	return s
}

func (s site) call(method, path, body string, want int) (id string) {
	s.Helper()
	request, _ := http.NewRequest(method, s.url+path, strings.NewReader(body))
	answer, err := http.DefaultClient.Do(request)
	if err != nil || answer.StatusCode != want {
		s.Fatalf("%s %s: %v %v, want %d", method, path, answer, err, want)
	}
	defer answer.Body.Close()
	var made listed
	_ = json.NewDecoder(answer.Body).Decode(&made)
	return made.ID
}

type page struct {
	site
	ctx  context.Context
	conn *websocket.Conn
	at   int64
	seen string
}

func (s site) show(id string, from int64) *page {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	s.Cleanup(cancel)
	conn, _, err := websocket.Dial(ctx, fmt.Sprint(s.url, "/", id, "/socket?from=", from), nil) //nolint:bodyclose // the library does
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = conn.CloseNow() })
	var hello notice
	if err := wsjson.Read(ctx, conn, &hello); err != nil {
		s.Fatal(err)
	}
	return &page{site: s, ctx: ctx, conn: conn, at: *hello.From}
}

func (p *page) enter(line string) {
	_ = p.conn.Write(p.ctx, websocket.MessageBinary, []byte(line+"\n"))
}

// await reads output and notices until their end matches, and returns the last group.
func (p *page) await(pattern string) string {
	p.Helper()
	for wanted := regexp.MustCompile(pattern); ; {
		if found := wanted.FindStringSubmatch(p.seen[max(0, len(p.seen)-4096):]); found != nil {
			return found[len(found)-1]
		}
		kind, data, err := p.conn.Read(p.ctx)
		if err != nil {
			p.Fatalf("no %s in %q: %v", pattern, p.seen[max(0, len(p.seen)-500):], err)
		}
		if p.seen += string(data); kind == websocket.MessageBinary {
			p.at += int64(len(data))
			_ = wsjson.Write(p.ctx, p.conn, order{Drawn: p.at})
		}
	}
}

func TestAShellOutlastsItsPages(t *testing.T) {
	s := newSite(t)
	id := s.call("POST", "", `{"project": "pi"}`, 200)
	first := s.show(id, 0)
	_ = wsjson.Write(first.ctx, first.conn, order{Rows: 31, Columns: 101})
	first.enter("kept=yes; echo $0 ${PWD##*/} $(stty size)")
	first.await("-sh pi 31 101")

	reloaded := s.show(id, 0)
	reloaded.await("-sh pi 31 101")
	first.await(`"taken":true`)
	_ = reloaded.conn.CloseNow()

	back := s.show(id, reloaded.at)
	back.enter("seq 200000; echo $kept-still")
	back.await("yes-still")
	if lines := strings.Count(back.seen, "\n"); strings.Contains(back.seen, "31 101") || lines < 200_000 {
		t.Errorf("output came twice, or was lost: %d lines", lines)
	}
	back.enter("exit 3")
	back.await(`"ended":"exited with 3"`)

	late := s.show(id, 0)
	if late.await(`"ended"`); len(late.seen) > 3*kept || !strings.Contains(late.seen, "yes-still") {
		t.Errorf("%d bytes were kept", len(late.seen))
	}
	s.call("DELETE", "/"+id, "", 200)
	s.call("GET", "/"+id+"/socket", "", 404)
}

func TestShellsAreFewAndEndWithTheDesk(t *testing.T) {
	s := newSite(t)
	s.call("POST", "", `{"project": "absent"}`, 404)
	p := s.show(s.call("POST", "", "", 200), 0)
	p.enter(`sh -c 'trap "" HUP TERM; echo pid=$$.; exec sleep 600' & yes >/dev/null`)
	pid := p.await(`pid=(\d+)\.`)
	for range mostShells - 1 {
		s.call("POST", "", "", 200)
	}
	s.call("POST", "", "", 429)
	s.leave()
	sshtest.Eventually(t, "the end of a job that ignores signals", func() bool {
		status, err := os.ReadFile("/proc/" + pid + "/status")
		return err != nil || strings.Contains(string(status), "State:\tZ")
	})
}

func TestAPageThatDoesNotDrawHoldsUpTheShell(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		forsaken := make(chan struct{})
		s := newScreen(time.AfterFunc(abandoned, func() { close(forsaken) }))
		v, _ := s.attach(0)
		go func() {
			for range 100 {
				_, _ = s.Write(make([]byte, window/4))
			}
		}()
		time.Sleep(2 * abandoned)
		written := func() (total int64) {
			s.update(func() { total = s.total })
			return total
		}
		if written() != window {
			t.Errorf("the shell wrote %d bytes", written())
		}
		s.detach(v)
		if <-forsaken; written() != 25*window {
			t.Errorf("without a page, the shell wrote %d bytes", written())
		}
	})
}
