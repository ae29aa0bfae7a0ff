package accounts

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

var system = map[string]string{
	"/etc/passwd":  "root:x:0:0::/root:/bin/sh\n# a note\nown:x:1000:1000:Own:/home/own:/bin/sh\n+::::::\n",
	"/etc/shadow":  "root:$6$HASH:1::::::\nown:$6$HASH:1::::::\n",
	"/etc/group":   "root:x:0:\nvideo:x:44:own\nown:x:1000:\n",
	"/etc/gshadow": "root:*::\nvideo:*::own\nown:!::\n",
	HostsPath:      "store ssh-ed25519 AAAA\n",
}

type node struct {
	*testing.T
	root string
}

func newNode(t *testing.T, files map[string]string) node {
	n := node{t, t.TempDir()}
	for path, text := range files {
		sshtest.WriteTo(t, n.root+path, strings.TrimSuffix(text, "\n"))
	}
	return n
}

func (n node) merge(r Roster) (changed []string, failures string) {
	sshtest.WriteTo(n, n.root+Path, strings.TrimSpace(string(r.Encode())))
	changed, errs := Merge(n.Context(), n.root)
	return changed, fmt.Sprint(errs)
}

func (n node) files() map[string]string {
	files := map[string]string{}
	for path := range system {
		if text, err := os.ReadFile(n.root + path); err == nil {
			files[path] = string(text)
		}
	}
	return files
}

func user(name string, uid int, groups ...string) User {
	return User{Name: name, UID: uid, GID: uid, Group: name, Home: "/home/" + name, Shell: "/bin/bash", Groups: groups}
}

// sorted leaves out the order of lines and members, which follows from the way that a node has come.
func sorted(files map[string]string) map[string]string {
	for path, text := range files {
		var lines []string
		for line := range strings.SplitSeq(text, "\n") {
			last := strings.LastIndexByte(line, ':') + 1
			lines = append(lines, line[:last]+strings.Join(slices.Sorted(strings.SplitSeq(line[last:], ",")), ","))
		}
		files[path] = strings.Join(slices.Sorted(slices.Values(lines)), "\n")
	}
	return files
}

func TestEveryWayLeadsToTheSameAndBack(t *testing.T) {
	random, n := rand.New(rand.NewPCG(1, 2)), newNode(t, system)
	for range 25 {
		var r Roster
		some := func(all ...string) []string {
			return slices.DeleteFunc(all, func(string) bool { return random.IntN(3) == 0 })
		}
		for i, name := range some("lab", "staff") {
			r.Groups = append(r.Groups, Group{name, 3000 + i})
		}
		for i, name := range some("ann", "bob", "cy") {
			r.Users = append(r.Users, user(name, 2000+i, some("lab", "staff", "video", "absent")...))
			r.Users[i].FullName = fmt.Sprint(random.IntN(2))
		}
		for range some("own") {
			r.Users = append(r.Users, user("own", 1000, some("lab", "video")...))
		}
		r.Hosts = some("n1 ssh-ed25519 BBBB", "n2 ssh-ed25519 CCCC")
		fresh := newNode(t, system)
		fresh.merge(r)
		if _, failures := n.merge(r); failures != "[]" || !maps.Equal(sorted(n.files()), sorted(fresh.files())) {
			t.Fatalf("%+v: %s\n%q, but a fresh node has\n%q", r, failures, n.files(), fresh.files())
		}
		if changed, _ := n.merge(r); changed != nil {
			t.Fatalf("a second merge changed %v", changed)
		}
	}
	os.Remove(n.root + Path)
	if _, errs := Merge(t.Context(), n.root); errs != nil || !maps.Equal(n.files(), system) {
		t.Errorf("%v; left %q", errs, n.files())
	}
}

func TestWhatIsSomebodyElsesStaysTheirs(t *testing.T) {
	for want, r := range map[string]Roster{
		"the user own exists with the uid 1000, not 2000":  {Users: []User{user("own", 2000, "root")}},
		"the uid 1000 belongs to own, not ann":             {Users: []User{user("ann", 1000, "video")}},
		"the group video exists with the gid 44, not 2000": {Users: []User{user("video", 2000)}},
		"the gid 1000 belongs to own, not lab":             {Groups: []Group{{"lab", 1000}}},
		"the group root exists with the gid 0, not 3000":   {Groups: []Group{{"root", 3000}}, Users: []User{user("own", 1000, "root")}},
		"has format 2": {},
	} {
		n := newNode(t, system)
		if want == "has format 2" {
			sshtest.WriteTo(t, n.root+recordPath, `{"Format": 2, "Users": []}`)
		}
		if _, failures := n.merge(r); !strings.Contains(failures, want) || !maps.Equal(n.files(), system) {
			t.Errorf("want %q, got %s and %q", want, failures, n.files())
		}
	}
}

func TestNoPasswordWorksAndKeysDo(t *testing.T) {
	ann := Roster{Users: []User{user("ann", 2000)}}
	n := newNode(t, map[string]string{"/etc/passwd": "", "/etc/group": "", "/etc/shadow": "ann:$6$LEFT:1::::::", "/bin/bash": ""})
	was, _ := os.Stat(n.root + "/etc/shadow")
	n.merge(ann)
	now, _ := os.Stat(n.root + "/etc/shadow")
	if f := n.files(); f["/etc/shadow"] != "ann:*:::::::\n" || f["/etc/passwd"] != "\nann:x:2000:2000::/home/ann:/bin/bash\n" || was.Mode() != now.Mode() {
		t.Errorf("got %q, %v", f, now.Mode())
	}
	minimal := newNode(t, map[string]string{"/etc/passwd": "", "/etc/group": ""})
	minimal.merge(ann)
	if f := minimal.files(); len(f) != 2 || f["/etc/passwd"] != "\nann:*:2000:2000::/home/ann:/bin/sh\n" {
		t.Errorf("with no shadow and no bash, got %q", f)
	}
}

func TestNothingChangesWhileAnotherHoldsTheLock(t *testing.T) {
	n := newNode(t, system)
	held, err := lock(t.Context(), n.root)
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	sshtest.WriteTo(t, n.root+Path, strings.TrimSpace(string(Roster{Users: []User{user("ann", 2000)}}.Encode())))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, errs := Merge(ctx, n.root); !strings.Contains(fmt.Sprint(errs), ".pwd.lock") || !maps.Equal(n.files(), system) {
		t.Errorf("got %v and %q", errs, n.files())
	}
}
