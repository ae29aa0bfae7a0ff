package sshconfig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func runSSH(t *testing.T, args ...string) ([]byte, error) {
	t.Helper()
	return exec.Command(sshtest.Need(t, "ssh"), args...).Output()
}

// askSSH gives what ssh -G prints, by keyword.
func askSSH(t *testing.T, h *Host) map[string][]string {
	t.Helper()
	out, err := runSSH(t, slices.Concat([]string{"-G"}, h.Args, []string{h.Name})...)
	if err != nil {
		t.Fatalf("ssh -G %q: %v", h.Args, err)
	}
	said := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		keyword, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		said[keyword] = append(said[keyword], value)
	}
	return said
}

// agreesWithSSH compares a host with ssh -G. That prints some values unexpanded,
// so these tests put no tokens in them.
func agreesWithSSH(t *testing.T, h *Host) {
	t.Helper()
	said := askSSH(t, h)
	yes := map[bool]string{true: "yes", false: "no"}
	ours := map[string]string{
		"hostname": h.HostName, "user": h.User, "port": fmt.Sprint(h.Port),
		"addressfamily": h.AddressFamily, "bindaddress": h.BindAddress, "hostkeyalias": h.HostKeyAlias,
		"connecttimeout": fmt.Sprint(h.ConnectTimeout.Seconds()), "connectionattempts": fmt.Sprint(h.ConnectionAttempts),
		"proxycommand": h.ProxyCommand, "proxyjump": "", "stricthostkeychecking": h.StrictHostKeyChecking,
		"userknownhostsfile": strings.Join(h.UserKnownHostsFiles, " "), "globalknownhostsfile": strings.Join(h.GlobalKnownHostsFiles, " "),
		"identitiesonly": yes[h.IdentitiesOnly], "hashknownhosts": yes[h.HashKnownHosts], "batchmode": yes[h.Prompts == 0],
		"passwordauthentication": yes[slices.Contains(h.Methods, Password)], "gssapiauthentication": yes[slices.Contains(h.Methods, Kerberos)],
		"certificatefile": strings.Join(h.CertificateFiles, "\n"),
	}
	if !h.DefaultIdentities {
		ours["identityfile"] = strings.Join(h.IdentityFiles, "\n")
	}
	if h.Jump != nil {
		ours["proxyjump"] = h.Jump.Name
		hops := strings.Split(strings.Join(said["proxyjump"], ""), ",")
		last := hops[len(hops)-1]
		if name, _, err := net.SplitHostPort(last); err == nil {
			last = name
		}
		said["proxyjump"] = []string{last[strings.LastIndex(last, "@")+1:]}
		agreesWithSSH(t, h.Jump)
	}
	spelling := map[string]string{
		"connecttimeout none": "0", "stricthostkeychecking true": "yes", "stricthostkeychecking false": "no",
		"userknownhostsfile none": "", "globalknownhostsfile none": "",
	}
	for keyword, got := range ours {
		want := strings.Join(said[keyword], "\n")
		if respelt, ok := spelling[keyword+" "+want]; ok {
			want = respelt
		}
		if got != want {
			t.Errorf("%s: %s is %q; ssh says %q", h.Name, keyword, got, want)
		}
	}
	for keyword, list := range map[string][]string{
		"ciphers": h.Ciphers, "macs": h.MACs, "kexalgorithms": h.KeyExchanges, "hostkeyalgorithms": h.HostKeyAlgorithms,
	} {
		kind := map[string]algorithms{"ciphers": ciphers, "macs": macs, "kexalgorithms": keyExchanges, "hostkeyalgorithms": keyAlgorithms}[keyword]
		for _, name := range slices.Concat(kind.defaults, kind.weak) {
			// These two differ between versions of ssh.
			varies := strings.HasPrefix(name, "mlkem") || strings.HasPrefix(name, "diffie-hellman")
			if want := slices.Contains(strings.Split(said[keyword][0], ","), name); !varies && slices.Contains(list, name) != want {
				t.Errorf("%s: %s allows %s: ssh says %v", h.Name, keyword, name, want)
			}
		}
	}
}

