# The steps of changing packages, for a node or an image. The caller sets $work, a folder
# of its own, and adds one call.
export LC_ALL=C DEBIAN_FRONTEND=noninteractive APT_LISTCHANGES_FRONTEND=none NEEDRESTART_MODE=l UCF_FORCE_CONFFOLD=1
export PATH="$PATH:/usr/sbin:/sbin"
umask 022

fail() { echo "E: $*" >&2; exit 1; }

if command -v apt-get >/dev/null && [ -s /var/lib/dpkg/status ]; then
	manager=apt
elif command -v dnf >/dev/null; then
	manager=dnf
else
	fail "it has neither apt nor dnf"
fi

installed() {
	case $manager in
	apt) dpkg-query -W -f '${db:Status-Status} ${Package} ${Version}\n' | sed -n 's/^installed /package /p' ;;
	dnf) rpm -qa --qf 'package %{NAME} %{EVR}\n' ;;
	esac
}

survey() {
	echo "manager $manager"
	echo "user $(id -u)"
	echo "kernel $(uname -r)"
	df -Pk / | { read -r _ && read -r _ _ _ free _ && echo "room $free"; }
	sed -n 's/^MemAvailable: *\([0-9]*\).*/memory \1/p' /proc/meminfo
	sed -n 's/.*huddle\.image=\([^ ]*\).*/image \1/p' /proc/cmdline
	[ $manager != apt ] || echo unfinished $(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -nE 's/^(half-.*|unpacked|triggers-.*) //p')
	installed
}

# A name is never a pattern, and a file of settings that is there stays.
apt() {
	apt-get -qy -o APT::Cmd::Pattern-Only=true -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 \
		-o Dpkg::Options::=--force-confold "$@"
}
offline() { apt -o Dir::Etc::sourcelist=/dev/null -o Dir::Etc::sourceparts=/dev/null -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= "$@"; }
online() { apt -o Dir::Cache::archives="$work" -o APT::Keep-Downloaded-Packages=true "$@"; }

# Reads apt's plan, and fails if that removes a package which is not an argument.
only_removes() {
	others=
	while read -r step name _; do
		case "$step: $* " in
		*" ${name%:*} "*) ;;
		Remv:* | Purg:*) others="$others $name" ;;
		esac
	done
	[ -z "$others" ] || fail "that would also remove$others; name that in a package remove if you mean it"
}

prepare() {
	find "${work%/*}" -mindepth 1 -maxdepth 1 -mtime +0 -exec rm -rf {} + 2>/dev/null # what killed runs left
	mkdir -p "$work/partial"
}

clean() { rm -rf "$work" && rmdir "${work%/*}" 2>/dev/null || :; }

refresh() {
	prepare || exit
	apt update || : # a source that is down need not be the one that has the package
	apt -s install "$@" 2>/dev/null | only_removes || exit
}

download() { refresh "$@" && online --download-only install "$@"; }

