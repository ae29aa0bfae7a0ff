package sshd

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

type fixture struct {
	*testing.T
	Server
	address, config string
	key             sshtest.Key
}

func start(t *testing.T) fixture {
	authority, host, key := sshtest.NewKey(t), sshtest.NewKey(t), sshtest.NewKey(t)
	s := Server{host.Path, authority.Certify(t, host, "-h", "-n", "n1"), []string{"/none", sshtest.Write(t, "# a key", key.Public)}, sshtest.Dir(t), sshtest.Dir(t)}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- s.Serve(listener) }()
	t.Cleanup(func() {
		if err := errors.Join(listener.Close(), <-ended); err != nil {
			t.Error(err)
		}
	})
	return fixture{t, s, listener.Addr().String(), sshtest.Write(t, "HostName 127.0.0.1", "HostKeyAlias n1", "User root", "BatchMode yes",
		fmt.Sprint("Port ", listener.Addr().(*net.TCPAddr).Port), "IdentityFile "+key.Path, "IdentityAgent none", "LogLevel ERROR",
		"UserKnownHostsFile "+sshtest.Write(t, "@cert-authority n1 "+authority.Public)), key}
}

// ssh gives the exit code, stdout and stderr of OpenSSH's client.
func (f fixture) ssh(stdin string, args ...string) string {
	var out, errs strings.Builder
	cmd := exec.Command(sshtest.Need(f, "ssh"), append([]string{"-F", f.config}, args...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &errs
	_ = cmd.Run() // its code is in the answer
	return fmt.Sprint(cmd.ProcessState.ExitCode(), "|", out.String(), "|", errs.String())
}

func TestCommands(t *testing.T) {
	f := start(t)
	large := strings.Repeat(rand.Text(), 200_000)
	for _, c := range []struct{ stdin, line, want string }{
		{"", "echo out; echo err >&2; exit 7", "7|out\n|err\n"},
		{"", "pwd; set -- $SSH_CONNECTION; echo $# $3", "0|" + f.Home + "\n4 127.0.0.1\n|"},
		{large, "cat", "0|" + large + "|"},
		{large, "true", "0||"},
		{"", "(sleep 0.1; echo late) &", "0|late\n|"},
		{"echo $0", "", "0|-sh\n|"},
	} {
		if got := f.ssh(c.stdin, "-T", "n1", c.line); got != c.want && c.line != "" || !strings.HasSuffix(got, c.want[2:]) {
			t.Errorf("%q gave %.200q", c.line, got)
		}
	}
}

func TestRootGetsInOnlyByAPlainKey(t *testing.T) {
	f := start(t)
	for _, c := range []struct{ user, keys, want string }{
		{"root", f.key.Public, "0|"},
		{"nobody", f.key.Public, "255|"},
		{"root", sshtest.NewKey(t).Public, "255|"},
		{"root", `command="true" ` + f.key.Public, "255|"},
		{"root", "", "255|"},
	} {
		sshtest.WriteTo(t, f.AuthorizedKeys[1], c.keys)
		if got := f.ssh("", "-l", c.user, "n1", "true"); !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestIdleCallersKeepNobodyElseOut(t *testing.T) {
	f := start(t)
	for range 4 * loginsAtOnce {
		conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}).Dial("tcp", f.address)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
	}
	if got := f.ssh("", "-o", "ConnectTimeout=120", "n1", "true"); got != "0||" {
		t.Errorf("the login gave %q", got)
	}
}

func TestPeopleLogInAsThemselves(t *testing.T) {
	sshtest.NeedRoot(t)
	f := start(t)
	home, err := os.MkdirTemp("/tmp", "home") //nolint:usetesting // others cannot reach a test's folder
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(home) })
	keys := home + "/.ssh/authorized_keys"
	sshtest.WriteTo(t, keys, f.key.Public)
	sshtest.Run(t, "chown", "-R", "4001", home)
	sshtest.WriteTo(t, f.Root+"/etc/group", "lab:*:4100:bob,ann", "other:*:4101:bob")
	sshtest.WriteTo(t, f.Root+"/etc/passwd", "ann:*:4001:4001::"+home+":/bin/sh", "bob:*:4002:4002::"+home+":/bin/sh")
	if got, want := f.ssh("", "-l", "ann", "n1", "echo $(id -u) $(id -G) $USER $PWD >/dev/stdout"), "0|4001 4001 4100 ann "+home+"\n|"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := f.ssh("", "-l", "bob", "n1", "true"); !strings.HasPrefix(got, "255|") {
		t.Errorf("keys that bob cannot read let him in: %q", got)
	}
	sshtest.WriteTo(t, f.Root+"/etc/passwd", "")
	if got := f.ssh("", "-l", "ann", "n1", "true"); !strings.HasPrefix(got, "255|") {
		t.Errorf("ann is gone, and got %q", got)
	}
}

func (f fixture) session(prepare func(*ssh.Session) error, line string) (*ssh.Session, *bufio.Reader) {
	signer, _ := ssh.ParsePrivateKey([]byte(sshtest.Read(f, f.key.Path)))
	client, err := ssh.Dial("tcp", f.address, &ssh.ClientConfig{User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: ssh.InsecureIgnoreHostKey()})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { client.Close() })
	session, err := client.NewSession()
	if err != nil {
		f.Fatal(err)
	}
	out, _ := session.StdoutPipe()
	if err := errors.Join(prepare(session), session.Start(line)); err != nil {
		f.Fatal(err)
	}
	return session, bufio.NewReader(out)
}

func terminal(s *ssh.Session) error { return s.RequestPty("vt100", 24, 80, nil) }

func TestASignalIsPassedOnAndReported(t *testing.T) {
	session, out := start(t).session(func(s *ssh.Session) error { return s.Setenv("LANG", "xx") }, "echo $LANG; exec sleep 600")
	line, _ := out.ReadString('\n')
	exit, _ := errors.AsType[*ssh.ExitError](errors.Join(session.Signal(ssh.SIGTERM), session.Wait()))
	if line != "xx\n" || exit == nil || exit.Signal() != "TERM" {
		t.Errorf("got %q and %v", line, exit)
	}
}

func TestATerminalFollowsTheWindow(t *testing.T) {
	session, out := start(t).session(terminal, `echo $TERM $(stty size); until [ "$(stty size)" = "30 100" ]; do sleep 0.01; done; echo done`)
	first, _ := out.ReadString('\n')
	err := session.WindowChange(30, 100)
	rest, _ := io.ReadAll(out)
	if err = errors.Join(err, session.Wait()); first+string(rest) != "vt100 24 80\r\ndone\r\n" || err != nil {
		t.Errorf("got %q, %q and %v", first, rest, err)
	}
}

func TestATerminalIsHungUpWithItsSession(t *testing.T) {
	f := start(t)
	session, out := f.session(terminal, `trap 'touch ended; exit' HUP; echo; while sleep 0.01; do :; done; touch ended`)
	_, _ = out.ReadString('\n')
	session.Close()
	sshtest.Eventually(t, "the hang-up", func() bool { _, err := os.Stat(f.Home + "/ended"); return err == nil })
}
