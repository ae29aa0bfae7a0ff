# Gives a lab host files of its own, with no packages, and lets root in. $1 has the lab's keys,
# and $2 names the mounts of the machine that runs the test, which this would ruin.
set -eu
mounts=$(readlink /proc/self/ns/mnt)
[ "$mounts" != "$2" ] && [ "$(cat /proc/1/comm)" = sshd ] || { echo "this is no lab host" >&2; exit 1; }

for folder in /usr /etc /var/lib; do
	layer=/run/layers$folder
	mkdir -p "$layer/upper" "$layer/work"
	[ $folder != /etc ] || cp /etc/passwd /etc/group /etc/hosts /etc/nsswitch.conf /etc/resolv.conf "$layer/upper"
	mount -t overlay -o "lowerdir=$folder,upperdir=$layer/upper,workdir=$layer/work" overlay $folder
done
mkdir -p /etc/dnf /etc/yum.repos.d /var/lib/dnf /var/lib/rpm
for folder in /root /etc/apt /etc/dpkg /etc/dnf /etc/yum.repos.d /var/lib/apt /var/lib/dpkg /var/lib/dnf /var/lib/rpm /var/cache /var/log; do
	mount -t tmpfs -o mode=755 tmpfs $folder
done
mount -o remount,bind,ro /
rm -f /usr/sbin/policy-rc.d
: >/run/cmdline
mount --bind /run/cmdline /proc/cmdline

mkdir -p /root/.ssh /var/lib/dpkg/info /var/lib/dpkg/updates /etc/apt/apt.conf.d /etc/apt/preferences.d /etc/apt/sources.list.d /var/log/apt
cp "$1/id_ed25519" "$1/known_hosts" /root/.ssh
for name in base openssh-server; do
	printf 'Package: %s\nStatus: install ok installed\nVersion: 1\nArchitecture: all\nMaintainer: x\nDescription: x\n\n' $name
	: >/var/lib/dpkg/info/$name.list
done >/var/lib/dpkg/status

# The lab shares this machine's kernel, so nothing in it may really reboot.
mount -t tmpfs tmpfs /usr/local
for program in /usr/sbin/reboot /usr/sbin/poweroff /usr/bin/systemctl; do
	rm -f $program
	printf '#!/bin/sh\necho "${0##*/}" "$@" >>/run/orders\n[ ! -e /run/then ] || . /run/then\n' >$program
	chmod 755 $program
done

# Last, so that root cannot log in to a host on which any of this has failed.
cp "$1/id_ed25519.pub" /root/.ssh/authorized_keys
