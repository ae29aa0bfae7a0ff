package inspect

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func TestSpellings(t *testing.T) {
	want := &Expect{Cores: 8, Memory: 1536 << 20, Mounts: []string{"/a"}, Disks: map[string]int{"/a": 90}, Links: map[string]int{"eth0": 2500}}
	for _, text := range []string{
		"cores: 8\nmemory: 1.5g\nmounts: [/a]\ndisks: {/a: 90%}\nlinks: {eth0: 2.5G}",
		"\ufeff---\r\ncores: '08' # all\r\nmemory: 1536 MiB\r\nmounts:\r\n- /a/\r\ndisks:\r\n  /a/: 90\r\nlinks:\r\n  eth0: 2500 Mb/s\r\nservices:\r\n",
		`{"version": 1, "cores": 8, "memory": "1.5GB", "mounts": "/a", "disks": {"/a": 90}, "links": {"eth0": "2.5GbE"}}`,
	} {
		if got, err := Parse("f", text); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
}

func TestMistakes(t *testing.T) {
	if _, err := Parse("f", "# nothing\n"); err == nil {
		t.Error("an empty file would pass every node")
	}
	for text, want := range map[string]string{
		"core: 4": "no key", "\tcores: 4": "a tab", "cores: 0": "whole number", "cores:": "plain value", "cores: [4]": "plain value", "gpus: 2": "already defined",
		"memory: 256": "its unit", "memory: 1,5g": "its unit", "clock: 2": "its unit", "script_limit: 2m": "at most 40s",
		"mounts: [home]": "path from /", "mounts: /a, /b": "several", "mounts: {/a: nfs}": "plain value", "services: [-x]": "service's name",
		"disks: 90%": "names with", "disks: {tmp: 9%}": "path from /", "disks: {all: 0.9}": "percentage",
		"links: {eth0: 1000}": "its unit", "links: {../x: up}": "interface", "version: 2\nnovel: 1": "newer", "cores: \xe9": "UTF-8",
	} {
		if _, err := Parse("f", "gpus: 1\n"+text); err == nil || !strings.HasPrefix(err.Error(), "f:2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want line 2 and %q", text, err, want)
		}
	}
}

func TestScriptsRunOnlyFromSafePlaces(t *testing.T) {
	sshtest.NeedRoot(t)
	for change, runs := range map[string]bool{
		"true": true, "chmod 1777 a": true, "mv a/b c; ln -s ../c a/b": true,
		"chmod g+w a/b/s": false, "chmod o+w a": false, "chmod 1777 a/b": false, "chown 1 a/b/s": false, "chown 1 a": false,
		"mv a/b c; ln -s ../c a/b; chown -h 1 a/b":                   false,
		"mkdir -m 777 c; mv a/b/s c; ln -s $PWD/c/s a/b/s":           false,
		"mkdir -m 777 c; mv a/b d; ln -s ../d c/l; ln -s ../c/l a/b": false,
		"rm a/b/s; ln -s s a/b/s":                                    false,
	} {
		dir := sshtest.Dir(t)
		sshtest.Run(t, "sh", "-ec", "cd "+dir+"; umask 022; mkdir -p a/b; echo touch $PWD/ran >a/b/s; chmod 755 a/b/s; "+change)
		failed := new(Node).runScripts(t.Context(), &Expect{Scripts: []string{dir + "/a/b"}})
		if _, err := os.Stat(dir + "/ran"); (err == nil) != runs || (len(failed) == 0) != runs {
			t.Errorf("after %s: %v, %v", change, failed, err)
		}
	}
}

func TestAHungMountIsNamedAndNothingPilesUp(t *testing.T) {
	if !sshtest.Secluded(t) {
		return
	}
	// A FUSE mount whose server never speaks hangs as NFS does.
	server, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err := cmp.Or(err, os.Mkdir("/run/hung", 0o755),
		unix.Mount("server", "/run/hung", "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", server))); err != nil {
		t.Fatal(err)
	}
	defer unix.Close(server)
	hangsAfter = 100 * time.Millisecond
	node := &Node{Root: "/"}
	for range 4 {
		f := node.Gather(t.Context(), Question{Expect: &Expect{Cores: 1, Mounts: []string{"/run/hung"}, Scripts: []string{"/run/hung/s"}, ScriptLimit: hangsAfter}})
		hung := slices.ContainsFunc(f.Mounts, func(m Mount) bool { return m.Path == "/run/hung" && strings.HasPrefix(m.Trouble, "hangs") })
		if !hung || f.Cores == 0 || len(f.Mounts) < 2 || len(f.Scripts) != 1 {
			t.Fatalf("%+v", f)
		}
	}
	sshtest.Eventually(t, "one read of the mount and one of the script are left", func() bool {
		var stacks strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 2)
		return strings.Count(stacks.String(), "unix.Statfs(") == 1 && strings.Count(stacks.String(), "inspect.trusted(") == 1
	})
}

// An error names the file, and what is accepted is within its limits and reaches a node as it is.
func FuzzParse(f *testing.F) {
	f.Add("cores: 8\nmemory: 1.5g\nmounts: [/a]\ndisks: {all: 90%}\nlinks:\n  eth0: 2.5G\nclock: 1s\nfailed_units: 0\nignore:\n- bios\n")
	f.Add("%YAML 1.2\n---\n? a\n: &b !!str |\n  c\n<<: *b\n")
	f.Fuzz(func(t *testing.T, text string) {
		e, err := Parse("f", text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "f:") {
				t.Error(err)
			}
			return
		}
		var again Expect
		sent, err := json.Marshal(e)
		if err = errors.Join(err, json.Unmarshal(sent, &again)); err != nil || !reflect.DeepEqual(e, &again) || (Facts{Own: e}).tooLarge() || e.ScriptLimit > longestScriptLimit {
			t.Errorf("%+v arrives as %+v: %v", e, again, err)
		}
	})
}