func TestWrittenConfigsAgreeWithSSH(t *testing.T) {
	dir := sshtest.Dir(t)
	for name, text := range map[string]string{
		"conf.d/10.conf": "User included\nHost w2\n Port 10\nInclude " + dir + "/deep", "conf.d/20.conf": "Port 20\nHost never",
		"conf.d/.hidden.conf": "Port 1", "conf.d/x.off": "Port 2", "deep": "HostKeyAlias Deep\nMatch all\nBindAddress 127.0.0.1",
	} {
		sshtest.WriteTo(t, filepath.Join(dir, name), text)
	}
	for name, text := range map[string]string{
		"empty":        "",
		"first wins":   "Host w1\nUser a\nHost w*\nUser b\nPort 2\nHost *\nPort 3\nUser c",
		"negation":     "Host w* !w2\nUser a\nHost !w1\nPort 2\nHost w? ?2\nPort 3\nHost w1,w2\nBatchMode yes",
		"letter case":  "HOST W1\nuSeR Upper\nhost w1\nHOSTNAME Big.Example\nBatchMode TRUE\nMatch HOST BIG.example\nPort 5",
		"separators":   "Host=w1\n\tUser = a\nPort\t=7 # seven\n  # comment\n\nHostName =x\nConnectTimeout 1m5\nHostKeyAlias a#b",
		"quotes":       `Host "w1" 'w2'` + "\n" + `IdentityFile "/a b"` + "\n" + `IdentityFile /c\ d` + "\n" + `IdentityFile '/e"f'` + "\n" + `IdentityFile /g\h"i j"k` + "\n" + `"User" q`,
		"CRLF":         "Host w1\r\n  User a\r\n  ProxyCommand nc  x 22\r\n\r\nHost *\r\n  Port 4\r\n",
		"host name":    "Host w1\nHostName %h.%h-ib\nHost w2\nHostName 2001:DB8:0::1\nHost w1.w1-ib\nPort 9",
		"final":        "Host w1\nHostName real\nHost real\nUser second\nHostName ignored\nMatch final host real\nPort 6\nMatch canonical\nBatchMode yes",
		"no final":     "Host w1\nHostName real\nHost real\nUser second\nMatch canonical all\nPort 6",
		"match":        "Match originalhost w1\nHostName x\nUser u\nMatch host x,y user u\nPort 2\nMatch !host x localuser *\nPort 3\nMatch host=w2\nUser v",
		"exec":         `Match exec "test %h%p = w122"` + "\nUser a\n" + `Match !exec "test %r = a" host w2` + "\nPort 2",
		"include":      "Include " + dir + "/conf.d/*.conf " + dir + "/missing\nConnectionAttempts 2",
		"include only": "Host w2\nInclude " + dir + "/conf.d/[!2]*.conf\nBatchMode yes\nHost *\nUser other",
		"jumps":        "Host w1\nProxyJump a,u@b:2,ssh://v@c:3\nHost w2\nProxyJump [2001:db8::1]:5\nHost b\nProxyJump z\nHostName bee\nHost a\nProxyJump y",
		"proxies":      "Host w1\nProxyCommand none\nHost w2\nProxyCommand sh -c 'a # b'\nHost w*\nProxyJump gw\nProxyCommand other",
		"known hosts":  "Host w1\nUserKnownHostsFile ~/kh /%h/%n/%p/%r/%u/%i/%k/%L/%l/%%/%C ${PATH}/%d\nGlobalKnownHostsFile none\nStrictHostKeyChecking off",
		"algorithms":   "Host w1\nCiphers +aes128-cbc\nMACs -*-etm@*,hmac-sha1\nKexAlgorithms ^ecdh-sha2-nistp521\nHostKeyAlgorithms ssh-ed25519*,ssh-rsa\nHost *\nCiphers aes256-ctr",
		"ignored":      "IgnoreUnknown Use*,Other\nUseKeychain yes\nProtocol 2\nForwardAgent yes\nPort ssh",
	} {
		t.Run(name, func(t *testing.T) {
			file := sshtest.Write(t, text)
			for _, name := range []string{"w1", "w2", "W1"} {
				agreesWithSSH(t, resolved(t, file, Destination{Host: name}))
			}
			agreesWithSSH(t, resolved(t, file, Destination{Host: "w1", User: "flag", Port: 99}, "User=option", "connecttimeout 3", "IdentityFile=/first"))
		})
	}
}

