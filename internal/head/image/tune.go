package image

import (
	"errors"
	"strings"
)

const (
	units      = "etc/systemd/system/"
	localeFile = "etc/default/locale" // since Debian 13, a link
	// idleUnits tend what a node forgets at a reboot, or are started by a socket when they are wanted.
	// They are only switched off, so that cluster.yaml can name them as services.
	idleUnits = `apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer man-db.timer dnf-makecache.timer
		e2scrub_all.timer e2scrub_reap.service kdump.service systemd-pstore.service rpcbind.service`
	// uselessUnits and uselessGenerators need a root that lasts, and cost a program or more at each boot.
	uselessUnits = `systemd-firstboot.service systemd-random-seed.service systemd-machine-id-commit.service
		systemd-journal-flush.service systemd-repart.service`
	uselessGenerators = "gpt-auto hibernate-resume integritysetup veritysetup system-update"
	// containerMasks are units that container images mask and that a machine needs.
	containerMasks = `systemd-logind.service getty.target console-getty.service systemd-remount-fs.service dev-hugepages.mount
		sys-fs-fuse-connections.mount systemd-udevd.service systemd-udev-trigger.service`
)

// tune fits a new system to being a node. Edits may undo it. What a node must never run is masked by package render.
func (t *Tree) tune() error {
	if t.Family == Minimal {
		return nil
	}
	// Python's entry alone would have each boot set up binfmt_misc.
	err := errors.Join(t.remove(t.glob("usr/lib/binfmt.d/python*")...),
		t.write(units+"systemd-logind.service.d/huddle.conf", "# It only watches the power button.\n[Unit]\nAfter=ssh.service sshd.service\n", 0o644))
	if t.Family == Debian && !t.has(localeFile) { // PAM would log that at each login
		name, failure := t.resolve(localeFile)
		err = errors.Join(err, failure, t.write(name, "LANG=C.UTF-8\n", 0o644))
	}
	for unit := range strings.FieldsSeq(idleUnits) {
		err = errors.Join(err, t.remove(t.glob(units+"*.wants/"+unit)...))
	}
	for unit := range strings.FieldsSeq(uselessUnits) {
		err = errors.Join(err, t.link(units+unit, "/dev/null"))
	}
	for generator := range strings.FieldsSeq(uselessGenerators) {
		err = errors.Join(err, t.link("etc/systemd/system-generators/systemd-"+generator+"-generator", "/dev/null"))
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
