package bundle

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

type failer interface{ Fatal(...any) }

func check(t failer, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func text(path, content string) File { return File{Path: path, Data: []byte(content), Mode: 0o644} }

// image makes a system. A content that begins with "->" is a link.
func image(t *testing.T, files map[string]string) string {
	root := t.TempDir()
	for path, content := range files {
		check(t, os.MkdirAll(filepath.Dir(root+path), 0o755))
		if target, isLink := strings.CutPrefix(content, "->"); isLink {
			check(t, os.Symlink(target, root+path))
		} else {
			check(t, os.WriteFile(root+path, []byte(content), 0o640))
		}
	}
	return root
}

// survey describes all that is in a system, but for the record.
func survey(t failer, root string) map[string]string {
	found := map[string]string{}
	check(t, filepath.Walk(root, func(file string, info fs.FileInfo, err error) error {
		if path := file[len(root):]; err == nil && !strings.HasPrefix(path, "/var") {
			content, _ := os.Readlink(file)
			if info.Mode().IsRegular() {
				data, _ := os.ReadFile(file)
				content = string(data)
			}
			found[path] = fmt.Sprint(info.Mode(), " ", content)
		}
		return err
	}))
	return found
}

type outcome struct {
	changed, ran, reboot []string
	err                  error
}

// update does what the agent does. Commands that begin with "false" fail.
func update(t failer, root string, b ...File) (o outcome) {
	system, err := Open(root)
	check(t, err)
	defer system.Close()
	u := system.Compare(new(Lister).List(b))
	for _, i := range u.Wanted {
		u.Give(i, b[i].Data)
	}
	changed, failures := u.Apply()
	failures = append(failures, u.Commands(func(line string) error {
		if o.ran = append(o.ran, line); strings.HasPrefix(line, "false") {
			return errors.New(line)
		}
		return nil
	})...)
	return outcome{changed, o.ran, system.AwaitReboot(), errors.Join(failures...)}
}

func (o outcome) is(t *testing.T, want string) {
	t.Helper()
	if got := fmt.Sprintf("changed %v ran %v reboot %v error %v", o.changed, o.ran, o.reboot, o.err); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestLinksStayInsideTheRoot(t *testing.T) {
	outside := t.TempDir()
	root := image(t, map[string]string{"/abs": "->" + outside, "/up": "->../../../.." + outside, "/etc/end": "->" + outside + "/end", "/loop": "->loop"})
	err := update(t, root, text("/../x", "x"), text("/abs/a", "a"), text("/etc/end", "e"), text("/loop/l", "l"), text("/up/u", "u"), text(Folder+"/record.json", "")).err
	if err == nil || strings.Count(err.Error(), "\n") != 2 || !strings.Contains(err.Error(), "/loop/l: too many levels") {
		t.Errorf("got %v", err)
	}
	found := survey(t, root)
	for path, want := range map[string]string{outside + "/a": "a", outside + "/u": "u", "/etc/end": "e"} {
		if found[path] != "-rw-r--r-- "+want {
			t.Errorf("%s is %q", path, found[path])
		}
	}
	if left := survey(t, outside); len(left) != 1 {
		t.Errorf("outside the root: %v", left)
	}
}

func TestOwnersAreTheSystemsOwn(t *testing.T) {
	sshtest.NeedRoot(t)
	root := image(t, map[string]string{"/etc/passwd": "old:x:5:5::/:\n", "/etc/group": "munge:x:77:\n", "/home/u/link": "->/etc"})
	check(t, os.Lchown(root+"/home/u/link", 1000, 1000))
	owned := func(path, owner, group string) File {
		return File{Path: path, Mode: 0o750 | fs.ModeSetuid, Owner: owner, Group: group}
	}
	b := Bundle{owned("/a", "new", "munge"), owned("/b", "123", ""), owned("/c", "daemon", ""), text("/etc/passwd", "new:x:66:66::/:\n"), text("/home/u/link/x", "")}
	want := "/home/u/link/x: /home/u/link is a user's link, which could lead anywhere\n/c: there is no daemon in the node's /etc/passwd"
	if err := update(t, root, b...).err; fmt.Sprint(err) != want {
		t.Errorf("got %v", err)
	}
	for path, want := range map[string]string{"/a": "{66 77} urwxr-x---", "/b": "{123 0} urwxr-x---", Folder: "{0 0} drwx------"} {
		info, err := os.Stat(root + path)
		check(t, err)
		if got := fmt.Sprint(ownerOf(info), " ", info.Mode()); got != want {
			t.Errorf("%s is %s", path, got)
		}
	}
}

func TestAFileThatFailsStopsNoBootAndIsLeftAlone(t *testing.T) {
	root := image(t, map[string]string{"/etc/key": "image"})
	typo := func(path string) File { return File{Path: path, Data: []byte("secret"), Mode: 0o600, Owner: "mnuge"} }
	b := Bundle{text("/etc", ""), typo("/etc/key"), text("/etc/motd", "hello"), typo("/etc/new")}
	want := survey(t, root)
	want["/etc/motd"] = "-rw-r--r-- hello"
	check(t, b.Install(root))
	if got := survey(t, root); !maps.Equal(got, want) {
		t.Errorf("it boots with %v", got)
	}
	update(t, root, b...).is(t, "changed [] ran [] reboot [] error /etc: is a directory\n"+
		"/etc/key: there is no mnuge in the node's /etc/passwd\n/etc/new: there is no mnuge in the node's /etc/passwd")

	check(t, errors.Join(os.WriteFile(root+"/etc/new", []byte("a package's"), 0o600), os.Rename(root+"/etc/new", root+"/etc/key"),
		os.WriteFile(root+"/etc/new", []byte("by hand"), 0o600)))
	want = survey(t, root)
	update(t, root, b[2]).is(t, "changed [] ran [] reboot [] error <nil>")
	if left, _ := os.ReadDir(root + Folder); !maps.Equal(survey(t, root), want) || len(left) > 1 {
		t.Errorf("left %v and %v", survey(t, root), left)
	}
}

func TestAUsersLinkIsNotFollowedWheneverItComes(t *testing.T) {
	sshtest.NeedRoot(t)
	root := image(t, map[string]string{"/u/folder/file": "user's", "/u/file": "user's", "/u/roots/file": "root's", "/u/to-folder": "->roots", "/u/to-file": "->roots/file"})
	for _, name := range []string{"folder/file", "file", "to-folder", "to-file"} {
		check(t, os.Lchown(root+"/u/"+name, 1000, 1000))
	}
	var done atomic.Bool
	var swapping sync.WaitGroup
	defer func() { done.Store(true); swapping.Wait() }()
	swapping.Go(func() {
		for !done.Load() {
			for _, name := range []string{"folder", "file"} {
				_ = unix.Renameat2(unix.AT_FDCWD, root+"/u/"+name, unix.AT_FDCWD, root+"/u/to-"+name, unix.RENAME_EXCHANGE)
			}
		}
	})
	system := &System{root: root}
	for range 10_000 {
		for _, path := range []string{"/u/folder/file", "/u/file"} {
			_ = system.at(path, nil, func(p place) error { // it may refuse
				return p.inspect(func(found shape, content io.Reader) error {
					if data, _ := io.ReadAll(content); string(data) == "root's" && (path != "/u/file" || found.uid != 0) {
						t.Fatalf("root's file was taken for %s, of user %d", path, found.uid)
					}
					return nil
				})
			})
		}
	}
}

func TestAnyUpdatesEndAsAFreshInstallWould(t *testing.T) {
	original := map[string]string{"/etc/a": "image", "/etc/link": "->a", "/lib": "->usr/lib", "/usr/lib/b": "image"}
	check(t, flag.Set("rapid.checks", "15")) // each waits for the disk many times
	rapid.Check(t, func(r *rapid.T) {
		root := image(t, original)
		before := survey(r, root)
		for range 3 {
			var b Bundle
			for _, paths := range [][]string{{"/etc/a"}, {"/etc/link"}, {"/lib/b", "/lib/c"}, {"/new", "/new/x", "/new/deep/y"}} {
				file := text(rapid.SampledFrom(paths).Draw(r, "path"), "one")
				switch rapid.IntRange(0, 4).Draw(r, "kind") {
				case 0:
					continue
				case 1:
					file.Data, file.Link = nil, "elsewhere"
				case 2:
					file.Mode = 0o600
				case 3:
					file.Data = []byte("one more")
				}
				b = append(b, file)
			}
			check(r, update(r, root, b...).err)
			fresh := image(t, original)
			check(r, b.Install(fresh))
			if got, want := survey(r, root), survey(r, fresh); !maps.Equal(got, want) {
				r.Fatalf("got %v, want %v", got, want)
			}
			if again := update(r, root, b...); again.changed != nil {
				r.Fatalf("changed again: %v", again.changed)
			}
		}
		check(r, update(r, root).err)
		if left, _ := os.ReadDir(root + Folder); !maps.Equal(survey(r, root), before) || len(left) > 1 {
			r.Fatalf("left %v and %v", survey(r, root), left)
		}
	})
}

func TestCommandsRunOnceAndUntilTheySucceed(t *testing.T) {
	root := t.TempDir()
	file := func(path, content, then string) File {
		return File{Path: path, Data: []byte(content), Mode: 0o644, Then: then, Gone: "gone"}
	}
	check(t, Bundle{file("/a", "1", "then"), file("/b", "1", "then")}.Install(root))
	update(t, root, file("/a", "1", "then"), file("/b", "1", "then")).is(t, "changed [] ran [] reboot [] error <nil>")
	update(t, root, file("/a", "2", "then"), file("/b", "2", "then")).is(t, "changed [/a /b] ran [then] reboot [] error <nil>")
	update(t, root, file("/a", "3", "false")).is(t, "changed [/b /a] ran [gone false] reboot [] error false")
	update(t, root, file("/a", "3", "false")).is(t, "changed [] ran [false] reboot [] error false")
	update(t, root, file("/a", "3", "mended")).is(t, "changed [] ran [mended] reboot [] error <nil>")
	check(t, os.WriteFile(root+"/a", []byte("by hand"), 0o644))
	update(t, root, file("/a", "3", "mended")).is(t, "changed [/a] ran [mended] reboot [] error <nil>")

	update(t, root, File{Path: "/a", Mode: 0o644, Then: "then", Owner: "nobody"}).is(t,
		"changed [] ran [] reboot [] error /a: there is no nobody in the node's /etc/passwd")
	update(t, root, File{Path: "/a", Mode: 0o644, Then: "false start", Gone: "false stop"}).is(t, "changed [/a] ran [false start] reboot [] error false start")
	update(t, root).is(t, "changed [/a] ran [false stop] reboot [] error <nil>")
	update(t, root, File{Path: "/a", Mode: 0o644, Gone: "false"}).is(t, "changed [/a] ran [] reboot [] error <nil>")
	update(t, root).is(t, "changed [/a] ran [false] reboot [] error false")
	update(t, root).is(t, "changed [] ran [false] reboot [] error false")
}

func TestARebootIsAwaitedUntilUndoneOrDone(t *testing.T) {
	root := t.TempDir()
	file := func(path, content string) File {
		return File{Path: path, Data: []byte(content), Mode: 0o644, Reboot: true}
	}
	check(t, Bundle{file("/a", "1")}.Install(root))
	for _, step := range []struct {
		Bundle
		want []string
	}{
		{Bundle{file("/a", "2")}, []string{"/a"}}, {Bundle{file("/a", "2")}, []string{"/a"}}, {Bundle{file("/a", "1")}, nil},
		{Bundle{file("/b", "1")}, []string{"/a", "/b"}}, {Bundle{file("/a", "1")}, nil}, {nil, []string{"/a"}},
	} {
		if got := update(t, root, step.Bundle...).reboot; !slices.Equal(got, step.want) {
			t.Errorf("%v: got %v, want %v", step.Bundle, got, step.want)
		}
	}
	check(t, Bundle{}.Install(root))
	update(t, root).is(t, "changed [] ran [] reboot [] error <nil>")
}

func TestTheRecord(t *testing.T) {
	root := t.TempDir()
	update(t, root)
	if _, err := os.Stat(root + "/var"); err == nil {
		t.Error("a node without files got a record")
	}
	for content, want := range map[string]string{`{"Version":2,"Files":[]}`: "it has format 2", `{"Vers`: "damaged", `{"Files":{"/a":null}}`: "damaged"} {
		if _, err := Open(image(t, map[string]string{Folder + "/record.json": content})); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", content, err)
		}
	}
}

// FuzzUpdates takes lines of PATH, or PATH>LINK, with ! between updates. Whatever fails in
// them, nothing outside the system changes, and a last update with no files restores it.
func FuzzUpdates(f *testing.F) {
	for _, seed := range []string{"a/a\nb/c/c!b>a\nc/b", "c>..\nl/a!l>b\nl/b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		const signs = "abcl./>!\n"
		script = strings.Map(func(r rune) rune {
			if strings.ContainsRune(signs, r) {
				return r
			}
			return rune(signs[int(r)%len(signs)])
		}, script[:min(len(script), 60)])
		outer := image(t, map[string]string{"/a": "outside", "/root/a/a": "image", "/root/l": "->a"})
		before := survey(t, outer)
		for step := range strings.SplitSeq(script+"!", "!") {
			files := map[string]File{}
			for line := range strings.FieldsSeq(step) {
				path, link, _ := strings.Cut(line, ">")
				files[path] = File{Path: "/" + path, Link: link, Mode: 0o644}
			}
			var b Bundle
			for _, path := range slices.Sorted(maps.Keys(files)) {
				if !slices.ContainsFunc(b, func(f File) bool { return strings.HasPrefix("/"+path, f.Path+"/") }) { // as cluster.yaml refuses
					b = append(b, files[path])
				}
			}
			update(t, outer+"/root", b...)
		}
		check(t, os.RemoveAll(outer+"/root/var"))
		if after := survey(t, outer); !maps.Equal(after, before) {
			t.Errorf("%q left %v", script, after)
		}
	})
}

func BenchmarkCompareManyFilesOfAnOwner(b *testing.B) {
	root, files := b.TempDir(), Bundle{}
	sshtest.WriteTo(b, root+passwdFile, strings.Repeat("user:x:1000:1000::/home/user:/bin/sh\n", 20_000)+"last:x:7:7:::\n")
	for i := range 2000 {
		files = append(files, File{Path: fmt.Sprintf("/opt/%04d", i), Owner: "last"})
	}
	for b.Loop() {
		system, err := Open(root)
		check(b, err)
		system.Compare(new(Lister).List(files))
		system.Close()
	}
}
