package sshlogin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func authorize(t *testing.T, s *sshtest.Server, keys ...sshtest.Key) {
	var lines []string
	for _, key := range keys {
		lines = append(lines, key.Public)
	}
	sshtest.WriteTo(t, s.AuthorizedKeys, lines...)
}

func remove(t *testing.T, path string) {
	t.Helper()
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
}

func TestKeysOfEveryKind(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t)
	ca := sshtest.NewKey(t)
	for _, options := range []string{"-t ed25519", "-t ecdsa", "-t ecdsa -b 521 -m PKCS8", "-t rsa -b 2048", "-t rsa -b 2048 -m PEM"} {
		key := sshtest.NewKey(t, strings.Fields(options)...)
		bareAgent := "IdentityAgent " + sshtest.NewAgent(t, key)
		reaches := func(how string, lines ...string) {
			t.Run(options+" "+how, func(t *testing.T) { direct(t, connector(t, s.ClientConfig(t, lines...)), node) })
		}
		authorize(t, s, key)
		reaches("file", "IdentityFile /absent", "IdentityFile "+key.Path)
		reaches("agent", bareAgent)

		sshtest.WriteTo(t, s.AuthorizedKeys, "cert-authority "+ca.Public)
		cert := ca.Certify(t, key, "-n", s.User)
		reaches("certificate beside it", "IdentityFile "+key.Path)
		reaches("certificate in the agent", "IdentityAgent "+sshtest.NewAgent(t, key))
		reaches("CertificateFile and agent", "CertificateFile "+cert, bareAgent)
	}
}

func TestNamedKeyGoesBeforeTheAgentsOthers(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t, "MaxAuthTries 6")
	var keys []sshtest.Key
	for range 7 {
		keys = append(keys, sshtest.NewKey(t))
	}
	agent := "IdentityAgent " + sshtest.NewAgent(t, keys...)
	right := keys[6]
	authorize(t, s, right, s.UserKey)

	direct(t, connector(t, s.ClientConfig(t, agent)), node) // a named file that the agent lacks
	direct(t, connector(t, s.ClientConfig(t, agent, "IdentityFile "+right.Path)), node)
	remove(t, right.Path)
	direct(t, connector(t, s.ClientConfig(t, agent, "IdentityFile "+right.Path)), node)
	direct(t, connector(t, s.ClientConfig(t, agent, "IdentityFile "+right.Path+".pub", "IdentitiesOnly yes")), node)

	refused(t, connector(t, s.ClientConfig(t, agent, "IdentityFile none")), node, "limit on tries was reached; name the right key")
	authorize(t, s, keys[0])
	refused(t, connector(t, s.ClientConfig(t, agent, "IdentitiesOnly yes")), node, "no key was accepted")
}

func TestRefusalsSayWhy(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t)
	exposed, locked := sshtest.NewKey(t), sshtest.NewKey(t, "-N", "secret")
	authorize(t, s, s.UserKey, exposed, locked)
	if err := os.Chmod(exposed.Path, 0o644); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"IdentityFile " + sshtest.NewKey(t).Path: "permission denied for " + s.User + ": no key was accepted",
		"IdentityFile " + exposed.Path:           "run chmod 600",
		"IdentityFile " + locked.Path:            "needs its passphrase; add the key to your agent",
		"IdentityFile /absent":                   "cannot read /absent: no such file",
		"IdentityFile none":                      "there is no key to offer",
		"PubkeyAuthentication no":                "the configuration allows none of the server's methods: publickey",
		"PubkeyAcceptedAlgorithms -ssh-ed25519":  "PubkeyAcceptedAlgorithms rules out your ssh-ed25519 key",
		"User nobody-at-all":                     "permission denied for nobody-at-all",
	} {
		refused(t, connector(t, s.ClientConfig(t, line)), node, want)
	}
	direct(t, connector(t, s.ClientConfig(t, "IdentityAgent /absent")), node)
}

func TestServerThatWantsTwoKeys(t *testing.T) {
	t.Parallel()
	s, second := sshtest.Start(t, "AuthenticationMethods publickey,publickey"), sshtest.NewKey(t)
	authorize(t, s, s.UserKey, second)
	direct(t, connector(t, s.ClientConfig(t, "IdentityFile "+s.UserKey.Path, "IdentityFile "+second.Path)), node)
	refused(t, connector(t, s.ClientConfig(t)), node, "the server also wants publickey")
}

func TestPassphrase(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t)
	locked, unwanted := sshtest.NewKey(t, "-N", "secret"), sshtest.NewKey(t, "-N", "other")
	old := sshtest.NewKey(t, "-N", "secret", "-t", "ecdsa", "-m", "PEM")
	authorize(t, s, s.UserKey, locked, old)
	remove(t, locked.Path+".pub")
	remove(t, old.Path+".pub")
	file := func(key sshtest.Key) string { return "IdentityFile " + key.Path }
	for name, c := range map[string]struct {
		lines, answers []string
		asked          int
		reached        bool
	}{
		"once for all":         {[]string{file(unwanted), file(locked)}, []string{"secret"}, 1, true},
		"mistyped":             {[]string{file(locked)}, []string{"typo", "secret"}, 2, true},
		"always wrong":         {[]string{file(locked)}, []string{"a", "b", "c", "secret"}, 3, false},
		"declined":             {[]string{file(locked), file(s.UserKey)}, nil, 1, true},
		"key not accepted":     {[]string{file(unwanted), file(s.UserKey)}, nil, 0, true},
		"batch mode":           {[]string{file(locked), "BatchMode yes"}, []string{"secret"}, 0, false},
		"public half hidden":   {[]string{file(old)}, []string{"secret"}, 1, true},
		"hidden and not asked": {[]string{file(old), file(s.UserKey)}, nil, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			p := &person{answers: c.answers}
			outcomes := loginAll(t, newConnector(t, Options{ConfigFile: s.ClientConfig(t, c.lines...), Prompt: p.prompt}), 4, time.Minute)
			if len(outcomes) != 1 || (outcomes["<nil>"] > 0) != c.reached {
				t.Errorf("got %v", outcomes)
			}
			p.wantAsked(t, c.asked)
		})
	}
}

