# Gives a lab host files of its own and shared homes, and lets root in. $1 has the lab's keys,
# and $2 names the mounts of the machine that runs the test, which this would ruin.
set -eu
[ "$(readlink /proc/self/ns/mnt)" != "$2" ] && [ "$(cat /proc/1/comm)" = sshd ] || { echo "this is no lab host" >&2; exit 1; }

for folder in /usr /etc /var/lib; do
	layer=/run/layers$folder
	mkdir -p "$layer/upper" "$layer/work"
	[ $folder != /etc ] || cp /etc/passwd /etc/group /etc/hosts /etc/nsswitch.conf /etc/resolv.conf "$layer/upper"
	mount -t overlay -o "lowerdir=$folder,upperdir=$layer/upper,workdir=$layer/work" overlay $folder
done
mkdir -p /mnt/home /mnt/home/lab /var/tmp/scratch
mount --bind /mnt/home /home
for folder in /root /var/log /usr/local /etc/slurm; do mount -t tmpfs -o mode=755 tmpfs $folder; done
mount -t tmpfs -o size=8m scratch /var/tmp/scratch
mount -o remount,bind,ro /
rm -rf /etc/huddle /var/lib/huddle-node /var/lib/huddle-slurm
mkdir /usr/local/bin /root/.ssh
cp /mnt/bin/huddle /usr/local/bin

# The lab shares this machine's kernel, so the test does what a reboot would.
cat /proc/sys/kernel/random/uuid >/run/boot_id
mount --bind /run/boot_id /proc/sys/kernel/random/boot_id
rm -f /usr/sbin/reboot
printf '#!/bin/sh\ntouch /mnt/reboot-$(hostname)\n' >/usr/sbin/reboot
chmod 755 /usr/sbin/reboot

# Last, so that root cannot log in to a host on which any of this has failed.
cp "$1/id_ed25519" "$1/known_hosts" /root/.ssh
cp "$1/id_ed25519.pub" /root/.ssh/authorized_keys
