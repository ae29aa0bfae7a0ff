package image

import (
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

func shell(t *testing.T, s Store, script string) (*Version, error) {
	return s.Edit(t.Context(), "x", "a note", func(tree *Tree) error { return tree.run("sh", tree.Command(t.Context(), "sh", "-ec", script)) })
}

func TestEdits(t *testing.T) {
	for _, canMount := range []bool{true, false} {
		t.Run(fmt.Sprint("mounting ", canMount), func(t *testing.T) {
			s, heads := newStore(t), saveFile(t, nil)
			if !canMount {
				bin := t.TempDir()
				check(t, os.WriteFile(bin+"/mount", []byte("#!/bin/sh\nexit 32\n"), 0o755))
				t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
			}
			first, dir := mustImport(t, s, withShell(t, file("d/f", "1"))), t.TempDir()
			check(t, os.Remove(dir))
			check(t, os.Rename(unpacked(t, first).root.Name(), dir))
			check(t, os.WriteFile(dir+"/boot/vmlinuz-6.1.0-9", []byte("kernel 9"), 0o644))
			v, err := importSource(t, s, dir)
			if check(t, err); v.Number != 1 {
				t.Fatal("the same files in a folder gave another image")
			}
			for _, step := range []struct {
				script  string
				version int
			}{
				{"cat /d/f /etc/resolv.conf /boot/vmlinuz-6.1.0-9; sleep 1000 &", 1},
				// A chmod through a masked unit must not reach the head's /dev/null.
				{"echo >/dev/null; test $(busybox stat -c %d /dev/null) = $(busybox stat -c %d /dev)", 1},
				{"touch /tmp/a /run/b /dev/shm/c", 1},
				{"test ! -e " + heads + "; if mount -t tmpfs none /d || mknod /d/n c 1 3 || hostname y; then exit 1; fi", 1},
				{"echo 2 >/d/f; mv /d /e", 2},
				{"chmod 600 /e/f", 3},
				{"cp -a /lib/modules/6.1.0-9 /lib/modules/6.1.0-10; echo kernel 10 >/boot/vmlinuz-6.1.0-10", 4},
			} {
				v, err = shell(t, s, step.script)
				if check(t, err); v.Number != step.version {
					t.Fatalf("%s gave version %d", step.script, v.Number)
				}
			}
			tree := unpacked(t, v)
			if kernel, _ := os.ReadFile(v.Kernel()); string(kernel) != "kernel 10\n" || tree.text("e/f") != "2\n" || tree.has("d", "boot/vmlinuz-6.1.0-10") {
				t.Errorf("the kernel is %q, and the image has %q", kernel, tree.glob("*", "boot/*"))
			}
			_, err = shell(t, s, "rm /e/f; echo why >&2; exit 3")
			wantError(t, err, "exit status 3): why")
			_, err = shell(t, s, "rm /boot/vmlinuz*")
			wantError(t, err, "lacks a kernel")
			if v, _ := s.Current("x"); v.Number != 4 || v.Note != "a note" {
				t.Errorf("the current version is %+v", v)
			}
			if mounts, _ := os.ReadFile("/proc/self/mountinfo"); strings.Contains(string(mounts), filepath.Base(filepath.Dir(dir))) {
				t.Errorf("mounts are left: %s", mounts)
			}
		})
	}
}

func TestNoneOfSeveralEditsAtOnceIsLost(t *testing.T) {
	s := newStore(t)
	mustImport(t, s, debian())
	var edits errgroup.Group
	for i := range 4 {
		edits.Go(func() error {
			_, err := s.Edit(t.Context(), "x", "", func(tree *Tree) error { return os.WriteFile(fmt.Sprint(tree.Dir, "/edit", i), nil, 0o644) })
			return err
		})
	}
	check(t, edits.Wait())
	v, err := s.Current("x")
	check(t, err)
	if got := unpacked(t, v).glob("edit*"); len(got) != 4 || v.Number != 5 {
		t.Errorf("version %d has %q", v.Number, got)
	}
}

func TestCancellingEndsAllThatACommandStarted(t *testing.T) {
	s := newStore(t)
	mustImport(t, s, withShell(t))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := s.Edit(ctx, "x", "", func(tree *Tree) error {
		cmd := tree.Command(ctx, "sh", "-c", "trap '' TERM; touch /new; setsid sleep 1000 & echo; wait")
		cmd.Stdout = cancelOnWrite(cancel) // Run waits until nothing holds this open
		_ = cmd.Run()
		return nil
	})
	if v, _ := s.Current("x"); !errors.Is(err, context.Canceled) || v.Number != 1 {
		t.Errorf("got %v and version %d", err, v.Number)
	}
}

type cancelOnWrite func()

func (cancel cancelOnWrite) Write(p []byte) (int, error) { cancel(); return len(p), nil }

func TestAnotherArchitecturesProgramsRunOrTheErrorSaysWhatTheHeadLacks(t *testing.T) {
	s := newStore(t)
	const address, headers = 0x400000, 64 + 56
	var program []byte
	for _, part := range []any{
		elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Type: uint16(elf.ET_EXEC), Machine: uint16(elf.EM_AARCH64), Version: 1,
			Entry: address + headers, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: address, Filesz: headers + 12, Memsz: headers + 12},
		[]uint32{0xd2800540, 0xd2800ba8, 0xd4000001}, // exit(42)
	} {
		program, _ = binary.Append(program, binary.LittleEndian, part)
	}
	_, err := s.Import(t.Context(), &config.Image{Name: "x",
		From: saveFile(t, archive(debian(file("lib/systemd/systemd", arm64Program), file("usr/bin/sh", string(program)))...))})
	check(t, err)
	var kernel unix.Utsname
	check(t, unix.Uname(&kernel))
	want := "exit status 42"
	switch unregistered, err := emulator("arm64"); {
	case runtime.GOARCH == "arm64":
	case err != nil:
		want = "needs the package qemu-user-static"
	case unregistered != "" && sortable(unix.ByteSliceToString(kernel.Release[:])) < sortable("6.7"):
		want = "systemctl restart systemd-binfmt"
	}
	_, err = shell(t, s, "")
	wantError(t, err, want)
}

func TestAShellThatKeptNothingIsNoChangeByHand(t *testing.T) {
	s := newStore(t)
	mustImport(t, s, withShell(t))
	v, err := s.Shell(t.Context(), "x", []string{"sh", "-c", ">/tmp/a"})
	if check(t, err); v.Number != 1 || v.ByHand {
		t.Errorf("got %+v", v)
	}
}

func TestABuildDoesNotDropTheEditThatItWaitedFor(t *testing.T) {
	s, source := newStore(t), saveFile(t, archive(debian()...))
	mustImport(t, s, debian())
	var build errgroup.Group
	_, err := s.edit(t.Context(), "x", Version{ByHand: true}, func(tree *Tree) error {
		said, second := make(chan string, 100), s
		second.Say = func(step string) { said <- step }
		build.Go(func() error { _, err := importSource(t, second, source); return err })
		<-said // that it waits
		return tree.write("new", "", 0o644)
	})
	check(t, err)
	wantError(t, build.Wait(), "by hand while this build waited")
}

func TestABuildReplacesADamagedVersion(t *testing.T) {
	s := newStore(t)
	check(t, os.Truncate(mustImport(t, s, debian()).Root(), 100))
	if v := mustImport(t, s, debian()); v.Number != 2 {
		t.Errorf("got version %d", v.Number)
	}
}