func TestWaitingForAPersonIsNotCharged(t *testing.T) {
	t.Parallel()
	const limit = 3 * time.Second
	s, locked := sshtest.Start(t), sshtest.NewKey(t, "-N", "secret")
	authorize(t, s, locked)
	// The odd nodes wait for a jump host, which waits for the person.
	config := s.ClientConfig(t, "IdentityFile "+locked.Path, "Host n1 n3", "ProxyJump gw")
	p := &person{answers: []string{"secret"}, delay: limit + time.Second}
	c := newConnector(t, Options{ConfigFile: config, Prompt: p.prompt})
	relayed := make(chan error)
	go func() {
		target := node
		target.Host, target.Timeout = "far", limit
		_, err := viaRelay(t, c, target)
		relayed <- err
	}()
	if outcomes, err := loginAll(t, c, 4, limit), <-relayed; outcomes["<nil>"] != 4 || err != nil {
		t.Fatalf("got %v, and %v through a relay", outcomes, err)
	}
}

// passwordServer counts the passwords that it is sent, by either method.
func passwordServer(methods string, sent *atomic.Int32) *ssh.ServerConfig {
	check := func(password string) error {
		if sent.Add(1); password != "secret" {
			return errors.New("wrong")
		}
		return nil
	}
	config := new(ssh.ServerConfig)
	if strings.Contains(methods, "password") {
		config.PasswordCallback = func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
			return nil, check(string(password))
		}
	}
	if strings.Contains(methods, "interactive") {
		config.KeyboardInteractiveCallback = func(_ ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
			answers, err := ask("", "", []string{"Password: "}, []bool{false})
			if err != nil {
				return nil, err
			}
			return nil, check(answers[0])
		}
	}
	return config
}

func TestPassword(t *testing.T) {
	t.Parallel()
	changedKey := "StrictHostKeyChecking no\nUserKnownHostsFile " + sshtest.Write(t, "* "+sshtest.NewKey(t).Public)
	for _, methods := range []string{"password", "interactive", "password interactive"} {
		for name, c := range map[string]struct {
			setting, answer string
			asked, sent     int
			outcome         string
		}{
			"right":       {"", "secret", 1, 4, "<nil>"},
			"wrong":       {"", "typo", 1, 4, "the password or answer was not accepted"},
			"empty":       {"", "", 1, 0, "the server takes only"},
			"batch mode":  {"BatchMode yes", "secret", 0, 0, "the server takes only"},
			"keys only":   {"PreferredAuthentications publickey", "secret", 0, 0, "the configuration allows none"},
			"changed key": {changedKey, "secret", 0, 0, "the host key has changed, so no password is sent"},
		} {
			t.Run(methods+" "+name, func(t *testing.T) {
				var sent atomic.Int32
				p := &person{answers: []string{c.answer}}
				config := scripted(t, passwordServer(methods, &sent), nil, c.setting)
				outcomes := loginAll(t, newConnector(t, Options{ConfigFile: config, Prompt: p.prompt}), 4, time.Minute)
				if len(outcomes) != 1 || !strings.Contains(fmt.Sprint(outcomes), c.outcome) || int(sent.Load()) != c.sent {
					t.Errorf("got %v after %d passwords", outcomes, sent.Load())
				}
				p.wantAsked(t, c.asked)
			})
		}
	}
}

func TestPasswordWithNobodyToAsk(t *testing.T) {
	t.Parallel()
	config := scripted(t, passwordServer("password", new(atomic.Int32)), nil)
	failing := func(context.Context, string) (string, error) { return "secret", errors.New("no terminal") }
	refused(t, connector(t, config), node, "the server takes only password")
	refused(t, newConnector(t, Options{ConfigFile: config, Prompt: failing}), node, "the server takes only password")
}

func TestOneTimeCodesAreAskedForEachTime(t *testing.T) {
	t.Parallel()
	var code atomic.Int32
	secondStep := ssh.ServerAuthCallbacks{KeyboardInteractiveCallback: func(_ ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
		answers, err := ask("", "", []string{"One-time\x1b password:"}, []bool{false})
		if !slices.Equal(answers, []string{fmt.Sprint(code.Add(1))}) {
			return nil, errors.Join(err, errors.New("wrong code"))
		}
		return nil, nil
	}}
	config := scripted(t, &ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) {
		return nil, &ssh.PartialSuccessError{Next: secondStep}
	}}, nil, "User ann")
	p := &person{answers: []string{"1", "2"}}
	c := newConnector(t, Options{ConfigFile: config, Prompt: p.prompt})
	direct(t, c, node)
	direct(t, c, node)
	if want := "(ann@n1) One-time password: "; !slices.Equal(p.questions, []string{want, want}) {
		t.Errorf("asked %q", p.questions)
	}
}
