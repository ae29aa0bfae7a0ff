# Gives a lab host a card called ib0, and lets the user have sudo in an /etc of its own.
set -eu
[ "$(cat /proc/1/comm)" = sshd ] && [ -d /mnt/pages ] || { echo "this is no lab host" >&2; exit 1; }
ip link set eth0 down
ip link set eth0 name ib0 up
mkdir /run/etc /run/etc.work
cp /etc/passwd /etc/group /etc/hosts /etc/nsswitch.conf /etc/resolv.conf /run/etc
mount -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc.work overlay /etc
echo 'lab ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers
