package sshtest

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A Server is a running sshd on 127.0.0.1.
type Server struct {
	Port    int
	User    string // the user who runs the test
	Home    string // $HOME for commands, so that the user's start-up files stay out
	HostKey Key
	UserKey Key // it is in AuthorizedKeys

	// These files may be rewritten while the server runs.
	AuthorizedKeys, KnownHosts string

	log string
}

// Start runs an sshd until the test ends. The lines go first in its sshd_config,
// where they win over the defaults; a HostKey line adds a key.
func Start(t testing.TB, lines ...string) *Server {
	t.Helper()
	if os.Getuid() == 0 { // as root, sshd insists on its empty folder for privilege separation
		if err := os.MkdirAll("/run/sshd", 0o755); err != nil {
			t.Fatal(err)
		}
	}
	s := &Server{User: strings.TrimSpace(Run(t, "id", "-un")), Home: Dir(t), HostKey: NewKey(t), UserKey: NewKey(t)}
	s.AuthorizedKeys = Write(t, s.UserKey.Public)
	for tries := 1; !s.listen(t, lines); tries++ { // another process may take the port first
		if tries == 5 {
			t.Fatalf("sshd does not start:\n%s", s.Log())
		}
	}
	s.KnownHosts = Write(t, s.Name()+" "+s.HostKey.Public)
	t.Cleanup(func() {
		if t.Failed() {
			log := s.Log()
			t.Logf("the log of sshd ends:\n%s", log[max(0, len(log)-2000):])
		}
	})
	return s
}

func (s *Server) listen(t testing.TB, lines []string) (listening bool) {
	t.Helper()
	s.Port, s.log = FreePort(t), filepath.Join(Dir(t), "log")
	// For MaxStartups the last value wins, in some versions; so there is only one.
	if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, "MaxStartups") }) {
		lines = slices.Concat(lines, []string{"MaxStartups 1000"})
	}
	config := Write(t, slices.Concat(lines, []string{
		fmt.Sprint("ListenAddress 127.0.0.1:", s.Port),
		"HostKey " + s.HostKey.Path,
		"AuthorizedKeysFile " + s.AuthorizedKeys,
		"SetEnv HOME=" + s.Home,
		"PidFile none", "StrictModes no", "UsePAM no", "UseDNS no", "PermitUserRC no", "LogLevel VERBOSE",
		"PasswordAuthentication no", "KbdInteractiveAuthentication no",
	})...)
	if strings.Contains(strings.ToLower(Run(t, "sshd", "-T", "-f", config)), "persourcepenalties") {
		// A newer sshd would shut loopback out after a few refusals.
		WriteTo(t, config, "PerSourcePenalties no", Read(t, config))
	}
	exited := Background(t, "sshd", "-D", "-f", config, "-E", s.log)
	Eventually(t, "sshd", func() bool {
		select {
		case <-exited:
			return true
		default:
			listening = strings.Contains(s.Log(), "Server listening on 127.0.0.1")
			return listening
		}
	})
	return listening
}

// Name is what known_hosts calls the server.
func (s *Server) Name() string { return fmt.Sprint("[127.0.0.1]:", s.Port) }

// Log is what the server has logged so far.
func (s *Server) Log() string {
	content, _ := os.ReadFile(s.log)
	return string(content)
}

// Settings are the ssh_config lines that reach the server, under any name.
func (s *Server) Settings() []string {
	return []string{
		"HostName 127.0.0.1", fmt.Sprint("Port ", s.Port), "IdentityFile " + s.UserKey.Path, "IdentityAgent none",
		"UserKnownHostsFile " + s.KnownHosts, "GlobalKnownHostsFile none",
	}
}

// ClientConfig writes a file for ssh -F in which every name leads to the server.
// The lines go first. An IdentityFile among them replaces UserKey.
func (s *Server) ClientConfig(t testing.TB, lines ...string) string {
	t.Helper()
	settings := s.Settings()
	isIdentity := func(line string) bool { return strings.HasPrefix(line, "IdentityFile") }
	if slices.ContainsFunc(lines, isIdentity) {
		settings = slices.DeleteFunc(settings, isIdentity)
	}
	return Write(t, slices.Concat(lines, []string{"Host *"}, settings)...)
}

// FreePort gives a port of 127.0.0.1 on which nothing listens just now.
func FreePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}
