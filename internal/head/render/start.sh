# Made by huddle-head. Busybox's init runs this once, before anything else.
need() { grep -q " $2 " /proc/mounts 2>/dev/null || { mkdir -p "$2" && mount -t "$1" "$1" "$2"; }; }
need proc /proc
need sysfs /sys
need devtmpfs /dev
need devpts /dev/pts
need tmpfs /dev/shm
need tmpfs /run
ln -sfn /proc/self/fd /dev/fd
ln -sf fd/0 /dev/stdin
ln -sf fd/1 /dev/stdout
ln -sf fd/2 /dev/stderr
hostname -F /etc/hostname
ip link set dev lo up
find /sys/devices -name modalias -exec cat {} + | sort -u | xargs modprobe -qab 2>/dev/null

card() { grep -lx "$1" /sys/class/net/*/address | cut -d/ -f5 | head -n 1; }
bond() {
	modprobe bonding max_bonds=0
	echo "+$1" >/sys/class/net/bonding_masters
	echo "$2" >"/sys/class/net/$1/bonding/mode"
	echo 100 >"/sys/class/net/$1/bonding/miimon"
}
join() {
	[ -e "/sys/class/net/$2/master" ] && return
	ip link set dev "$2" down && ip address flush dev "$2" && echo "+$2" >"/sys/class/net/$1/bonding/slaves"
}
. /etc/huddle/network

keep_trying() {
	mkdir -p "$4" && mount -t "$1" -o "$2" "$3" "$4" && return
	(until sleep 10 && mount -t "$1" -o "$2" "$3" "$4" 2>/dev/null; do :; done) &
}
. /etc/huddle/mounts &
