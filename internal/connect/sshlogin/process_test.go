package sshlogin

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// flood writes to the process until that fails.
func flood(p connect.Process) <-chan error {
	failed := make(chan error, 1)
	go func() {
		_, err := io.Copy(p.Stdin(), rand.Reader)
		failed <- err
	}()
	return failed
}

func cabled(t *testing.T, silence time.Duration) (connect.Direct, *cable) {
	s := sshtest.Start(t)
	cable, target := newCable(t, s), node
	target.Silence = silence
	return direct(t, connector(t, s.ClientConfig(t, cable.port)), target), cable
}

func TestExitsAreReportedTruly(t *testing.T) {
	t.Parallel()
	l, _ := cabled(t, 0)
	for line, want := range map[string]connect.Exit{"true": {}, "exit 255": {Code: 255}, "kill -KILL $$": {Signal: "KILL"}} {
		p := start(t, l, line)
		for range 2 {
			if got, err := p.Wait(); got != want || err != nil {
				t.Errorf("%s: got %+v, %v", line, got, err)
			}
		}
	}
}

func TestStreamsAreExactAndApart(t *testing.T) {
	t.Parallel()
	l, _ := cabled(t, 0)
	sent := make([]byte, 5<<20)
	rand.Read(sent)
	p := start(t, l, "sh -c 'cat; echo apart >&2'")
	go func() {
		defer p.Stdin().Close()
		_, _ = p.Stdin().Write(sent)
	}()
	got, outErr := io.ReadAll(p.Stdout())
	said, errErr := io.ReadAll(p.Stderr())
	if !bytes.Equal(got, sent) || string(said) != "apart\n" || outErr != nil || errErr != nil {
		t.Errorf("got %d bytes and %q, with %v and %v", len(got), said, outErr, errErr)
	}
}

// lingering keeps stdout open until the test's folders are removed.
const lingering = `sh -c 'while [ -d "$HOME" ]; do sleep 0.2; done'`

func TestWaitDoesNotWaitForADaemon(t *testing.T) {
	t.Parallel()
	l, _ := cabled(t, 0)
	if exit, err := start(t, l, lingering+" & exit 3").Wait(); exit.Code != 3 || err != nil {
		t.Errorf("got %+v, %v", exit, err)
	}
}

func TestCloseFreesReadersWhileTheCommandRuns(t *testing.T) {
	t.Parallel()
	l, _ := cabled(t, 0)
	p := start(t, l, lingering)
	time.AfterFunc(10*time.Millisecond, p.Close)
	_, readErr := io.ReadAll(p.Stdout())
	if _, err := p.Wait(); readErr == nil || err == nil {
		t.Errorf("got %v and %v", readErr, err)
	}
	works(t, l)
}

func TestLostConnectionIsNeverASuccess(t *testing.T) {
	t.Parallel()
	l, cable := cabled(t, 0)
	running, exited := start(t, l, "cat"), start(t, l, lingering+" &")
	if _, err := exited.Wait(); err != nil {
		t.Fatal(err)
	}
	cable.cut()
	_, waitErr := running.Wait()
	_, readErr := io.ReadAll(exited.Stdout())
	_, startErr := l.Start(t.Context(), "true")
	for _, err := range []error{waitErr, readErr, startErr, l.RoundTrip(t.Context()), context.Cause(l.Context())} {
		wantError(t, err, "the server closed the connection")
	}
}

func TestADedicatedProcess(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t)
	dedicate := func(line string) (connect.Process, *cable) {
		cable := newCable(t, s)
		c := newConnector(t, Options{ConfigFile: s.ClientConfig(t, cable.port), Frugal: true})
		p, err := direct(t, c, node).(connect.Dedicable).Dedicate(t.Context(), line)
		if err != nil {
			t.Fatal(err)
		}
		return p, cable
	}
	p, _ := dedicate("cat; exit 7")
	sent := strings.Repeat("0123456", 30000)
	_, writeErr := io.WriteString(p.Stdin(), sent)
	p.Stdin().Close()
	got, readErr := io.ReadAll(p.Stdout())
	if exit, err := p.Wait(); string(got) != sent || exit.Code != 7 || writeErr != nil || readErr != nil || err != nil {
		t.Errorf("%d bytes, %v; %v, %v, %v", len(got), exit, writeErr, readErr, err)
	}

	p, _ = dedicate(lingering)
	go p.Close()
	_, readErr = io.ReadAll(p.Stdout())
	wantError(t, readErr, "given up")

	p, cable := dedicate("cat")
	cable.cut()
	_, readErr = io.ReadAll(p.Stdout())
	_, waitErr := p.Wait()
	wantError(t, readErr, "the server closed the connection")
	wantError(t, waitErr, "the server closed the connection")
}

