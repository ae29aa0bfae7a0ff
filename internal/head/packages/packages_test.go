package packages

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func TestOnlyNamesAreTaken(t *testing.T) {
	for _, name := range []string{"R", "g++", "libstdc++6", "python3.11", "NetworkManager-tui", "perl_x", "0ad"} {
		if err := (Change{Names: []string{name}}).Check(); err != nil {
			t.Error(err)
		}
	}
	for _, name := range []string{"", "-y", "vim-", "a b", "a;b", "$(a)", "a\n", "lib*", "~i", "?essential", "@group",
		"./a", "a.deb", "a.rpm", "a=1", "a/sid", "a:i386", "é", strings.Repeat("a", 129)} {
		if (Change{Names: []string{"fine", name}}).Check() == nil {
			t.Errorf("%q is taken", name)
		}
	}
}

func TestCausesAreShortAndHoldNoPassword(t *testing.T) {
	printed := "Reading package lists...\nW: Failed to fetch http://me:s3cr@mirror/x\n greet : Depends: a but it is not installable\n" +
		strings.Repeat("E: more\n", 50) + "E: /var/w/a.deb is bad\n"
	want := "W: Failed to fetch http://mirror/x; greet : Depends: a but it is not installable; a.deb is bad"
	if got := cause(printed, "/var/w", "exit 100").Error(); got != want {
		t.Error(got)
	}
}

func TestOnlyNodesThatAreDownMayBeSilent(t *testing.T) {
	for stage, want := range map[board.Stage]bool{board.Unseen: true, board.Lost: true, board.Loader: true, board.Image: false, board.Ready: false} {
		if Asleep(Result{State: cluster.Unreachable}, board.Record{Stage: stage}) != want {
			t.Errorf("at the stage %q", stage)
		}
	}
}

func TestANewerShelfIsRefused(t *testing.T) {
	dir := t.TempDir()
	sshtest.WriteTo(t, dir+"/"+shelfIndex, `{"format": 2}`)
	if _, err := openShelf(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "newer Huddle") {
		t.Error(err)
	}
}

func TestANodeIsLevelOnlyIfARebootWouldBringNothing(t *testing.T) {
	p, htop := paths.In(t.TempDir()), List{{"htop", "1"}}
	s, err := openShelf(t.Context(), shelfFolder(p, "x"))
	if err != nil {
		t.Fatal(err)
	}
	e := &Edited{Version: &image.Version{Number: 5}, installed: htop, shelf: s}
	defer e.Close()
	s.extend(1, 2) // and 3 was made by hand
	s.extend(3, 4)
	s.extend(4, 5)
	v, records := &visit{}, map[string]board.Record{}
	for i, n := range []Result{{Installed: htop}, {Installed: htop}, {Installed: List{}}, {Installed: htop, Reboot: true}} {
		n.Node = fmt.Sprint(i)
		v.nodes, records[n.Node] = append(v.nodes, &node{Result: n}), board.Record{Key: "first", Version: min(2+i, 3)}
	}
	if err := e.noteLevels(v, records); err != nil {
		t.Fatal(err)
	}
	levels := ReadLevels(p, "x")
	if !maps.Equal(levels, Levels{"1": {"first", 5}}) || levels.Version("1", board.Record{Key: "second", Version: 4}) != 4 {
		t.Error(levels)
	}
}

func TestSlurmsFilesAreAmongThoseThatStay(t *testing.T) {
	c, err := config.Source{Main: "/c", Files: map[string][]byte{"c": []byte(`{head: {interface: a, address: 10.0.0.1/16},
 images: {a: {debian: a}}, nodes: {n1: {address: 10.0.1.1}}, queues: {a: {nodes: n1}}}`)}}.Load()
	if err != nil {
		t.Fatal(err)
	}
	n := &node{Result: Result{Node: "n1"}}
	if err := (&visit{nodes: []*node{n}}).noteGiven(paths.In(t.TempDir()), c, image.Debian); err != nil || !slices.Contains(n.given, "/etc/slurm/slurm.conf") {
		t.Errorf("%v: %v", n.given, err)
	}
}

func TestAStepKeepsMoreFilesThanTheEnvironmentHolds(t *testing.T) {
	sshtest.Need(t, "apt-get")
	folder := t.TempDir()
	kept := folder + "/kept"
	sshtest.WriteTo(t, kept, "ours")
	given := append(slices.Repeat([]string{folder + strings.Repeat("/absent", 100)}, 200), kept)
	sh := exec.Command("sh")
	sh.Stdin = strings.NewReader(script(folder+"/work/a", given, "detached", "rm", kept))
	if out, err := sh.CombinedOutput(); err != nil {
		t.Fatalf("%v: %.300s", err, out)
	} else if got := sshtest.Read(t, kept); !strings.HasPrefix(got, "ours") {
		t.Errorf("got %q", got)
	}
}
