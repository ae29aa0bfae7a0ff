package sshlogin

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func TestSystemsSSHGetsTheSameSettings(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t, "AcceptEnv HUDDLE_*")
	config := s.ClientConfig(t, "KnownHostsCommand /bin/cat "+s.KnownHosts, "UserKnownHostsFile none", "Port 1", "User wrong",
		"RemoteCommand tmux", "RequestTTY force", "SessionType none", "RemoteForward 1 localhost:1", "ExitOnForwardFailure yes")
	c := newConnector(t, Options{ConfigFile: config, Settings: []string{"SetEnv HUDDLE_SET=%h-or-not", "SetEnv HUDDLE_SET=late"}})
	l, err := c.Login(t.Context(), connect.Target{Host: "n1", User: s.User, Port: s.Port, Silence: node.Timeout})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	wantOutput(t, l, `sh -c 'echo ${HUDDLE_SET#*-}'`, "or-not\n")
}

func TestNoCommonAlgorithmIsHandedOver(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t, "Ciphers aes128-ctr", "MACs umac-128-etm@openssh.com")
	works(t, handedOver(t, connector(t, s.ClientConfig(t))))
}

func TestKeysThatOnlySSHCanUseAreHandedOver(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t)
	handle := sshtest.Write(t, "a handle for a key on a token")
	token := "IdentityFile " + handle
	direct(t, connector(t, s.ClientConfig(t, token, "IdentityFile "+s.UserKey.Path)), node)
	handedOver(t, connector(t, s.ClientConfig(t, token)))
	sshtest.WriteTo(t, handle+".pub", s.UserKey.Public)
	handedOver(t, connector(t, s.ClientConfig(t, token)))
	sshtest.WriteTo(t, handle+".pub", sshtest.NewKey(t).Public)
	refused(t, connector(t, s.ClientConfig(t, token)), node, "no key was accepted")

	socket := sshtest.NewAgent(t)
	add := exec.Command("ssh-add", "-H", sshtest.Write(t, "n1 "+s.HostKey.Public), "-h", "n1", s.UserKey.Path)
	add.Env = append(os.Environ(), "SSH_AUTH_SOCK="+socket)
	if out, err := add.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	works(t, handedOver(t, connector(t, s.ClientConfig(t, "IdentityFile none", "IdentityAgent "+socket))))
}

func TestKerberosAndHostBasedLoginComeAfterOurKeys(t *testing.T) {
	t.Parallel()
	plain := sshtest.Start(t)
	for _, option := range []string{"GSSAPIAuthentication yes", "HostbasedAuthentication yes"} {
		s := sshtest.Start(t, option)
		direct(t, connector(t, s.ClientConfig(t, option)), node)
		handedOver(t, connector(t, s.ClientConfig(t, option, "IdentityFile none")))
		refused(t, connector(t, s.ClientConfig(t, "IdentityFile none")), node, "permission denied")
		refused(t, connector(t, plain.ClientConfig(t, option, "IdentityFile none")), node, "permission denied")
	}
}

func TestPasswordIsAskedForOnlyWithoutAKerberosTicket(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t, "GSSAPIAuthentication yes", "PasswordAuthentication yes")
	for hasTicket, asked := range map[bool]int{true: 0, false: 1} {
		p := new(person)
		c := newConnector(t, Options{ConfigFile: s.ClientConfig(t, "GSSAPIAuthentication yes", "IdentityFile none"), Prompt: p.prompt})
		c.hasKerberosTicket = func() bool { return hasTicket }
		handedOver(t, c)
		p.wantAsked(t, asked)
	}
}

func TestControlMasterIsUsedWhenOurLoginFails(t *testing.T) {
	t.Parallel()
	s := sshtest.Start(t, "PasswordAuthentication yes")
	path := "ControlPath " + filepath.Join(sshtest.Dir(t), "%C")
	withKey, without := s.ClientConfig(t, path), s.ClientConfig(t, path, "IdentityFile none")
	refused(t, connector(t, without), node, "permission denied")

	sshtest.Background(t, "ssh", "-F", withKey, "-MN", "n1")
	sshtest.Eventually(t, "the master", func() bool { return exec.Command("ssh", "-F", withKey, "-Ocheck", "n1").Run() == nil })
	direct(t, connector(t, withKey), node)
	p := new(person)
	works(t, handedOver(t, newConnector(t, Options{ConfigFile: without, Prompt: p.prompt})))
	p.wantAsked(t, 0)
}

func TestMissingSSHIsNamed(t *testing.T) {
	t.Setenv("PATH", "/absent")
	config := sshtest.Write(t, "VerifyHostKeyDNS yes")
	refused(t, connector(t, config), node, "VerifyHostKeyDNS ("+config+":1) needs the system's ssh, which is not installed")
}