func TestALoginOutlivesTheRenewalOfItsKeys(t *testing.T) {
	t.Parallel()
	l := direct(t, connector(t, sshtest.Start(t, "RekeyLimit 16K").ClientConfig(t)), node)
	for range 3 {
		wantOutput(t, l, "head -c 200000 /dev/zero", strings.Repeat("\x00", 200000))
	}
}

func TestServersThatGiveNoStatus(t *testing.T) {
	t.Parallel()
	scriptedLogin := func(exec func(ssh.Conn, ssh.Channel, *ssh.Request)) connect.Login {
		return direct(t, connector(t, scripted(t, &ssh.ServerConfig{NoClientAuth: true}, exec)), node)
	}
	for want, exec := range map[string]func(ssh.Conn, ssh.Channel, *ssh.Request){
		"without an exit status": func(_ ssh.Conn, session ssh.Channel, request *ssh.Request) {
			_ = request.Reply(true, nil)
			_, _ = session.SendRequest("exit-status", false, []byte{0}) // too short
			session.Close()
		},
		// The command may have started, so this is no failure to start it.
		"the server closed the connection": func(conn ssh.Conn, _ ssh.Channel, _ *ssh.Request) { conn.Close() },
	} {
		_, err := start(t, scriptedLogin(exec), "true").Wait()
		wantError(t, err, want)
	}
	_, err := scriptedLogin(func(_ ssh.Conn, _ ssh.Channel, request *ssh.Request) { _ = request.Reply(false, nil) }).Start(t.Context(), "true")
	wantError(t, err, "refuses to run commands")
}

func TestSessionLimitIsNamed(t *testing.T) {
	t.Parallel()
	l := direct(t, connector(t, sshtest.Start(t, "MaxSessions 1").ClientConfig(t)), node)
	start(t, l, "cat")
	_, err := l.Start(t.Context(), "true")
	wantError(t, err, "MaxSessions")
}

func TestNothingBlocksOnADeadPeer(t *testing.T) {
	t.Parallel()
	l, cable := cabled(t, 0)
	p := start(t, l, "cat")
	cable.freeze()
	written := flood(p)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	tripErr := l.RoundTrip(ctx)
	_, startErr := l.Start(ctx, "true")
	p.Close()
	p.Stdin().Close()
	l.Close()
	if !errors.Is(tripErr, context.DeadlineExceeded) || !errors.Is(startErr, context.DeadlineExceeded) || <-written == nil {
		t.Errorf("got %v and %v", tripErr, startErr)
	}
}

func TestSilentServerIsLost(t *testing.T) {
	t.Parallel()
	l, cable := cabled(t, time.Second)
	p := start(t, l, "cat")
	cable.freeze()
	flood(p)
	_, err := p.Wait()
	wantError(t, err, "no answer for 1s")
	wantError(t, context.Cause(l.Context()), "no answer for 1s")
}

func TestQuietCommandsAndStalledReadersAreNotLost(t *testing.T) {
	t.Parallel()
	const silence = 2 * time.Second
	l, _ := cabled(t, silence)
	p := start(t, l, "head -c 20000000 /dev/zero")
	time.Sleep(2 * silence)
	if n, err := io.Copy(io.Discard, p.Stdout()); n != 20000000 || err != nil {
		t.Errorf("got %d bytes, %v", n, err)
	}
}

// A tick that comes late, as after Ctrl-Z, counts as one tick.
func TestMissedTicksAreNotMadeUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, stopped := time.Now(), false
		ctx, stop := withDeadline(t.Context(), 10*time.Second, func() bool {
			if !stopped {
				stopped = true
				time.Sleep(time.Hour)
			}
			return false
		})
		defer stop()
		<-ctx.Done()
		if got := time.Since(start); got != time.Hour+10*time.Second {
			t.Errorf("the deadline came after %v", got)
		}
	})
}

func TestClosedLoginsLeaveNoGoroutines(t *testing.T) {
	s := sshtest.Start(t)
	agent := "IdentityAgent " + sshtest.NewAgent(t, s.UserKey)
	config := s.ClientConfig(t, agent, "IdentityFile none", "Host n2", "ProxyJump gw")
	before := runtime.NumGoroutine()
	c := connector(t, config)
	for _, name := range []string{"n1", "n2"} {
		l := direct(t, c, connect.Target{Host: name, Silence: time.Minute})
		works(t, l)
		p := start(t, l, "yes")
		if _, err := p.Stdout().Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
		l.Close()
	}
	c.Close()
	sshtest.Eventually(t, "goroutines to end", func() bool { return runtime.NumGoroutine() <= before })
}
