package image

import (
	"errors"
	"strings"
)

// Package render masks the units that no node needs. These are the ones that come with a kind of image.
const (
	units = "etc/systemd/system/"
	// lazyUnits are started by a socket when they are wanted, or are of no use without a disk.
	lazyUnits = "rpcbind.service systemd-pstore.service"
	// containerMasks are units that container images mask and that a machine needs.
	containerMasks = `systemd-logind.service getty.target console-getty.service systemd-remount-fs.service dev-hugepages.mount
		sys-fs-fuse-connections.mount systemd-udevd.service systemd-udev-trigger.service`
)

// tune fits a new system to being a node. Edits may undo it.
func (t *Tree) tune() (err error) {
	for unit := range strings.FieldsSeq(lazyUnits) {
		err = errors.Join(err, t.remove(t.glob(units+"*.wants/"+unit)...))
	}
	for unit := range strings.FieldsSeq(containerMasks) {
		if t.linksTo(units+unit) == "/dev/null" {
			err = errors.Join(err, t.remove(units+unit))
		}
	}
	for _, systemd := range systemdFiles {
		if t.has(systemd) && !t.has("sbin/init") {
			err = errors.Join(err, t.link("sbin/init", "/"+systemd))
		}
	}
	return err
}
