package image

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/deploy"
	"github.com/huddle-hpc/huddle/internal/head/ramdisk"
)

// blockSize is the least that a node reads and unpacks at a time. Larger blocks pack a
// little better, but a boot touches many small parts of the image.
const blockSize = "128K"

// seal makes the tree the current version. If that one is the same, it stays and is returned.
// drivers, if set, is a file to use in place of the tree's drivers.
func (t *Tree) seal(ctx context.Context, v Version, drivers string) (*Version, error) {
	if missing := t.missing(); len(missing) > 0 {
		return nil, fmt.Errorf("the image could not boot: it lacks %s", strings.Join(missing, ", "))
	}
	v.Arch, v.Family, v.Imported, v.Release = t.arch, t.Family, t.imported, t.newestKernel()
	err := t.turn.draft(&v, func(v *Version) error {
		t.say("packing")
		if err := os.WriteFile(v.Packages(), []byte(t.packages(ctx)), 0o600); err != nil {
			return err
		}
		if err := t.clean(); err != nil {
			return err
		}
		if err := t.takeKernel(v); err != nil {
			return err
		}
		if drivers == "" {
			drivers = t.beside("drivers")
			if err := t.packDrivers(drivers, v.Release); err != nil {
				return err
			}
		}
		if err := os.Link(drivers, v.Drivers()); err != nil {
			return err
		}
		return t.squash(ctx, v)
	})
	if err = errors.Join(err, ctx.Err()); err != nil {
		return nil, err
	}
	if old, err := t.turn.current(); err == nil && sameFiles(old, &v) {
		old.ByHand = old.ByHand && v.ByHand
		return old, t.turn.save()
	}
	return &v, t.turn.publish(&v)
}

// sameFiles reads the old version's files, so that a build replaces one that was damaged.
func sameFiles(old, v *Version) bool {
	return old.Hash == v.Hash && !slices.ContainsFunc([]func(*Version) string{(*Version).Kernel, (*Version).Drivers, (*Version).Manifest, (*Version).Root},
		func(file func(*Version) string) bool {
			was, _, _ := hashFile(file(old))
			is, _, err := hashFile(file(v))
			return err != nil || was != is
		})
}

// missing returns what the tree lacks to be a node.
func (t *Tree) missing() (missing []string) {
	lacks := func(what string, names ...string) {
		if !t.has(names...) {
			missing = append(missing, what)
		}
	}
	if t.newestKernel() == "" {
		missing = append(missing, "a kernel (/boot/vmlinuz-RELEASE or /lib/modules/RELEASE/vmlinuz, with /lib/modules/RELEASE)")
	}
	if t.Family == Minimal {
		lacks("/sbin/init", "sbin/init")
		return missing
	}
	lacks("systemd", systemdFiles...)
	lacks("sshd", "usr/sbin/sshd")
	if t.Family == RedHat {
		lacks("NetworkManager", "usr/sbin/NetworkManager")
	}
	return missing
}

var systemdFiles = []string{"usr/lib/systemd/systemd", "lib/systemd/systemd"}

// packages returns the record of what is installed, as far as that can be found out.
func (t *Tree) packages(ctx context.Context) string {
	packages := t.debianPackages()
	if t.Family == RedHat && t.has("usr/bin/rpm") {
		list, _ := t.output("rpm", t.Command(ctx, "rpm", "-qa", "--qf", `%{NAME} %{EVR}\n`))
		packages = strings.FieldsFunc(list, func(r rune) bool { return r == '\n' })
	}
	slices.Sort(packages)
	return strings.Join(append(packages, ""), "\n")
}

// clean is scrub for the last time.
func (t *Tree) clean() error {
	found, err := t.scrub()
	// Every install of sshd makes host keys, so those are no news.
	if found = slices.DeleteFunc(found, func(name string) bool { return strings.HasPrefix(name, "etc/ssh/ssh_host_") }); len(found) > 0 {
		t.say("no image may hold a secret, so these were removed or lost their passwords: /%s", strings.Join(found, ", /"))
	}
	if t.Family != Minimal && t.has("etc/ld.so.cache") {
		// The packages have made their caches, which systemd would otherwise make again at each boot.
		err = errors.Join(err, t.write("etc/.updated", "", 0o644), t.write("var/.updated", "", 0o644))
	}
	return err
}

func (t *Tree) addAgent(ctx context.Context) error {
	agents := deploy.NewFiles("")
	defer agents.Close()
	var agent strings.Builder
	if err := agents.Copy(ctx, t.arch, &agent); err != nil {
		return err
	}
	return t.write("usr/local/bin/huddle", agent.String(), 0o755)
}

func (t *Tree) packDrivers(path, release string) error {
	return create(path, func(w io.Writer) error { return ramdisk.PackDrivers(w, t.Dir, release) })
}

func (t *Tree) squash(ctx context.Context, v *Version) error {
	// mksquashfs gives this time to all files that are newer. Those that the work itself made
	// then look the same in every build, and those from packages and archives keep their own.
	newest := time.Unix(epoch, 0)
	if err := t.walk(func(_ string, info fs.FileInfo) {
		if made := info.ModTime(); made.After(newest) && made.Before(t.started) {
			newest = made
		}
	}); err != nil {
		return err
	}
	cmd := t.outside(ctx, append([]string{"mksquashfs", treeFolder, v.Root(), "-noappend", "-no-progress", "-quiet",
		"-exit-on-error", "-mem", "256M", "-b", blockSize}, t.compressor(v.Release)...)...)
	cmd.Env = append(cmd.Env, sourceDate(newest.Unix()))
	if err := t.run("mksquashfs", cmd); err != nil {
		return err
	}
	root, err := os.Open(v.Root())
	if err != nil {
		return err
	}
	defer root.Close()
	return create(v.Manifest(), func(w io.Writer) error { return boot.WriteManifest(w, root) })
}

// walk visits all of the tree, in a fixed order.
func (t *Tree) walk(visit func(path string, info fs.FileInfo)) error {
	return filepath.Walk(t.Dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			visit(path, info)
		}
		return err
	})
}

func create(path string, fill func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriter(file)
	return errors.Join(fill(buffer), buffer.Flush(), file.Close())
}
