# Serves a few packages from the lab's head, and makes a tiny system that apt works in.
cd /mnt
[ -e /run/layers ] || exit # host.sh comes first
mkdir -p www/deb www/rpm

# deb NAME VERSION [FIELD]
deb() {
	top=/tmp/$1
	mkdir -p "$top/DEBIAN" "$top/usr/share/$1" "$top/etc"
	printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: x\n%bDescription: x\n' "$1" "$2" "${3:+$3\n}" >"$top/DEBIAN/control"
	echo packaged | tee "$top/usr/share/$1/data" >"$top/etc/$1.conf"
	echo "/etc/$1.conf" >"$top/DEBIAN/conffiles"
	printf '#!/bin/sh\n[ %s != broken ] || [ -e /usr/sbin/policy-rc.d ] || exit 1\ncat /etc/%s.conf >/run/%s.started\n' "$1" "$1" "$1" >"$top/DEBIAN/postinst"
	chmod 755 "$top/DEBIAN/postinst"
	dpkg-deb -Znone -b "$top" www/deb >/dev/null
}
deb greet 1:1.0 'Depends: libgreet\nProvides: greeter'
deb libgreet 2.0
deb tool++ 1
deb broken 1
deb huge 1 'Installed-Size: 900000000000'
deb rival 1 'Conflicts: openssh-server'
deb linux-image-9 9
(cd www/deb && dpkg-scanpackages . >Packages 2>/dev/null)

cat >/tmp/greet.spec <<'SPEC'
Name: greet
Version: 1.0
Release: 1
Summary: x
License: x
BuildArch: noarch
Requires: libgreet
%description
%package -n libgreet
Summary: x
%description -n libgreet
%install
mkdir -p %buildroot/usr/share/greet
echo packaged | tee %buildroot/usr/share/greet/data >%buildroot/usr/share/greet/library
%files
/usr/share/greet/data
%files -n libgreet
/usr/share/greet/library
SPEC
rpmbuild --quiet -bb --define '_rpmdir /mnt/www/rpm' /tmp/greet.spec
createrepo_c --quiet www/rpm
setsid -f busybox httpd -f -vv -h /mnt/www </dev/null >/dev/null 2>/mnt/requests

# Packing would take most of the time.
printf '#!/bin/sh\nexec %s "$@" -noD -noF\n' "$(command -v mksquashfs)" >bin/mksquashfs
chmod 755 bin/mksquashfs

mkdir -p tree/usr/bin tree/usr/sbin tree/usr/lib tree/usr/lib64
cd tree
ln -s usr/bin usr/sbin usr/lib usr/lib64 .
programs="$(for name in sh apt-get apt-mark dpkg dpkg-deb dpkg-query dpkg-split tar diff ldconfig start-stop-daemon \
	cat find mkdir rm rmdir sed; do PATH=/usr/sbin:/usr/bin command -v $name; done) $(echo /usr/lib/apt/methods/http /usr/lib/apt/methods/store)"
cp -L --parents $programs $(ldd $programs 2>/dev/null | sed -n 's|^\t[^/]*\(/[^ ]*\) .*|\1|p' | sort -u) /usr/share/dpkg/*table .
cp -a --parents /var/lib/dpkg /etc/apt .
mkdir -p boot lib/modules/1 lib/systemd var/log/apt var/cache/apt var/lib/apt
echo ID=debian >etc/os-release
echo root:x:0:0::/root:/bin/sh >etc/passwd
echo root:x:0: >etc/group
echo 'deb [trusted=yes] http://10.77.0.1/deb ./' >etc/apt/sources.list
echo kernel >boot/vmlinuz-1
printf 'kernel/%s.ko\n' loop squashfs overlay >lib/modules/1/modules.builtin
touch lib/modules/1/modules.dep lib/modules/1/modules.alias lib/systemd/systemd usr/sbin/sshd
until busybox wget -qO /dev/null http://10.77.0.1/deb/Packages; do sleep 0.1; done
