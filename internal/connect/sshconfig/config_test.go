package sshconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

var n1 = Destination{Host: "n1"}

func resolved(t *testing.T, file string, d Destination, settings ...string) *Host {
	t.Helper()
	config, err := Load(connect.Origin{}, file, settings)
	if err != nil {
		t.Fatal(err)
	}
	return resolvedIn(t, config, d)
}

func resolvedIn(t *testing.T, config *Config, d Destination) *Host {
	t.Helper()
	h, err := config.Resolve(t.Context(), d)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got the error %v; want one line with %q", err, want)
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	for text, cause := range map[string]string{
		"Hostnme x": `unknown option "Hostnme"`, "\ufeffUser x": `unknown option "\ufeffUser"`,
		"Port": `"Port" needs a value`, "Port 70000": `Port: "70000" is not a port`, "Port 0": `Port: "0" is not a port`,
		`User "a`: "a quote is not closed", "User a b": `User: takes one value, but "b" follows it`, `User ""`: "User: a value is empty",
		"BatchMode maybe": `BatchMode: "maybe" is not one of yes, no`, "ConnectTimeout 5x": `ConnectTimeout: "5x" is not a time`,
		"ConnectTimeout 99999w": `ConnectTimeout: "99999w" is not a time`,
		"SetEnv A":              `SetEnv: "A" is not NAME=VALUE`, "ProxyJump a,,b": `ProxyJump: "" is not a valid host name`,
		"ConnectionAttempts 0": `ConnectionAttempts: "0" is not a number`, "Match hots x": `unknown Match test "hots"`,
		"Match host": `the Match test "host" needs a value`, "Match all host x": `"all" cannot be combined`,
	} {
		file := sshtest.Write(t, "Host n1", text)
		_, err := Load(connect.Origin{}, sshtest.Write(t, "Include "+file), nil)
		wantError(t, err, file+":2: "+cause)
		if _, err := runSSH(t, "-G", "-F", file, "n1"); err == nil {
			t.Errorf("ssh accepts %q", text)
		}
	}
}

func TestBadSourcesAreNamed(t *testing.T) {
	_, err := Load(connect.Origin{}, "none", []string{"Port=x"})
	wantError(t, err, `ssh option "Port=x": Port: "x" is not a port`)
	_, err = Load(connect.Origin{}, "none", []string{"Host x"})
	wantError(t, err, "Host belongs in a file")
	_, err = Load(connect.Origin{}, "/no/such/config", nil)
	wantError(t, err, "/no/such/config: no such file")

	file := sshtest.Write(t)
	sshtest.WriteTo(t, file, "Include "+file)
	_, err = Load(connect.Origin{}, file, nil)
	wantError(t, err, file+":1: Includes nest more than 16 deep")
	if err := os.Chmod(file, 0o666); err != nil {
		t.Fatal(err)
	}
	_, err = Load(connect.Origin{}, file, nil)
	wantError(t, err, file+": others can change this file")
}

func TestWhatCannotBeResolvedIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		"IdentityFile /%z": `:1: unknown token "%z"`, "HostName %p": `:1: unknown token "%p"`, "ProxyCommand 5%": ":1: a lone %",
		"IdentityAgent ${NOT_SET_AT_ALL}": ":1: ${NOT_SET_AT_ALL} is not set", "ProxyJump gw": ":1: ProxyJump goes round in a loop",
		"IdentityFile ~nobody-at-all/k": `:1: there is no user "nobody-at-all"`,
	} {
		config, err := Load(connect.Origin{}, sshtest.Write(t, text), nil)
		if err != nil {
			t.Fatal(err)
		}
		_, err = config.Resolve(t.Context(), n1)
		wantError(t, err, want)
	}
}

func TestNamesThatAShellWouldRunAreRefused(t *testing.T) {
	config, _ := Load(connect.Origin{}, "none", nil)
	for _, d := range []Destination{{}, {Host: "-oX"}, {Host: "a;b"}, {Host: "$(a)"}, {Host: "a\nb"}, {Host: "a", User: "`b`"}} {
		_, err := config.Resolve(t.Context(), d)
		wantError(t, err, "is not a valid")
	}
}

// machine lays out files under a made-up root, and loads its default ones.
func machine(t *testing.T, files map[string]string) (config *Config, root string) {
	t.Helper()
	root = sshtest.Dir(t)
	for name, text := range files {
		sshtest.WriteTo(t, filepath.Join(root, name), strings.ReplaceAll(text, "/etc/", root+"/etc/"))
	}
	config, err := load(account{name: "ann", uid: fmt.Sprint(os.Getuid()), home: root + "/home"}, root+"/etc/ssh", "", nil)
	if err != nil {
		t.Fatal(err)
	}
	return config, root
}

