package install

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/lab"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// bootstrap makes a tree of this machine's release, from its mirror, with a user who can log in to it.
const bootstrap = `
	. /etc/os-release
	mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $VERSION_CODENAME" 'Component: main' | sed -n 1p)
	case $mirror in mirror+file:*) list=${mirror#*:}; mirror=$(awk '/^[^#]/ { print $1; exit }' "${list%/}") ;; esac
	apt-config dump | sed -En '/^Acquire::(https?::|Check-|Retries)/Ip' >apt.conf
	mmdebstrap --quiet --mode=root --variant=apt --aptopt=apt.conf --dpkgopt=force-unsafe-io \
		--hook-dir=/usr/share/mmdebstrap/hooks/maybe-merged-usr --include=man-db,bash-completion,openssh-server \
		--essential-hook='echo "man-db man-db/auto-update boolean false" | chroot "$1" debconf-set-selections' \
		"$VERSION_CODENAME" tree "$mirror"
	echo '127.0.0.1 localhost' >tree/etc/hosts
	chroot tree useradd --create-home --password '*' ann
	chroot tree runuser -u ann -- sh -ec 'mkdir ~/.ssh; cd ~/.ssh
		ssh-keygen -q -t ed25519 -N "" -f id_ed25519; cp id_ed25519.pub authorized_keys
		echo "localhost $(cat /etc/ssh/ssh_host_ed25519_key.pub)" >known_hosts'`

// enter gives a script the tree as its whole machine, with an sshd and a network of its own.
const enter = `exec unshare --net --pid --mount --kill-child bash -ec '
	ip link set lo up
	ip link add eth1 up type veth peer name switch && ip link set switch up && ip address add 10.42.0.1/16 dev eth1
	mount -t proc proc tree/proc && mount -t sysfs sysfs tree/sys
	mkdir -p tree/run/sshd && chroot tree /usr/sbin/sshd
	until [ -n "$(ss -Hltn sport 22)" ]; do sleep 0.05; done
	chroot tree /sbin/runuser --login "$AS" --shell /bin/bash -c "set -eo pipefail; $SCRIPT"'`

