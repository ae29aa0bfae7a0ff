package sshlogin

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// A trust is a known_hosts file and what must come of it. <name> and <key> are the server's.
type trust struct {
	lines, setting string
	refusal        string // empty: the login succeeds
}

// checkTrust holds both this package and ssh itself to each expectation.
func checkTrust(t *testing.T, s *sshtest.Server, cases map[string]trust) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := func() string {
				lines := strings.NewReplacer("<name>", s.Name(), "<key>", s.HostKey.Public).Replace(c.lines)
				return s.ClientConfig(t, c.setting, "UserKnownHostsFile "+sshtest.Write(t, lines))
			}
			if c.refusal == "" {
				direct(t, connector(t, config()), node)
			} else {
				refused(t, connector(t, config()), node, c.refusal)
			}
			out, err := exec.Command(sshtest.Need(t, "ssh"), "-F", config(), "-oBatchMode=yes", "-oKexAlgorithms=curve25519-sha256", "n1", "true").CombinedOutput()
			if (err == nil) != (c.refusal == "") {
				t.Errorf("ssh disagrees: %v: %s", err, out)
			}
		})
	}
}

func TestKnownHostsAreReadAsSSHReadsThem(t *testing.T) {
	ecdsa, rsa, other := sshtest.NewKey(t, "-t", "ecdsa"), sshtest.NewKey(t, "-t", "rsa", "-b", "2048"), sshtest.NewKey(t).Public
	s := sshtest.Start(t, "HostKey "+ecdsa.Path, "HostKey "+rsa.Path)
	hashed := func(key string) string {
		path := sshtest.Write(t, s.Name()+" "+key)
		sshtest.Run(t, "ssh-keygen", "-H", "-f", path)
		return sshtest.Read(t, path)
	}
	const unknown, changed = "unknown host key; check it once with ssh, or trust it now with -o StrictHostKeyChecking=accept-new", "' -R '[127.0.0.1]:"
	checkTrust(t, s, map[string]trust{
		"only ed25519":          {lines: "<name> <key>"},
		"ecdsa preferred":       {lines: "<name> <key>", setting: "HostKeyAlgorithms +ecdsa-sha2-nistp256"},
		"only ecdsa":            {lines: "<name> " + ecdsa.Public},
		"only rsa":              {lines: "<name> " + rsa.Public},
		"hashed":                {lines: hashed(s.HostKey.Public)},
		"hashed rsa":            {lines: hashed(rsa.Public)},
		"list and comment":      {lines: "a,<name>,b\t<key> a comment"},
		"wildcard":              {lines: "[127.0.?.*]:* <key>"},
		"negated":               {lines: "*:*,!<name> <key>", refusal: unknown},
		"bare name on any port": {lines: "127.0.0.1 <key>"},
		"another port":          {lines: "[127.0.0.1]:1 <key>", refusal: unknown},
		"bare name differs":     {lines: "127.0.0.1 " + other, refusal: unknown},
		"alias":                 {lines: "NODES <key>", setting: "HostKeyAlias Nodes"},
		"name as typed":         {lines: "n1 <key>", refusal: unknown},
		"bad lines":             {lines: "junk\n\x00\xff\n|1|x <key>\n@odd <name> " + other + "\n<name> ssh-ed25519 AAAA\n  <name> <key>\r"},
		"only a bad line":       {lines: "<name> ssh-ed25519 AAAA\n#<name> <key>", refusal: unknown},
		"old and new key":       {lines: "<name> " + other + "\n<name> <key>"},
		"empty":                 {refusal: unknown},
		"changed":               {lines: "<name> " + other, refusal: changed},
		"changed on this port":  {lines: "127.0.0.1 <key>\n<name> " + other, refusal: changed},
		"revoked":               {lines: "<name> <key>\n@revoked * <key>", refusal: "revoked"},
		"revoked elsewhere":     {lines: "<name> <key>\n@revoked far <key>"},
		"authority is no key":   {lines: "@cert-authority * <key>", refusal: unknown},
		"accept-new":            {setting: "StrictHostKeyChecking accept-new"},
		"accept-new, changed":   {lines: "<name> " + other, setting: "StrictHostKeyChecking accept-new", refusal: changed},
		"accept-new, new type":  {lines: "<name> " + sshtest.NewKey(t, "-t", "ecdsa", "-b", "384").Public, setting: "StrictHostKeyChecking accept-new", refusal: changed},
		"no checking, changed":  {lines: "<name> " + other, setting: "StrictHostKeyChecking no"},
		"no checking, no file":  {setting: "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null"},
		"global file":           {setting: "GlobalKnownHostsFile /absent " + s.KnownHosts},
		"small rsa":             {lines: "<name> " + rsa.Public, setting: "RequiredRSASize 3072", refusal: "RequiredRSASize"},
	})
}

func TestHostCertificates(t *testing.T) {
	ca, key := sshtest.NewKey(t), sshtest.NewKey(t)
	trusted := "@cert-authority * " + ca.Public
	server := func(options ...string) *sshtest.Server {
		cert := sshtest.Write(t, sshtest.Read(t, ca.Certify(t, key, append(options, "-h")...)))
		return sshtest.Start(t, "HostKey "+key.Path, "HostCertificate "+cert)
	}
	checkTrust(t, server("-n", "127.0.0.1,alias"), map[string]trust{
		"trusted":           {lines: trusted},
		"for the bare name": {lines: "@cert-authority 127.* " + ca.Public},
		"alias":             {lines: trusted, setting: "HostKeyAlias alias"},
		"other principal":   {lines: trusted, setting: "HostKeyAlias stranger", refusal: "certificate is for other names"},
		"other authority":   {lines: "@cert-authority * " + sshtest.NewKey(t).Public, refusal: "unknown host key"},
		"other hosts":       {lines: "@cert-authority *.lan " + ca.Public, refusal: "unknown host key"},
		"plain key instead": {lines: "@cert-authority * " + key.Public + "\n<name> " + key.Public},
		"revoked authority": {lines: trusted + "\n@revoked * " + ca.Public, refusal: "revoked"},
		"revoked key":       {lines: trusted + "\n@revoked * " + key.Public, refusal: "revoked"},
		"weak authority":    {lines: trusted, setting: "CASignatureAlgorithms rsa-sha2-512", refusal: "CASignatureAlgorithms"},
	})
	checkTrust(t, server("-n", "127.0.0.1", "-V", "20010101:20020101"), map[string]trust{"expired": {lines: trusted, refusal: "expired"}})
	handedOver(t, connector(t, server().ClientConfig(t, "UserKnownHostsFile "+sshtest.Write(t, trusted))))
}

func TestAcceptNewRecordsTheKeyOnce(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t)
	sshtest.WriteTo(t, s.KnownHosts, "# empty")
	config := s.ClientConfig(t)
	wantAllReached(t, newConnector(t, Options{ConfigFile: config, Settings: []string{"StrictHostKeyChecking=accept-new"}}), 5)
	if got, want := sshtest.Read(t, s.KnownHosts), "# empty\n"+s.Name()+" "+strings.TrimSpace(s.HostKey.Public); got != want {
		t.Fatalf("got %q; want %q", got, want)
	}
	direct(t, connector(t, config), node)
}
