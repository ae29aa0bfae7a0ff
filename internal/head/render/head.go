package render

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// WriteHead writes the groups, ssh's configuration and known hosts. It refuses to replace a file that it did not make.
func (r *Renderer) WriteHead(p paths.Paths) error {
	for _, path := range []string{p.KnownHosts, r.keys.LoginFile} {
		if strings.ContainsAny(path, "%\"\\\n") || strings.Contains(path, "${") {
			return fmt.Errorf("ssh's configuration cannot name %q; use a folder without %%, \", \\ or ${ in its path", path)
		}
	}
	s := r.site(r.Cluster)
	return errors.Join(write(p.KnownHosts, s.knownHosts()), write(p.SSHConfig, s.sshConfig(p)), write(p.Groups, s.groups()))
}

// WriteOwn puts lines in a file of the head that everyone may read, unless somebody else made that file.
func WriteOwn(path string, content ...string) error { return write(path, lines(content...)) }

// Marked returns what WriteOwn would write.
func Marked(content ...string) []byte { return lines(content...) }

// IsOwn says whether WriteOwn made a file.
func IsOwn(path string) bool {
	content, _ := os.ReadFile(path) // what cannot be read is not ours
	return bytes.HasPrefix(content, []byte(mark))
}

func write(path string, content text) error {
	old, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if err := makeFolder(filepath.Dir(path)); err != nil {
			return err
		}
	case err != nil || bytes.Equal(old, content):
		return err
	case len(old) > 0 && !bytes.HasPrefix(old, []byte(mark)):
		return fmt.Errorf("%s was not made by huddle-head, which needs to write it; move it away", path)
	}
	return renameio.WriteFile(path, content, 0o644, renameio.WithStaticPermissions(0o644), renameio.WithTempDir(filepath.Dir(path)))
}

// makeFolder lets everyone into a new folder, whatever the umask.
func makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(path, 0o755); err != nil {
		return err
	}
	return os.Chmod(path, 0o755)
}

// sshConfig only adds to what ssh would use anyway. Since ssh prefers a certificate to any
// key on record, a stale line in a user's known_hosts does not matter.
func (s *site) sshConfig(p paths.Paths) text {
	t := lines()
	var booted []string
	for _, n := range s.Nodes {
		for _, h := range hostsOf(s.Cluster, n) {
			t.line("Host %s\n\tHostName %s", strings.Join(h.names, " "), h.address)
			if n.Image != "" {
				booted = append(booted, h.address.String())
			} else { // its key is on record under its name
				t.line("\tHostKeyAlias %s", h.names[len(h.names)-1])
			}
		}
	}
	if booted == nil {
		return t
	}
	addresses := strings.Join(booted, ",")
	t.line("Match host %s", addresses)
	t.line("\tGlobalKnownHostsFile \"%s\" /etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2", p.KnownHosts)
	t.line("Match localuser root user root host %s\n\tIdentityFile \"%s\"", addresses, s.keys.LoginFile)
	for _, kind := range []string{"rsa", "ecdsa", "ecdsa_sk", "ed25519", "ed25519_sk"} { // naming a key hides the usual ones
		t.line("\tIdentityFile ~/.ssh/id_%s", kind)
	}
	return t
}
