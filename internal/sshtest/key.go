package sshtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// A Key is a key pair made by ssh-keygen.
type Key struct {
	Path   string // of the private half
	Public string // as a line of authorized_keys
}

// NewKey makes an Ed25519 key without a passphrase, unless options for
// ssh-keygen say otherwise.
func NewKey(t testing.TB, options ...string) Key {
	t.Helper()
	path := filepath.Join(Dir(t), "key")
	Run(t, "ssh-keygen", slices.Concat([]string{"-q", "-t", "ed25519", "-N", "", "-C", "", "-a", "1", "-f", path}, options)...)
	return Key{Path: path, Public: Read(t, path+".pub")}
}

// Certify signs key with this one, and gives the path of the certificate, which
// lies beside the key. The options are for ssh-keygen.
func (k Key) Certify(t testing.TB, key Key, options ...string) string {
	t.Helper()
	Run(t, "ssh-keygen", slices.Concat([]string{"-q", "-s", k.Path, "-I", "test"}, options, []string{key.Path + ".pub"})...)
	return key.Path + "-cert.pub"
}

// NewAgent starts an ssh-agent that holds the keys, in order, and gives its socket.
func NewAgent(t testing.TB, keys ...Key) string {
	t.Helper()
	socket := filepath.Join(Dir(t), "agent")
	Background(t, "ssh-agent", "-D", "-a", socket)
	add := func(args ...string) *exec.Cmd {
		cmd := exec.Command(Need(t, "ssh-add"), args...)
		cmd.Env = append(os.Environ(), "SSH_AUTH_SOCK="+socket)
		return cmd
	}
	Eventually(t, "ssh-agent", func() bool { return add("-D").Run() == nil })
	for _, key := range keys {
		if out, err := add(key.Path).CombinedOutput(); err != nil {
			t.Fatalf("ssh-add: %v\n%s", err, out)
		}
	}
	return socket
}