# Files in $work may come from another node, and apt would check only their sizes.
distrust() {
	apt -qq --print-uris -o Acquire::ForceHash=SHA256 -o Dir::Cache::archives="$work/partial" install "$@" |
		while read -r _ name _ hash; do echo "${hash#SHA256:}  $work/$name"; done >"$work/sums"
	for file in "$work"/*.deb; do
		[ ! -e "$file" ] || grep -qxF "$(sha256sum "$file")" "$work/sums" || rm -f "$file" || exit
	done
}

# Installs from the system's own sources.
add() {
	case $manager in
	apt) refresh "$@" && mkdir -p "$work/partial/partial" && distrust "$@" && online --no-remove install "$@" ;;
	dnf) dnf -y install --best "$@" ;; # which else leaves an older version as it is
	esac
}

# Is add for an image, and describes the files that it leaves in $work.
add_and_keep() {
	case $manager in
	apt)
		add "$@" >&2 || exit
		for file in "$work"/*.deb; do
			[ ! -e "$file" ] || echo "file $(dpkg-deb -W --showformat '${Package} ${Version} 0${Installed-Size}' "$file") $file"
		done
		;;
	dnf)
		dnf -y --setopt=cachedir="$work" --setopt=keepcache=1 --setopt=install_weak_deps=0 install --best "$@" >&2 || exit
		for file in "$work"/*/packages/*.rpm; do
			[ ! -e "$file" ] || echo "file $(rpm -qp --qf '%{NAME} %{EVR}' "$file") $(($(rpm -qp --qf '%{LONGSIZE}' "$file") / 1024)) $file"
		done
		;;
	esac
}

# Installs what the head has put in $work.
add_files() {
	case $manager in
	apt) offline -s install "$work"/*.deb 2>/dev/null | only_removes && offline --no-remove --no-install-recommends install "$work"/*.deb ;;
	dnf) dnf -y --disablerepo='*' --setopt=localpkg_gpgcheck=0 install "$work"/*.rpm ;; # they were checked in the image
	esac
}

alone() {
	case $manager in
	apt) offline -s -o APT::Get::AutomaticRemove=false remove "$@" 2>/dev/null | only_removes "$@" ;;
	dnf)
		needs=$(rpm -e --test --allmatches "$@" 2>&1 | sed -n 's/.* is needed by (installed) \(.*\)-[^-]*-[^-]*$/\1/p' | sort -u | tr '\n' ' ')
		[ -z "$needs" ] || fail "that would also remove ${needs% }; name that in a package remove if you mean it"
		;;
	esac
}

remove() {
	alone "$@" || exit
	case $manager in
	apt) offline -o APT::Get::AutomaticRemove=false remove "$@" ;;
	dnf) dnf -y --disablerepo='*' --setopt=clean_requirements_on_remove=0 remove "$@" ;;
	esac
}

# Spares packages from going with those that need them.
want() {
	case $manager in
	apt) apt-mark manual "$@" ;;
	dnf) dnf -y --disablerepo='*' mark install "$@" || dnf -y --disablerepo='*' mark user "$@" ;; # dnf 4, or 5
	esac >&2
}

# Is remove for an image: the settings go too, and so does what nothing needs any more.
purge() {
	alone "$@" || exit
	case $manager in
	apt) offline --autoremove purge "$@" ;;
	dnf) dnf -y --disablerepo='*' --setopt=clean_requirements_on_remove=1 remove "$@" ;;
	esac >&2
}

# Runs a step, and then puts back any of the files in $given, one a line, that it changed.
keeping() {
	trap clean EXIT
	prepare && mkdir -m 700 "$work/given" || exit
	each_given keep || exit
	("$@")
	status=$?
	each_given restore && return $status
}
each_given() {
	printf '%s\n' "$given" | {
		n=0
		while IFS= read -r file; do
			n=$((n + 1))
			"$1" "$file" "$work/given/$n" || exit
		done
	}
}
there() { [ -f "$1" ] || [ -L "$1" ]; }
looks() { stat -c '%F %a %u %g' "$1" && if [ -L "$1" ]; then readlink "$1"; else sha256sum <"$1"; fi; }
keep() { ! there "$1" || cp -a "$1" "$2"; }
restore() {
	there "$2" && [ "$(looks "$1" 2>/dev/null)" != "$(looks "$2")" ] || return 0
	mkdir -p "${1%/*}/" && cp -a "$2" "$1.huddle-new" && mv -fT "$1.huddle-new" "$1"
}

# Runs a step of $script in a session of its own, since a package manager that is ended
# half-way, as by a lost connection, leaves a broken system.
detached() {
	log=$(mktemp) && exec 3<"$log" 4>"$log" && rm "$log" || exit
	printf %s "$given" | work=$work setsid -w sh -c "$script"'
		given=$(cat) # it may be too long for the environment
		keeping "$@" </dev/null' sh "$@" >&4 2>&4 3<&- 4>&-
	status=$?
	tail -c 16384 <&3 >&2
	installed && return $status
}
