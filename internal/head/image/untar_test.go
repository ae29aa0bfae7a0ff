package image

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func diffID(layer []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(layer)) }

func TestNoArchiveWritesOutsideItsFolder(t *testing.T) {
	around := t.TempDir()
	outside, inside := filepath.Join(around, "out"), filepath.Join(around, "in")
	check(t, os.Mkdir(outside, 0o700))
	check(t, os.WriteFile(outside+"/v", []byte("mine"), 0o600))
	state := func() (text string) {
		for _, path := range []string{outside, outside + "/v"} {
			var stat syscall.Stat_t
			check(t, syscall.Lstat(path, &stat))
			text += fmt.Sprintln(stat.Mode, stat.Nlink, stat.Size, stat.Mtim, stat.Ctim)
		}
		entries, _ := os.ReadDir(around)
		return fmt.Sprint(text, entries)
	}
	names := []string{"a", "b", "a/v", "a/b", "b/v", "a/out/v", "a/new", "a/.wh.v", "a/.wh..wh..opq", ".wh.a", ".wh...", "a/.wh.out",
		"../out/v", "a/../../out/v", outside + "/v", outside + "/new", "a/", "a/."}
	targets := []string{"..", "../out", "../out/v", outside, outside + "/v", around, "a", "b", "a/v", "a/..", "b/../out"}
	random, whole := rand.New(rand.NewPCG(1, 2)), 0
	for range 500 {
		check(t, os.MkdirAll(inside, 0o700))
		before := state()
		var members []member
		for range 1 + random.IntN(4) {
			name, target := names[random.IntN(len(names))], targets[random.IntN(len(targets))]
			members = append(members, symlink("a", target), []member{file(filepath.Clean(name), "theirs"), folder(name),
				symlink(filepath.Clean(name), target), hardLink(filepath.Clean(name), target)}[random.IntN(4)])
		}
		layer, into := archive(members...), openFiles(t, inside)
		if untar(t.Context(), into, bytes.NewReader(layer), diffID(layer)) == nil {
			whole++
		}
		if after := state(); after != before {
			t.Fatalf("%v changed\n%s to\n%s", members, before, after)
		}
		into.root.Close()
		check(t, os.RemoveAll(inside))
	}
	if whole < 50 {
		t.Errorf("only %d archives were unpacked, which proves little", whole)
	}
}

func TestLayers(t *testing.T) {
	lower := []member{file("d/a", "1"), file("d/sub/b", "1"), file("f", "1"), hardLink("g", "f"), symlink("link", "/d")}
	for want, upper := range map[string][]member{
		"d/a=1 d/sub/b=1 f=1 g=1 twice=2":   {file("twice", "2"), hardLink("twice", "twice")}, // as tar writes a file that is named twice
		"d/a=1 d/sub/b=1 g=1":               {file(".wh.f", "")},
		"f=1 g=1":                           {file(".wh.d", "")},
		"d/a=1 d/sub/b=1 f=2 g=1":           {file("f", "2"), file(".wh.f", "")},
		"d/sub/c=2 d/z=2 f=1 g=1":           {file("d/sub/c", "2"), file("d/.wh..wh..opq", ""), file("d/z", "2")},
		"d=2 f/x=2 g=1":                     {file("d", "2"), folder("f"), file("f/x", "2")},
		"d/a=2 d/sub/b=1 f=1 g=1":           {file("link/a", "2")},
		"d/a=1 d/sub/b=1 f=1 g=1":           {file(".wh.link", ""), file("none/.wh.x", "")},
		"d/a=1 d/sub/b=1 f=1 g=1 link/a=2":  {folder("link"), file("link/a", "2")},
		"abs=2 d/a=1 d/sub/b=1 f=1 g=1 h=1": {file("/abs", "2"), hardLink("h", "/link/a")},
	} {
		into := openFiles(t, t.TempDir())
		for _, layer := range [][]byte{archive(lower...), archive(upper...)} {
			check(t, untar(t.Context(), into, bytes.NewReader(layer), diffID(layer)))
		}
		if got := contents(t, into); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestArchivesAreWholeOrRefused(t *testing.T) {
	whole := archive(file("a", "1"), file(".wh.a", "2"))
	for _, program := range []string{"cat", "gzip", "xz"} {
		args := []string{"-c", saveFile(t, whole)}
		if program == "cat" {
			args = args[1:]
		}
		packed, into := []byte(sshtest.Run(t, program, args...)), openFiles(t, t.TempDir())
		check(t, untar(t.Context(), into, bytes.NewReader(packed), ""))
		if got := contents(t, into); got != ".wh.a=2 a=1" { // only a layer has whiteouts
			t.Errorf("%s: got %s", program, got)
		}
		for _, length := range []int{0, 5, len(packed) / 3, len(packed) * 2 / 3, len(packed) - 1} {
			if untar(t.Context(), into, bytes.NewReader(packed[:length]), "") == nil {
				t.Errorf("%s: %d of %d bytes passed", program, length, len(packed))
			}
		}
	}
	into := openFiles(t, t.TempDir())
	wantError(t, untar(t.Context(), into, bytes.NewReader(whole), diffID(nil)), "damaged")
	wantError(t, untar(t.Context(), into, bytes.NewReader(archive(file("a/../../b", ""))), ""), "could lead out")
}

func BenchmarkUntarManySmallFiles(b *testing.B) {
	var members []member
	for i := range 30_000 {
		members = append(members, file(fmt.Sprintf("usr/lib/python3/dist-packages/p%d/s%d/f%d.py", i/1000, i/20, i), "pass"))
	}
	packed := archive(members...)
	for b.Loop() {
		check(b, untar(b.Context(), openFiles(b, b.TempDir()), bytes.NewReader(packed), ""))
	}
}
