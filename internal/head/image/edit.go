package image

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// Edit lets edit change a copy of the current version, and makes that current. If edit fails,
// nothing changes. If it changes nothing that an image keeps, the old version is returned.
func (s Store) Edit(ctx context.Context, name, note string, edit func(*Tree) error) (*Version, error) {
	return s.edit(ctx, name, Version{Note: note}, edit)
}

// Shell is Edit by a command on this program's own terminal, or by a shell if there is no command.
func (s Store) Shell(ctx context.Context, name string, argv []string) (*Version, error) {
	note := "shell" // not the arguments, which may hold a password
	if len(argv) > 0 {
		note = fmt.Sprintf("shell: %.40s", argv[0])
	}
	return s.edit(ctx, name, Version{Note: note, ByHand: true}, func(t *Tree) error {
		if len(argv) == 0 {
			if argv = []string{"/bin/sh", "-"}; t.has("bin/bash") {
				argv = []string{"/bin/bash"}
			}
			spared := make(chan os.Signal, 1)
			signal.Notify(spared, syscall.SIGINT, syscall.SIGQUIT)
			defer signal.Stop(spared)
			t.say("exit 0 keeps your changes as a new version, and exit 1 drops them")
		}
		// A shell takes the terminal, and from its namespace cannot name whom to give it back to.
		if group, err := unix.IoctlGetInt(0, unix.TIOCGPGRP); err == nil && group == unix.Getpgrp() {
			defer func() {
				signal.Ignore(syscall.SIGTTOU)
				_ = unix.IoctlSetPointerInt(0, unix.TIOCSPGRP, group)
			}()
		}
		cmd := t.Command(ctx, argv...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		return cmd.Run()
	})
}

func (s Store) edit(ctx context.Context, name string, v Version, edit func(*Tree) error) (*Version, error) {
	turn, old, err := s.takeBuilt(ctx, name)
	if err != nil {
		return nil, err
	}
	defer turn.end()
	t, err := turn.newTree(old.Arch)
	if err != nil {
		return nil, err
	}
	defer t.close()
	t.Family, t.imported, v.ByHand = old.Family, old.Imported, v.ByHand || old.ByHand

	if t.overlay("-t", "squashfs", "-o", "loop,ro", old.Root()) != nil {
		if err := t.run("unsquashfs", t.outside(ctx, "unsquashfs", "-no-progress", "-force", "-dest", treeFolder, old.Root())); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(t.restoreKernel(old), t.lend(ctx)); err != nil {
		return nil, err
	}
	before, err := t.fingerprint()
	if err == nil {
		err = edit(t)
	}
	if err != nil {
		return nil, err
	}
	if after, err := t.fingerprint(); err != nil {
		return nil, err
	} else if after == before {
		return old, nil
	}
	drivers := ""
	if t.Family == Minimal { // its tree never had them all
		drivers = old.Drivers()
	}
	return t.seal(ctx, v, drivers)
}

// fingerprint differs after any change to the files.
func (t *Tree) fingerprint() (string, error) {
	hash := sha256.New()
	err := t.walk(func(path string, info fs.FileInfo) {
		stat := info.Sys().(*syscall.Stat_t)
		fmt.Fprintf(hash, "%q %o %d %d", path, stat.Mode, stat.Uid, stat.Gid)
		if !info.IsDir() {
			fmt.Fprintln(hash, stat.Size, stat.Mtim, stat.Ctim)
		}
	})
	return string(hash.Sum(nil)), err
}