func TestGeneratedConfigsAgreeWithSSH(t *testing.T) {
	for seed := range uint64(80) {
		g := generator{t, rand.New(rand.NewPCG(seed, 0))}
		file := g.file(0)
		config, err := Load(connect.Origin{}, file, nil)
		if err != nil {
			t.Fatal(err)
		}
		for range 3 {
			h, err := config.Resolve(t.Context(), Destination{Host: g.pick("a1", "a2", "b1", "B1", "c"), User: g.pick("", "", "u1")})
			if err != nil {
				t.Fatal(err)
			}
			agreesWithSSH(t, h)
		}
		if t.Failed() {
			t.Fatalf("seed %d:\n%s", seed, sshtest.Read(t, file))
		}
	}
}

type generator struct {
	t *testing.T
	*rand.Rand
}

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) file(depth int) string {
	var lines []string
	if depth == 0 {
		lines = []string{"Host gw*", "ProxyCommand none", "HostName %h", "Host *"}
	}
	pattern := func() string { return g.pick("a1", "a2", "b1", "c", "a*", "?1", "*", "!a1", "!b*", "*.lan", "B1") }
	for range 4 + g.IntN(20) {
		keyword, value := g.directive()
		switch kind := g.IntN(12); {
		case kind < 2:
			keyword, value = "Host", pattern()+g.pick("", " "+pattern())
		case kind == 2:
			keyword, value = "Match", g.pick("all", "final", "final all", "user u1", "!user u2", "host "+pattern()+","+pattern(),
				"originalhost "+pattern(), "final host "+pattern(), "localuser nobody-at-all", "!host "+pattern()+" user u*")
		case kind == 3 && depth < 2:
			keyword, value = "Include", g.file(depth+1)
		}
		keyword = g.pick(keyword, strings.ToLower(keyword), strings.ToUpper(keyword))
		lines = append(lines, g.pick("", "  ", "\t")+keyword+g.pick(" ", "=", " = ", "\t")+value+g.pick("", "", " ", "\r"))
	}
	return sshtest.Write(g.t, lines...)
}

func (g generator) directive() (keyword, value string) {
	choices := [][]string{
		{"User", "u1", "u2", `"u3"`, "u4 # comment"}, {"Port", "1", "22", "2222"}, {"HostName", "%h.lan", "b1", "A2", "10.0.0.1"},
		{"IdentityFile", "/k1", "/k2", `"/k 3"`}, {"CertificateFile", "/c1", "/c2"}, {"IdentitiesOnly", "yes", "no"},
		{"ProxyJump", "gw1", "u@gw2:2", "gw1,gw2"}, {"ProxyCommand", "none", "nc x 1"}, {"HostKeyAlias", "One", "two"},
		{"StrictHostKeyChecking", "yes", "no", "accept-new", "ask"}, {"UserKnownHostsFile", "/%h /%r", "none", "~/%n"},
		{"ConnectTimeout", "5", "2m", "none"}, {"AddressFamily", "inet", "inet6", "any"}, {"BatchMode", "yes", "False"},
		{"Ciphers", "-*gcm*", "^aes128-cbc", "aes128-ctr,aes256-ctr"}, {"PasswordAuthentication", "no", "yes"},
	}
	choice := choices[g.IntN(len(choices))]
	return choice[0], g.pick(choice[1:]...)
}
