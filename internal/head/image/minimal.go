package image

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// boardModules are for what cluster.yaml can ask of a node. The initrd has loaded the card's driver by then.
const boardModules = `bonding 8021q nfsv3 nfsv4 ext4 crc32c_generic vfat nls_cp437 nls_ascii nls_utf8
	sd_mod usb_storage mmc_block virtio_blk nvme`

// buildMinimal unpacks Debian's packages, packs the drivers while all are there, and keeps the little that it needs.
func (t *Tree) buildMinimal(ctx context.Context, spec *config.Image, drivers string) error {
	t.Family = Minimal
	if len(spec.Packages) > 0 {
		return errors.New("a minimal image has no packages: add files to its nodes, or use debian")
	}
	err := t.addAgent(ctx)
	if err == nil {
		err = t.bootstrap(ctx, spec, []string{"busybox-static", "kmod", kernelPackage(spec, Minimal, t.arch)}, "--variant=extract")
	}
	if err == nil && !t.has("lib/modules") { // since Debian 13, packages count on this link
		err = t.mergeUsr()
	}
	if err = errors.Join(err, t.makeMountPoints()); err != nil {
		return err
	}
	release := t.newestKernel()
	if release == "" {
		return errors.New(kernelPackage(spec, Minimal, t.arch) + " holds no kernel")
	}
	if err := t.depmod(ctx, release); err != nil {
		return err
	}
	if err := t.packDrivers(drivers, release); err != nil {
		return err
	}
	modules := "lib/modules/" + release
	if err := t.keepModules(ctx, release, func(name, _ string) bool { return slices.Contains(strings.Fields(boardModules), name) }); err != nil {
		return err
	}
	applets, err := t.output("busybox", t.Command(ctx, "busybox", "--list-full"))
	if err != nil {
		return err
	}
	whole, err := t.setAside("whole")
	if err != nil {
		return err
	}
	// Busybox's modprobe reads the indexes as text.
	err = whole.remove(whole.glob(modules + "/modules.*.bin")...)
	for _, name := range []string{"bin/busybox", "usr/local/bin/huddle", modules, "boot/vmlinuz-" + release, "boot/config-" + release} {
		err = errors.Join(err, t.moveIn(whole, name))
	}
	return errors.Join(err, t.furnish(strings.Fields(applets)))
}

func (t *Tree) moveIn(from files, name string) error {
	source, err := from.resolve(name)
	if err != nil {
		return err
	}
	if name, err = t.clear(name); err != nil {
		return err
	}
	return os.Rename(path.Join(from.root.Name(), source), path.Join(t.Dir, name))
}

func (t *Tree) mergeUsr() (err error) {
	for _, name := range []string{"bin", "sbin", "lib", "lib64"} {
		if t.has("usr/" + name) {
			err = errors.Join(err, t.link(name, "usr/"+name))
		}
	}
	return err
}

// furnish makes a system around busybox.
func (t *Tree) furnish(applets []string) (err error) {
	for _, applet := range applets {
		if path.Base(applet) != "busybox" {
			err = errors.Join(err, t.link(applet, "/bin/busybox"))
		}
	}
	for _, folder := range []string{"home", "mnt", "root", "var/log"} {
		_, failure := t.mkdir(folder)
		err = errors.Join(err, failure)
	}
	return errors.Join(err, t.root.Chmod("root", 0o700), t.link("sbin/init", "/bin/busybox"), t.link("bin/sh", "/bin/busybox"),
		t.link("var/run", "/run"), t.link("var/tmp", "/tmp"), t.link("etc/mtab", "/proc/mounts"),
		t.write("etc/passwd", "root:*:0:0:root:/root:/bin/sh\nnobody:*:65534:65534:nobody:/:/bin/false\n", 0o644),
		t.write("etc/group", "root:*:0:\ntty:*:5:\nnogroup:*:65534:\n", 0o644),
		t.write("etc/os-release", "ID=huddle\nPRETTY_NAME=\"Huddle minimal\"\n", 0o644))
}
