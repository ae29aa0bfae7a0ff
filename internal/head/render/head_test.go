package render

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func (f fixture) writeHead(yaml string) *Renderer {
	f.Helper()
	r := f.load(yaml)
	if err := r.WriteHead(f.Paths); err != nil {
		f.Fatal(err)
	}
	return r
}

func TestOnlyBootedNodesAreTreatedSpecially(t *testing.T) {
	f := newFixture(t)
	f.writeHead("nodes: {'n[1-1000]': {address: 10.0.1.1}, store: {image: none, address: 10.0.0.9}, far: {image: none}}")
	settings := func(file, host string) string { return sshtest.Run(t, "ssh", "-G", "-F", file, host) }
	for _, host := range []string{"far", "10.0.0.9", "n1001", "example.org"} {
		if settings(f.SSHConfig, host) != settings(os.DevNull, host) {
			t.Errorf("the settings for %s have changed", host)
		}
	}
	has(t, settings(f.SSHConfig, "store"), "hostname 10.0.0.9", "hostkeyalias store", "!the head")
	for _, host := range []string{"n1000", "n1000.cluster.internal", "10.0.4.232"} {
		has(t, settings(f.SSHConfig, host), "hostname 10.0.4.232", f.KnownHosts, "id_ed25519")
		if strings.Contains(settings(f.SSHConfig, host), f.keys.LoginFile) != (os.Getuid() == 0) {
			t.Errorf("root's key for %s is not root's alone", host)
		}
	}
	has(t, sshtest.Read(t, f.KnownHosts), "n1000,", "!store", "!10.0.0.9", "!*")
}

func TestBothClientsLogInDespiteAStaleKey(t *testing.T) {
	sshtest.NeedRoot(t)
	f := newFixture(t)
	r := f.writeHead("nodes: {n1: {address: 10.0.1.1}}")
	hostKey := sshtest.NewKey(t)
	public, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(hostKey.Public))
	cert, err := f.keys.SignHost(public.(ssh.CryptoPublicKey).CryptoPublicKey().(ed25519.PublicKey), "n1", SSHNames(r.Cluster.Nodes[0]))
	if err != nil {
		t.Fatal(err)
	}
	server := sshtest.Start(t, "HostKey "+hostKey.Path, "HostCertificate "+sshtest.Write(t, string(cert)))
	sshtest.WriteTo(t, server.AuthorizedKeys, f.keys.Login)
	options := []string{
		fmt.Sprint("ProxyCommand=", sshtest.Need(t, "busybox"), " nc 127.0.0.1 ", server.Port), "IdentityAgent=none", "BatchMode=yes",
		"UserKnownHostsFile=" + sshtest.Write(t, "n1,10.0.1.1 "+sshtest.NewKey(t).Public),
	}
	args := []string{"-F", f.SSHConfig}
	for _, option := range options {
		args = append(args, "-o", option)
	}
	if out := sshtest.Run(t, "ssh", append(args, "n1", "echo in")...); out != "in\n" {
		t.Errorf("ssh said %q", out)
	}
	c, err := cluster.Open(cluster.Options{Nodes: []string{"n1"}, OneOff: true, SSHConfig: f.SSHConfig, SSHOptions: options})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if _, err := c.Run(t.Context(), cluster.Command{Line: "true"}); err != nil {
		t.Error(err)
	}
}

func TestOnlyOurOwnFilesAreReplaced(t *testing.T) {
	f := newFixture(t)
	f.writeHead("nodes: {n1: {image: none}}")
	r := f.writeHead("nodes: {n2: {image: none}}")
	has(t, sshtest.Read(t, f.Groups), "n2", "!n1")
	if info, err := os.Stat(f.Groups); err != nil || info.Mode() != 0o644 {
		t.Errorf("not everyone can read the groups: %v, %v", info, err)
	}
	sshtest.WriteTo(t, f.Groups, "site: {gpu: n1}")
	has(t, fmt.Sprint(r.WriteHead(f.Paths)), f.Groups+" was not made by huddle-head")
	has(t, sshtest.Read(t, f.Groups), "gpu")
}