func TestTheDebianPackages(t *testing.T) {
	sshtest.NeedRoot(t)
	for _, program := range []string{"mmdebstrap", "npm", "systemd-analyze", "fish", "zsh"} {
		sshtest.Need(t, program)
	}
	folder := t.TempDir()
	as := func(t *testing.T, user, script string) string {
		t.Helper()
		return sh(t, folder, enter, "AS="+user, "SCRIPT="+script, "PATH="+os.Getenv("PATH")+":/usr/sbin")
	}
	// A 64-bit kernel can play a 32-bit machine, so that is the other architecture.
	other := map[string]string{"amd64": "386", "arm64": "arm"}[runtime.GOARCH]
	sh(t, folder, `(`+bootstrap+`) &
		made=0; make -sC "$CHECKOUT" dist ARCHES=`+runtime.GOARCH+` AGENTS=`+other+` VERSION=1.2.3 DIST="$PWD/dist" || made=$?
		wait $!; [ $made = 0 ]
		(cd dist && sha256sum --check SHA256SUMS)
		cp dist/*.deb tree/tmp`, "CHECKOUT="+lab.Checkout(), "MAKEFLAGS=")

	as(t, "root", `apt-get install -y /tmp/huddle_*.deb`)
	t.Run("the main job", func(t *testing.T) {
		has(t, as(t, "ann", "huddle --version; REAL='-w localhost'"+mainJob), append(mainJobSays, "huddle version 1.2.3 (commit ")...)
	})
	t.Run("another architecture", func(t *testing.T) { // byte 4 of a program is its word size
		has(t, as(t, "ann", `rm -rf /tmp/huddle-ann # the agent that is cached there would do
			huddle run -w small --connect 'env NODE=%h linux32' 'od -An -tu1 -j4 -N1 /proc/$PPID/exe | xargs'`), "small: 1\n")
	})

	as(t, "root", `apt-get install -y /tmp/huddle-head_*.deb`)
	t.Run("every command has a man page", func(t *testing.T) {
		out := as(t, "ann", `walk() {
				page=$(tr ' ' - <<<"$*")
				man --warnings "$page" | grep -c -e "^ *$page - " | sed "s/^/$page /"
				for command in $("$@" --help | sed -n '/^Available Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p' | sed /^help$/d); do walk "$@" $command; done
			}
			walk huddle; walk huddle-head`)
		has(t, out, "huddle-run 1\n", "huddle-head-node-list 1\n")
		for line := range strings.Lines(out) {
			if !strings.HasSuffix(line, " 1\n") {
				t.Error(line)
			}
		}
		has(t, as(t, "ann", "MANWIDTH=200 man huddle-mpi"), "--bind-to WHAT\n", "put [1,RANK]<stdout>: before", "--connect-timeout TIME\n", "-w 'n[01-16]' -ppn 8")
	})
	t.Run("the head finds its parts", func(t *testing.T) {
		foreign := map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
		out := as(t, "root", `huddle-head init --interface eth1 >/dev/null
			sed -i -e 's/^images:.*/&\n  other: {minimal: true, arch: `+foreign+`}/' -e 's/^nodes:.*/&\n  other: {image: other, address: 10.42.9.9}/' /etc/huddle/cluster.yaml
			huddle-head serve &
			until { exec 3<>/dev/tcp/127.0.0.1/9874; } 2>/dev/null; do kill -0 $!; sleep 0.1; done
			printf 'GET / HTTP/1.0\r\nHost: localhost:9874\r\n\r\n' >&3; cat <&3
			huddle-head package list --local 1 'huddle*'
			kill $!; wait $!`)
		has(t, out, "HTTP/1.0 200 OK", "main.js", "huddle-head 1.2.3", "/usr/lib/huddle/huddle-init-linux-"+foreign)
		if strings.Count(out, "nodes need huddle-init") != 1 {
			t.Errorf("serve should lack only the huddle-init that was not packed:\n%s", out)
		}
	})
	t.Run("completion", func(t *testing.T) {
		has(t, as(t, "ann", `set +e; . /usr/share/bash-completion/bash_completion
			try() {
				COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE=$* COMP_POINT=${#COMP_LINE}
				_completion_loader $1; __start_$1 2>/dev/null; echo "${COMPREPLY[*]}"
			}
			try huddle mpi --bind; try huddle run -w oth; try huddle-head pow`), "--bind-to\nother\npower\n")
		has(t, sh(t, folder, `HOME=$PWD PATH=$PWD/tree/usr/lib/huddle:$PATH fish -c 'set fish_complete_path tree/usr/share/fish/vendor_completions.d; complete -C "huddle stac"'
			zsh -fc 'fpath=($PWD/tree$^fpath $fpath); autoload compinit; compinit -uD; echo $_comps[huddle-head]'`), "stacks\tShow where", "_huddle-head\n")
	})
	t.Run("the unit is sound, and off", func(t *testing.T) {
		if out := sh(t, folder, `find tree/etc -name huddle-head.service
			unshare --mount sh -ec 'mount --bind tree/usr/lib/huddle /usr/local/bin
				systemd-analyze verify --man=no tree/usr/lib/systemd/system/huddle-head.service'`); out != "" {
			t.Error(out)
		}
	})
	t.Run("a purge leaves the site's files, and nothing else", func(t *testing.T) {
		has(t, as(t, "root", `apt-get purge -y huddle huddle-head >/dev/null 2>&1
			echo "left in /usr: $(find /usr -name '*huddle*')."
			ls -d /etc/huddle/cluster.yaml /var/lib/huddle/keys`), "left in /usr: .\n")
	})
}