func TestUserFileComesBeforeSystemFile(t *testing.T) {
	config, root := machine(t, map[string]string{
		"home/.ssh/config": "Include more ~/other\nHost n2", "home/.ssh/more": "Port 1", "home/other": "IdentityFile ~/%u-%h",
		"etc/ssh/ssh_config": "Port 2\nInclude more", "etc/ssh/more": "HostName system",
	})
	h := resolvedIn(t, config, n1)
	if h.Port != 1 || h.HostName != "system" || h.User != "ann" || !slices.Equal(h.IdentityFiles, []string{root + "/home/ann-system"}) {
		t.Errorf("got %+v", h)
	}
}

func TestStockConfigsNeedNoSystemSSH(t *testing.T) {
	for name, files := range map[string]map[string]string{
		"none": {},
		"Debian": {
			"etc/ssh/ssh_config":                   "Include /etc/ssh/ssh_config.d/*.conf\nHost *\nSendEnv LANG LC_*\nHashKnownHosts yes\nGSSAPIAuthentication yes",
			"etc/ssh/ssh_config.d/20-systemd.conf": "Host unix/* vsock/*\nProxyCommand helper %h %p\nProxyUseFdpass yes\nCheckHostIP no",
		},
		"Red Hat": {
			"etc/ssh/ssh_config": "Include /etc/ssh/ssh_config.d/*.conf",
			"etc/ssh/ssh_config.d/50-redhat.conf": "Match final all\nInclude /etc/crypto-policies/back-ends/openssh.config\n" +
				"GSSAPIAuthentication yes\nForwardX11Trusted yes\nSendEnv LANG LC_CTYPE\nSendEnv XMODIFIERS",
			"etc/crypto-policies/back-ends/openssh.config": `
Ciphers aes256-gcm@openssh.com,chacha20-poly1305@openssh.com,aes256-ctr,aes256-cbc,aes128-gcm@openssh.com
MACs hmac-sha2-256-etm@openssh.com,hmac-sha1-etm@openssh.com,umac-128-etm@openssh.com,hmac-sha2-256
GSSAPIKexAlgorithms gss-curve25519-sha256-,gss-nistp256-sha256-
GSSAPIKeyExchange no
KexAlgorithms curve25519-sha256,curve25519-sha256@libssh.org,ecdh-sha2-nistp256,diffie-hellman-group18-sha512
PubkeyAcceptedKeyTypes ecdsa-sha2-nistp256,ssh-ed25519,rsa-sha2-256,rsa-sha2-512
HostbasedAcceptedAlgorithms ecdsa-sha2-nistp256,ssh-ed25519
CASignatureAlgorithms ecdsa-sha2-nistp256,ssh-ed25519,rsa-sha2-256
RequiredRSASize 2048
RSAMinSize 2048`,
		},
	} {
		config, _ := machine(t, files)
		h := resolvedIn(t, config, n1)
		if h.Unsupported != "" || h.KeyExchanges == nil {
			t.Errorf("%s: got %+v", name, h)
		}
		if name == "Red Hat" && (h.RequiredRSASize != 2048 || h.Ciphers[0] != "aes256-gcm@openssh.com" || len(h.KeyExchanges) != 3) {
			t.Errorf("the crypto policy is not followed: %+v", h)
		}
	}
}

func TestWhatWeCannotHonourIsReported(t *testing.T) {
	for _, text := range []string{
		"CanonicalizeHostname yes", "KnownHostsCommand /bin/true", "PKCS11Provider /lib/x.so", "RevokedHostKeys /krl",
		"VerifyHostKeyDNS ask", "CheckHostIP yes", "BindInterface eth0", "ProxyUseFdpass yes", "RekeyLimit 1G 1h",
		"GSSAPIKeyExchange yes", "NoHostAuthenticationForLocalhost yes", "GSSAPIDelegateCredentials yes\nGSSAPIAuthentication yes",
		"KexAlgorithms sntrup761x25519-sha512", "Ciphers -*", "Include %h.conf", "SetEnv A=%h", "Match host n1 version 9*",
	} {
		file := sshtest.Write(t, "Host n1", text)
		if got := resolved(t, file, n1).Unsupported; !strings.HasSuffix(got, "("+file+":2)") {
			t.Errorf("%s: got %q", text, got)
		}
		if got := resolved(t, file, Destination{Host: "n2"}).Unsupported; got != "" {
			t.Errorf("%s: another host got %q", text, got)
		}
	}
	off := sshtest.Write(t, "CheckHostIP no", "PKCS11Provider none", "RekeyLimit default none", "CheckHostIP yes")
	if got := resolved(t, off, n1).Unsupported; got != "" {
		t.Errorf("options that are off gave %q", got)
	}
}

