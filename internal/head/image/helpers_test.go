package image

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("the error %v lacks %q", err, part)
	}
}

// newStore returns one that can import, with stand-ins for the agent.
func newStore(t *testing.T) Store {
	sshtest.NeedRoot(t)
	sshtest.Need(t, "mksquashfs")
	bin := t.TempDir()
	for _, name := range []string{"huddle", "huddle-linux-amd64", "huddle-linux-arm64"} {
		check(t, os.WriteFile(filepath.Join(bin, name), []byte(name), 0o755))
	}
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	t.Setenv("DOCKER_CONFIG", bin)
	t.Setenv("HOME", bin)
	check(t, os.WriteFile(bin+"/config.json", []byte("{}"), 0o600))
	return Store{Paths: paths.In(filepath.Join(t.TempDir(), "a b,c:d'$e"))}
}

type member struct {
	tar.Header
	text string
}

func file(name, text string) member {
	return member{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o755, Size: int64(len(text))}, text}
}

func folder(name string) member {
	return member{Header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755}}
}

func symlink(name, target string) member {
	return member{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}}
}

func hardLink(name, target string) member {
	return member{Header: tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}}
}

func archive(members ...member) []byte {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, m := range members {
		if m.ModTime = time.Unix(1600000000, 0); m.Uid == 0 {
			m.Uid, m.Gid = os.Geteuid(), os.Getegid()
		}
		if err := w.WriteHeader(&m.Header); err != nil {
			panic(err)
		}
		_, _ = w.Write([]byte(m.text))
	}
	w.Close()
	return b.Bytes()
}

// The beginnings of programs.
const (
	amd64Program = "\x7fELF..............\x3e\x00"
	arm64Program = "\x7fELF..............\xb7\x00"
)

func modules(release string) []member {
	return []member{file("usr/lib/modules/"+release+"/modules.dep", ""),
		file("usr/lib/modules/"+release+"/modules.builtin", "loop.ko\nsquashfs.ko\noverlay.ko\n")}
}

// debian is the least that passes for a system that can boot.
func debian(more ...member) []member {
	return append(append(modules("6.1.0-9"), symlink("lib", "usr/lib"), symlink("sbin", "/usr/sbin"), symlink("bin", "usr/bin"),
		file("usr/lib/os-release", "ID=debian\n"), symlink("etc/os-release", "/usr/lib/os-release"),
		file("boot/vmlinuz-6.1.0-9", "kernel 9"), file("usr/lib/systemd/systemd", amd64Program), file("usr/sbin/sshd", "")), more...)
}

// runnable is a container with a shell, for this machine. If more makes it boot, that must be for this machine too.
func runnable(t *testing.T, more ...member) []member {
	busybox, err := os.ReadFile(sshtest.Need(t, "busybox"))
	check(t, err)
	return append(more, file("usr/bin/busybox", string(busybox)), symlink("usr/bin/sh", "busybox"))
}

func withShell(t *testing.T, more ...member) []member {
	return append(runnable(t, debian(more...)...), hardLink("usr/lib/systemd/systemd", "usr/bin/busybox"))
}

func saveFile(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "source")
	check(t, os.WriteFile(path, data, 0o600))
	return path
}

func importSource(t *testing.T, s Store, source string) (*Version, error) {
	return s.Build(t.Context(), &config.Image{Name: "x", From: source})
}

func mustImport(t *testing.T, s Store, members []member) *Version {
	t.Helper()
	v, err := importSource(t, s, saveFile(t, archive(members...)))
	check(t, err)
	return v
}

// unpacked returns the files of a version, as a node would see them.
func unpacked(t *testing.T, v *Version) files {
	dir := filepath.Join(t.TempDir(), "root")
	sshtest.Run(t, "unsquashfs", "-no-progress", "-dest", dir, v.Root())
	return openFiles(t, dir)
}

func openFiles(t testing.TB, dir string) files {
	root, err := os.OpenRoot(dir)
	check(t, err)
	t.Cleanup(func() { root.Close() })
	return files{root}
}

// contents returns "NAME=TEXT" for each regular file.
func contents(t testing.TB, f files) string {
	var all []string
	check(t, fs.WalkDir(f.root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			all = append(all, name+"="+f.text(name))
		}
		return err
	}))
	return strings.Join(all, " ")
}
