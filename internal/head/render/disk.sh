# Made by huddle-head. Gives a disk over to scratch or swap, unless it holds anything of others.
#   disk.sh use DEVICE ext4|xfs|swap FOLDER
#   disk.sh release DEVICE
verb=$1 device=$2 type=$3 folder=$4
PATH=$PATH:/usr/sbin:/sbin

refuse() {
	printf '%s\n' "$device is left alone: $1" >&2
	exit 1
}
# blkid exits with 2 if it finds nothing, and with 8 if it finds several things.
probe() { blkid -p -o value -s "$1" "$device" || [ $? = 2 ]; }
swapping() { grep -q "^$(readlink -f "$device") " /proc/swaps; }

if [ "$verb" = release ]; then
	case $(probe LABEL) in
	huddle-swap) ! swapping || swapoff "$device" ;;
	huddle-tmp) ! findmnt -S "$device" >/dev/null || umount "$device" ;;
	esac
	exit
fi

waited=0
until [ -b "$device" ]; do
	[ $((waited += 1)) -le 30 ] || refuse "there is no such disk"
	sleep 1
done
[ "$(head -c 4096 "$device" | wc -c)" = 4096 ] || refuse "it cannot be read"
found=$(probe TYPE) && table=$(probe PTTYPE) && label=$(probe LABEL) || refuse "blkid cannot tell what it holds"
wipe="if that can go, run: wipefs -a $device && dd if=/dev/zero of=$device bs=1M count=1"
[ -z "$table" ] || refuse "it has a partition table ($table); $wipe"
case $found:$label in
:) # blkid also finds nothing in raw or encrypted data, and where it cannot read
	[ "$(head -c 1048576 "$device" | cksum)" = "$(head -c 1048576 /dev/zero | cksum)" ] ||
		refuse "it holds data of an unknown kind; $wipe"
	;;
swap:huddle-swap) ;;
ext4:huddle-tmp | xfs:huddle-tmp) [ "$type" != swap ] || refuse "it holds $found with scratch files; $wipe" ;;
*) refuse "it holds $found that Huddle did not make; $wipe" ;;
esac

if [ "$found" != "$type" ]; then
	case $type in
	swap) set -- mkswap -L huddle-swap ;;
	ext4) set -- mkfs.ext4 -q -m 0 -L huddle-tmp ;;
	xfs) set -- mkfs.xfs -q -L huddle-tmp ;;
	esac
	command -v "$1" >/dev/null || refuse "the image has no $1"
	[ -z "$found" ] || wipefs -q -a "$device" || exit
	"$@" "$device" </dev/null || exit
fi

if [ "$type" = swap ]; then
	swapping || swapon "$device"
elif ! findmnt -S "$device" -M "$folder" >/dev/null; then
	mkdir -p "$folder" && mount -t "$type" -o nosuid,nodev,noatime "$device" "$folder" && chmod 1777 "$folder"
fi