func TestEveryKeywordOfSSHIsAccountedFor(t *testing.T) {
	p := parser{knownToSSH: map[string]bool{}}
	for keyword := range askSSH(t, resolved(t, os.DevNull, n1)) {
		keyword = strings.ToLower(keyword)
		if checks[keyword] == nil && !slices.Contains(harmless, keyword) && keyword != "host" && !p.sshKnows(keyword) {
			t.Errorf("%s would be called a typo", keyword)
		}
	}
}

func fakeProgram(t *testing.T, name, script string) {
	t.Helper()
	dir := sshtest.Dir(t)
	if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
}

func TestOptionOfANewerSSHIsLeftToIt(t *testing.T) {
	fakeProgram(t, "ssh", "echo host host")
	if got := resolved(t, "none", n1, "RefuseConnection=go").Unsupported; !strings.HasPrefix(got, "RefuseConnection") {
		t.Errorf("got %q", got)
	}
}

func TestDirectoryUsersComeFromGetent(t *testing.T) {
	fakeProgram(t, "getent", "echo 'far:*:7654321:5:Far Away:/net/far:/bin/sh'")
	if got, _ := findAccount("7654321"); got.name != "far" || got.home != "/net/far" {
		t.Errorf("got %+v", got)
	}
}

func TestHomeIsNotTakenFromTheEnvironment(t *testing.T) {
	t.Setenv("HOME", "/elsewhere")
	agreesWithSSH(t, resolved(t, os.DevNull, n1))
}

func TestEnvironmentAndAgent(t *testing.T) {
	for _, name := range []string{"XX_A", "XX_B", "YY", "SSH_AUTH_SOCK"} {
		t.Setenv(name, "/"+name)
	}
	h := resolved(t, sshtest.Write(t, "SendEnv XX_? YY", "SendEnv -Y*", `SetEnv "S=a b" S=c T=`, "SetEnv U=1"), n1)
	if want := []string{"XX_A=/XX_A", "XX_B=/XX_B", "S=a b", "T="}; !slices.Equal(h.Env, want) {
		t.Errorf("got %q", h.Env)
	}
	for value, want := range map[string]string{"none": "", "SSH_AUTH_SOCK": "/SSH_AUTH_SOCK", "$YY": "/YY", "${YY}/%h": "/YY/n1"} {
		if got := resolved(t, "none", n1, "IdentityAgent "+value).AgentSocket; got != want {
			t.Errorf("%s: got %q", value, got)
		}
	}
}

func TestNewerMatchTests(t *testing.T) {
	for test, want := range map[string]bool{
		"tagged gpu": true, "tagged cpu": false, "localnetwork 127.0.0.0/8": true, "!localnetwork 127.0.0.1": false,
		"sessiontype exec": true, "sessiontype shell": false,
	} {
		if got := resolved(t, sshtest.Write(t, "Tag gpu", "Match "+test, "Port 1"), n1).Port == 1; got != want {
			t.Errorf("Match %s: got %v", test, got)
		}
	}
}

func TestMatchExecRunsOnceForAllHosts(t *testing.T) {
	log := sshtest.Write(t, "runs:")
	config, _ := machine(t, map[string]string{"home/.ssh/config": `Match exec "echo one >>` + log + `"`})
	for i := range 5 {
		resolvedIn(t, config, Destination{Host: fmt.Sprint("n", i)})
	}
	if got := sshtest.Read(t, log); got != "runs:\none" {
		t.Errorf("got %q", got)
	}
}

func TestLargeConfigIsIndexed(t *testing.T) {
	var text strings.Builder
	for i := range 10000 {
		fmt.Fprintf(&text, "Host n%d alias%[1]d\n Port %d\n", i, i+1)
	}
	config, _ := machine(t, map[string]string{"home/.ssh/config": text.String() + "Host *\nUser u"})
	if h := resolvedIn(t, config, Destination{Host: "n9876"}); h.Port != 9877 || h.User != "u" {
		t.Errorf("got %+v", h)
	}
	if looked := len(config.candidates("n9876")); looked != 2 {
		t.Errorf("one host looks at %d blocks", looked)
	}
}

func TestTokensInJumpHostsStandForTheNode(t *testing.T) {
	file := sshtest.Write(t, "Host n1", "User ann", "HostName n1.lan", "ProxyJump %r@outer-%n,%r-%p@gw.%h:2", "Host n2", "ProxyJump %z")
	inner := resolved(t, file, n1).Jump
	if got := fmt.Sprint(inner.User, "@", inner.Name, " ", inner.Jump.User, "@", inner.Jump.Name); got != "ann-22@gw.n1.lan ann@outer-n1" {
		t.Errorf("got %s", got)
	}
	config, _ := Load(connect.Origin{}, file, nil)
	_, err := config.Resolve(t.Context(), Destination{Host: "n2"})
	wantError(t, err, file+`:6: unknown token "%z"`)
}
