package sshlogin

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// viaRelay makes a delegated login, and counts the relay's questions.
func viaRelay(t *testing.T, c *Connector, target connect.Target) (questions int, err error) {
	ticket, ask, err := c.Delegate(target)
	if err != nil {
		return 0, err
	}
	l, err := Redeem(t.Context(), ticket, func(ctx context.Context, question []byte) ([]byte, error) {
		questions++
		answer, err := ask(ctx, question)
		if err != nil { // only the text crosses a link
			return nil, errors.New(err.Error())
		}
		return answer, nil
	})
	if err != nil {
		return questions, err
	}
	defer l.Close()
	_, err = tryOutput(t.Context(), l.(connect.Direct), "true")
	return questions, err
}

func TestRelayLogsInWithTwoQuestions(t *testing.T) {
	t.Parallel()
	s, ca, rsa := sshtest.Start(t), sshtest.NewKey(t), sshtest.NewKey(t, "-t", "rsa", "-b", "2048")
	ca.Certify(t, rsa, "-n", s.User)
	sshtest.WriteTo(t, s.AuthorizedKeys, s.UserKey.Public, "cert-authority "+ca.Public)
	for _, lines := range [][]string{
		nil,
		{"IdentityFile " + rsa.Path},
		{"IdentityFile none", "IdentityAgent " + sshtest.NewAgent(t, ca, rsa)},
	} {
		if questions, err := viaRelay(t, connector(t, s.ClientConfig(t, lines...)), node); questions != 2 || err != nil {
			t.Errorf("%q: got %d questions, %v", lines, questions, err)
		}
	}
}

func TestRelayReportsRefusals(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t, "PasswordAuthentication yes")
	_, err := viaRelay(t, connector(t, s.ClientConfig(t, "UserKnownHostsFile none")), node)
	wantError(t, err, "unknown host key")

	authorize(t, s)
	p := new(person)
	for rootCould, prompt := range map[bool]connect.Prompter{true: p.prompt, false: nil} {
		_, err = viaRelay(t, newConnector(t, Options{ConfigFile: s.ClientConfig(t), Prompt: prompt}), node)
		wantError(t, err, "no key was accepted")
		if errors.Is(err, connect.ErrRootOnly) != rootCould {
			t.Errorf("got %v", err)
		}
	}
	p.wantAsked(t, 0)
	_, err = Redeem(t.Context(), connect.Ticket{Kind: TicketKind, Data: []byte("[")}, nil)
	wantError(t, err, "malformed")
}

func TestWhatOnlyTheRootCanReach(t *testing.T) {
	t.Parallel()
	s := offline(t)
	for _, line := range []string{"Host n1\nProxyJump gw", "ProxyCommand false", "BindAddress 127.0.0.2", "CheckHostIP yes", "IdentityFile none"} {
		if _, _, err := connector(t, s.ClientConfig(t, line)).Delegate(node); !errors.Is(err, connect.ErrRootOnly) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestRootSignsOneLoginAndNothingElse(t *testing.T) {
	t.Parallel()
	s := offline(t)
	c := connector(t, s.ClientConfig(t, "User ann"))
	public := func(key sshtest.Key) ssh.PublicKey {
		parsed, _, _, _, err := ssh.ParseAuthorizedKey([]byte(key.Public))
		if err != nil {
			t.Fatal(err)
		}
		return parsed
	}
	hostKey, userKey := public(s.HostKey), public(s.UserKey)
	newTicket := func() func(question) ([]byte, error) {
		_, ask, err := c.Delegate(node)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := ask(t.Context(), []byte("junk")); err == nil {
			t.Error("junk was answered")
		}
		return func(q question) ([]byte, error) {
			data, _ := json.Marshal(q)
			return ask(t.Context(), data)
		}
	}
	request := func(change func(*signedRequest)) []byte {
		r := signedRequest{make([]byte, 32), userAuthRequest, "ann", "ssh-connection", "publickey", true, ssh.KeyAlgoED25519, userKey.Marshal()}
		change(&r)
		return ssh.Marshal(r)
	}
	good := request(func(*signedRequest) {})
	expect := func(ask func(question) ([]byte, error), q question, want string) {
		t.Helper()
		_, err := ask(q)
		wantError(t, err, want)
	}

	ask := newTicket()
	expect(ask, question{Sign: good}, "after it has accepted the host key")
	expect(ask, question{HostKey: userKey.Marshal()}, "has changed")
	expect(ask, question{HostKey: hostKey.Marshal()}, "one well-formed host key")
	expect(ask, question{Sign: good}, "after it has accepted the host key")

	ask = newTicket()
	if _, err := ask(question{HostKey: hostKey.Marshal()}); err != nil {
		t.Fatal(err)
	}
	for _, bad := range [][]byte{
		[]byte("SSHSIG a commit"), append(request(func(*signedRequest) {}), 0), good[:len(good)-1],
		request(func(r *signedRequest) { r.User = "root" }),
		request(func(r *signedRequest) { r.Message++ }),
		request(func(r *signedRequest) { r.Service = "other" }),
		request(func(r *signedRequest) { r.Method = "hostbased" }),
		request(func(r *signedRequest) { r.Signed = false }),
		request(func(r *signedRequest) { r.Algorithm = ssh.KeyAlgoRSA }),
		request(func(r *signedRequest) { r.Key = hostKey.Marshal() }),
		request(func(r *signedRequest) { r.Session = make([]byte, 65) }),
	} {
		expect(ask, question{Sign: bad}, "only a login request")
	}
	answer, err := ask(question{Sign: good})
	var signature ssh.Signature
	if err := errors.Join(err, ssh.Unmarshal(answer, &signature), userKey.Verify(good, &signature)); err != nil {
		t.Fatal(err)
	}
	expect(ask, question{Sign: good}, "signs once")
}
