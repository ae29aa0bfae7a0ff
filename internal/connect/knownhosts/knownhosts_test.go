package knownhosts

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/sshconfig"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// What ssh makes of whole files is tested against a real sshd, in sshlogin.

func numberedKey(t testing.TB, n int) ssh.PublicKey {
	t.Helper()
	key, err := ssh.NewPublicKey(ed25519.PublicKey(fmt.Appendf(nil, "%032d", n)))
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func lookup(t testing.TB, s *Store, path, name string, settings ...string) *Record {
	t.Helper()
	config, err := sshconfig.Load(connect.Origin{}, "none", append(settings, "GlobalKnownHostsFile none", "UserKnownHostsFile "+path))
	if err != nil {
		t.Fatal(err)
	}
	host, err := config.Resolve(t.Context(), sshconfig.Destination{Host: name})
	if err != nil {
		t.Fatal(err)
	}
	return s.Lookup(host)
}

func cluster(t testing.TB, nodes int, hashed bool) (path string) {
	path = filepath.Join(sshtest.Dir(t), "new", "known_hosts")
	f := &file{path: path}
	f.refresh()
	for i := range nodes {
		f.record(fmt.Sprint("n", i), numberedKey(t, i), hashed)
	}
	return path
}

func TestEveryNodeIsFoundInAnyOrder(t *testing.T) {
	for _, hashed := range []bool{false, true} {
		const nodes = 50
		var s Store
		path := cluster(t, nodes, hashed)
		for step := range nodes {
			i := step * 37 % nodes
			r := lookup(t, &s, path, fmt.Sprint("n", i))
			if _, err := r.Check(numberedKey(t, i)); err != nil {
				t.Fatal(err)
			}
			if _, err := r.Check(numberedKey(t, i+1)); err == nil || !strings.Contains(err.Error(), "has changed") {
				t.Fatalf("a neighbour's key gave %v", err)
			}
		}
		os.Remove(path)
		if _, err := lookup(t, &s, path, "n1").Check(numberedKey(t, 1)); !errors.Is(err, ErrUnknown) {
			t.Fatalf("a key that is no longer on record gave %v", err)
		}
		if _, err := lookup(t, &s, path, "stranger").Check(numberedKey(t, 1)); !errors.Is(err, ErrUnknown) {
			t.Fatalf("got %v", err)
		}
	}
}

func TestHashedSearchStartsAtTheLastHit(t *testing.T) {
	const nodes = 1000
	f := &file{path: cluster(t, nodes, true)}
	f.refresh()
	x := f.kinds[ssh.KeyAlgoED25519]
	hashes := 0
	for i := range nodes {
		x.searchHashed(func(e *entry) bool {
			hashes++
			return e.covers(fmt.Sprint("n", i))
		})
	}
	if hashes > 2*nodes {
		t.Errorf("%d nodes took %d hashes", nodes, hashes)
	}
}

func TestRecordedKeysAreReadableBySSH(t *testing.T) {
	for _, hash := range []string{"yes", "no"} {
		path := sshtest.Write(t)
		if err := os.WriteFile(path, []byte("# no last newline"), 0o600); err != nil {
			t.Fatal(err)
		}
		var s Store
		r := lookup(t, &s, path, "n1", "StrictHostKeyChecking accept-new", "Port 2222", "HashKnownHosts "+hash)
		for _, n := range []int{1, 1, 2} {
			if _, err := r.Check(numberedKey(t, n)); (err == nil) != (n == 1) {
				t.Fatalf("key %d gave %v", n, err)
			}
		}
		found := sshtest.Run(t, "ssh-keygen", "-f", path, "-F", "[n1]:2222")
		if strings.Count(found, "ssh-ed25519") != 1 || strings.Contains(found, hashPrefix) != (hash == "yes") {
			t.Errorf("ssh-keygen finds %q", found)
		}
	}
}

func BenchmarkHashedNamesInNoOrder(b *testing.B) {
	const nodes = 5000
	var s Store
	path, i := cluster(b, nodes, true), 0
	for b.Loop() {
		i = (i + 1237) % nodes
		r := lookup(b, &s, path, fmt.Sprint("n", i))
		preferred := r.Algorithms()[0]
		if _, err := r.Check(numberedKey(b, i)); err != nil || preferred != ssh.KeyAlgoED25519 {
			b.Fatal(err)
		}
	}
}

func FuzzFile(f *testing.F) {
	line := func(n int) string { return " " + string(ssh.MarshalAuthorizedKey(numberedKey(f, n))) }
	f.Add("n?,!n2"+line(1)+"@revoked *"+line(2), "n1")
	f.Add("|1|AAAA|AAAA"+line(1)+"@cert-authority [n1]:22"+line(3)+"n1 ssh-rsa", "n1")
	path := filepath.Join(f.TempDir(), "known_hosts")
	host := *lookup(f, new(Store), path, "n1").host
	f.Fuzz(func(t *testing.T, text, name string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		host, key := host, numberedKey(t, 1)
		if host.HostName = strings.ToLower(name); name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("*?!,#@|", r) }) {
			return
		}
		check := func(policy string) error {
			host.StrictHostKeyChecking = policy
			r := new(Store).Lookup(&host)
			if len(r.Algorithms()) != len(host.HostKeyAlgorithms) {
				t.Errorf("the algorithms became %q", r.Algorithms())
			}
			_, err := r.Check(key)
			return err
		}
		strict := check("yes")
		if strict == nil && !strings.Contains(text, b64.EncodeToString(key.Marshal())) {
			t.Error("a key that is not in the file was trusted")
		}
		learning := check("accept-new")
		if want := strict == nil || errors.Is(strict, ErrUnknown); (learning == nil) != want || (check("yes") == nil) != want {
			t.Errorf("first %v; with accept-new %v; then %v", strict, learning, check("yes"))
		}
	})
}
