#!/bin/sh
# Made by huddle-head. It runs this node's munged and slurmd, through systemd if that is there.
# usage: slurm-node start|restart|rekey
set -eu
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
run=/run/huddle-slurm
mkdir -p -m 755 $run
if [ "${2:-}" != alone ]; then exec flock -o $run/turn "$0" "$1" alone; fi

need() {
	command -v "$1" >/dev/null && return
	echo "$1 is not installed: install it, or on a booted node run image build and reboot" >&2
	exit 1
}
# runs PIDFILE NAME, which a zombie does not
runs() { grep -q " ($2) [^ZX] " "/proc/$(cat "$1")/stat"; } 2>/dev/null
ends() {
	runs "$@" || return 0
	kill "$(cat "$1")"
	while runs "$@"; do sleep 0.1; done
}

key=/etc/huddle/slurm-munge.key # the head's munged is serve's
worker=/etc/huddle/slurm-worker # it comes once the head knows this machine's size
need munged
[ ! -e $worker ] || need slurmd

if [ -d /run/systemd/system ]; then
	[ "$1" = start ] || systemctl daemon-reload
	if [ -e $key ]; then
		if [ "$1" = rekey ]; then systemctl restart huddle-munge; else systemctl start huddle-munge; fi
	fi
	if [ -e $worker ]; then
		systemctl reset-failed slurmd 2>/dev/null || :
		if [ "$1" = restart ]; then systemctl restart slurmd; else systemctl start slurmd; fi
	fi
	exit
fi

[ "$1" != rekey ] || ends $run/munged.pid munged
[ "$1" != restart ] || ends /run/slurmd.pid slurmd
[ ! -e $key ] || runs $run/munged.pid munged || @MUNGED@
if [ -e $worker ] && ! runs /run/slurmd.pid slurmd; then
	. $worker
	mkdir -p -m 755 /var/lib/huddle-slurm
	slurmd -f /etc/slurm/slurm.conf -N "$NODE" -L /var/lib/huddle-slurm/slurmd.log
fi
