package image

import (
	"bytes"
	"io"
	"io/fs"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func container(t *testing.T, layers ...[]member) v1.Image {
	image := empty.Image
	for _, members := range layers {
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive(members...))), nil })
		check(t, err)
		image, err = mutate.AppendLayers(image, layer)
		check(t, err)
	}
	return image
}

func TestEveryKindOfSourceGivesTheSameImage(t *testing.T) {
	s, dir := newStore(t), t.TempDir()
	image := container(t, debian(file("gone", ""), file("etc/motd", "old")), []member{file(".wh.gone", ""), file("etc/motd", "new")})
	both := mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: container(t, debian(file("usr/lib/systemd/systemd", arm64Program))),
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "arm64"}}},
		mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "amd64"}}})
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, err := name.NewTag(strings.TrimPrefix(server.URL, "http://") + "/site/node:1")
	check(t, err)
	check(t, remote.WriteIndex(tag, both))
	check(t, tarball.WriteToFile(dir+"/docker.tar", tag, image))
	_, err = layout.Write(dir+"/oci", mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: both}))
	check(t, err)
	sshtest.Run(t, "tar", "-C", dir+"/oci", "-czf", dir+"/oci.tgz", ".")
	flat := saveFile(t, archive(debian(file("etc/motd", "new"))...))

	for _, source := range []string{flat, dir + "/docker.tar", dir + "/oci", dir + "/oci.tgz", tag.String(), "docker://" + tag.String()} {
		v, err := s.Build(t.Context(), &config.Image{Name: "x", From: source, Arch: "amd64"})
		check(t, err)
		if v.Number != 1 {
			t.Fatalf("%s gave another image: %s", source, contents(t, unpacked(t, v)))
		}
	}
	for _, source := range []string{dir + "/oci", tag.String()} {
		v, err := s.Build(t.Context(), &config.Image{Name: "x", From: source, Arch: "arm64"})
		check(t, err)
		if v.Arch != "arm64" {
			t.Errorf("%s gave %s", source, v.Arch)
		}
	}
	_, err = importSource(t, s, tag.Context().Tag("2").String())
	wantError(t, err, "MANIFEST_UNKNOWN")
}

func TestSpecialFilesSurvive(t *testing.T) {
	const rawSockets = "\x01\x00\x00\x02\x00\x20\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	const far = 1<<32 + 5
	s, dir := newStore(t), t.TempDir()
	ping, su := file("usr/bin/ping", "ping"), file("usr/bin/su", "su")
	ping.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": rawSockets}
	su.Mode, su.Uid, su.Gid = 0o6755, 100000, 7
	check(t, untar(t.Context(), openFiles(t, dir), bytes.NewReader(archive(debian(ping, su, hardLink("usr/bin/ping6", "usr/bin/ping"))...)), ""))
	inspect := func(tree *Tree) error {
		var ping, ping6, su syscall.Stat_t
		for name, stat := range map[string]*syscall.Stat_t{"ping": &ping, "ping6": &ping6, "su": &su} {
			check(t, syscall.Stat(tree.Dir+"/usr/bin/"+name, stat))
		}
		value := make([]byte, 64)
		n, err := unix.Getxattr(tree.Dir+"/usr/bin/ping6", "security.capability", value)
		if err == nil && (string(value[:n]) != rawSockets || ping.Ino != ping6.Ino || ping.Nlink != 2 || su.Mode&0o7777 != 0o6755 || su.Uid != 100000 || su.Gid != 7) {
			t.Errorf("got %q, %+v, %+v and %+v", value[:n], ping, ping6, su)
		}
		return err
	}
	_, err := importSource(t, s, dir)
	check(t, err)
	_, err = s.Edit(t.Context(), "x", "", func(tree *Tree) error { return os.Chmod(tree.Dir+"/usr/bin/ping", 0o711) })
	check(t, err)
	_, err = s.Edit(t.Context(), "x", "", inspect)
	check(t, err)
	if source := openFiles(t, dir); source.has("usr/local") || !source.has("boot/vmlinuz-6.1.0-9") {
		t.Errorf("the import changed its source: %s", contents(t, source))
	}

	huge, err := os.Create(dir + "/huge")
	check(t, err)
	_, err = huge.WriteAt([]byte("end"), far)
	check(t, err)
	check(t, huge.Close())
	packed := filepath.Join(t.TempDir(), "a.tar")
	sshtest.Run(t, "tar", "-C", dir, "--sparse", "--xattrs", "--xattrs-include=*", "-cf", packed, ".")
	_, err = importSource(t, s, packed)
	check(t, err)
	_, err = s.Edit(t.Context(), "x", "", func(tree *Tree) error {
		huge, err := os.Open(tree.Dir + "/huge")
		check(t, err)
		defer huge.Close()
		if end, _ := io.ReadAll(io.NewSectionReader(huge, far-1, 10)); string(end) != "\x00end" {
			t.Errorf("the huge file ends in %q", end)
		}
		return inspect(tree)
	})
	check(t, err)
}

func TestNoImageHoldsASecret(t *testing.T) {
	s, heads := newStore(t), saveFile(t, []byte("the head's own"))
	var said string
	s.Say = func(line string) { said += line }
	const key = "-----BEGIN OPENSSH PRIVATE KEY-----\nSECRET\n"
	planted := map[string]string{
		"etc/ssh/ssh_host_rsa_key": "SECRET", "etc/machine-id": "SECRET", "var/lib/dbus/machine-id": "SECRET", "etc/hostname": "SECRET",
		"var/lib/systemd/random-seed": "SECRET", "etc/resolv.conf": "SECRET", "etc/hosts": "SECRET", "root/.ssh/id_ed25519": "SECRET",
		"root/.bash_history": "SECRET", "etc/munge/munge.key": "SECRET", "etc/apt/auth.conf.d/a.conf": "SECRET", "tmp/.x": "SECRET",
		"etc/shadow": "root:$6$salt$SECRET:1::::::\nann:!$y$SECRET12:1::::::\nbin:*:1::::::\n", "etc/shadow-": "SECRET",
		"etc/apt/apt.conf.d/proxy": `Acquire::http::Proxy "http://me:SECRET@proxy/";`, "etc/dnf/dnf.conf": "[main]\nproxy_password = SECRET\n",
		"root/.ssh/cluster": key, "home/ann/.ssh/work.pem": key, "etc/ssh/site_key": key, "root/anaconda-ks.cfg": "SECRET",
		"etc/slurm/slurm.key": "SECRET", "etc/security/opasswd": "ann:1000:1:$6$SECRET", "var/lib/huddle/keys/ca": "SECRET",
	}
	members := debian(symlink("etc/ssh", "/opt/ssh"), file("key", "SECRET"), symlink("etc/ssh/ssh_host_dsa_key", "/key"),
		symlink("etc/krb5.keytab", heads), symlink("etc/environment", heads), symlink("run", filepath.Dir(heads)),
		file("root/.ssh/authorized_keys", "public"))
	for name, text := range planted {
		members = append(members, file(name, text))
	}
	mustImport(t, s, members)
	_, err := s.Edit(t.Context(), "x", "", func(tree *Tree) error {
		for name, text := range planted {
			check(t, tree.write(name, text, 0o600))
		}
		return tree.write("new", "", 0o600)
	})
	check(t, err)
	versions, err := s.List()
	check(t, err)
	for _, v := range versions {
		tree := unpacked(t, v)
		if all := contents(t, tree); strings.Contains(all, "SECRET") || tree.has(daemonPolicy) || !tree.has("root/.ssh/authorized_keys") ||
			tree.text("etc/shadow") != "root:*:1::::::\nann:*:1::::::\nbin:*:1::::::\n" || !strings.Contains(all, `"http://proxy/"`) {
			t.Errorf("version %d holds %s", v.Number, all)
		}
	}
	if text, _ := os.ReadFile(heads); len(versions) != 2 || string(text) != "the head's own" || !strings.Contains(said, "/etc/munge/munge.key") {
		t.Errorf("%d versions; the head's file has %q; it said %q", len(versions), text, said)
	}
}

func TestDebianGetsALocaleUnlessItHasOne(t *testing.T) {
	for _, c := range []struct {
		has        member
		name, want string
	}{
		{folder("etc"), localeFile, "LANG=C.UTF-8\n"},
		{symlink(localeFile, "../locale.conf"), "etc/locale.conf", "LANG=C.UTF-8\n"},
		{file(localeFile, "its own"), localeFile, "its own"},
	} {
		if got := unpacked(t, mustImport(t, newStore(t), debian(c.has))).text(c.name); got != c.want {
			t.Errorf("%s has %q, want %q", c.name, got, c.want)
		}
	}
}

func TestRockysLayout(t *testing.T) {
	const old, release = "5.14.0-70.el9.aarch64", "5.14.0-427.el9.aarch64"
	s := newStore(t)
	v := mustImport(t, s, slices.Concat(modules(old), modules(release), []member{
		symlink("lib", "usr/lib"), symlink("sbin", "usr/sbin"), file("etc/os-release", "ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\n"),
		file("lib/modules/"+old+"/vmlinuz", "old"), file("lib/modules/"+release+"/config", "CONFIG_SQUASHFS_ZLIB=y\n"),
		file("lib/modules/"+release+"/vmlinuz", sshtest.Run(t, "gzip", "-c", saveFile(t, []byte("new")))),
		file("usr/lib/systemd/systemd", arm64Program), file("usr/sbin/sshd", ""), file("usr/sbin/NetworkManager", ""),
		symlink(units+"getty.target", "/dev/null"), file(".dockerenv", ""), file("run/.containerenv", ""),
	}))
	kernel, _ := os.ReadFile(v.Kernel())
	if v.Family != RedHat || v.Arch != "arm64" || v.Release != release || string(kernel) != "new" {
		t.Errorf("got %+v with the kernel %q", v, kernel)
	}
	if about := sshtest.Run(t, "unsquashfs", "-stat", v.Root()); !strings.Contains(about, "gzip") {
		t.Errorf("that kernel cannot read %s", about)
	}
	tree := unpacked(t, v)
	if tree.text("sbin/init") != arm64Program || !tree.has("usr/local/bin/huddle") || tree.linksTo(units+"getty.target") != "" ||
		tree.has(".dockerenv", "run/.containerenv", "lib/modules/"+release+"/vmlinuz") {
		t.Errorf("it holds %q", contents(t, tree))
	}
}

func TestAContainerGetsWhatItLacksFromItsOwnTool(t *testing.T) {
	// These stand in for a mirror: they note their arguments, and unpack a system.
	const tool = "#!/bin/sh\necho \"$@\" >>/asked; tar -xf /system.tar -C /\n"
	system := append(modules("6"), file("boot/vmlinuz-6", "k"), file("usr/lib/systemd/systemd", ""), file("usr/sbin/sshd", ""), file("usr/sbin/NetworkManager", ""))
	for id, wanted := range map[string][]string{
		"debian": {"update\ninstall --yes -- systemd ", " openssh-server ", " linux-image-", " htop\n"},
		"rhel":   {"install --assumeyes ", " NetworkManager ", " kernel htop\n"},
	} {
		source := archive(runnable(t, symlink("bin", "usr/bin"), symlink("lib", "usr/lib"), folder("usr/sbin"), file("etc/os-release", "ID="+id),
			file("system.tar", string(archive(system...))), file("usr/bin/apt-get", tool), file("usr/bin/dnf", tool), file("usr/bin/dpkg-divert", "#!/bin/sh\n"))...)
		v, err := newStore(t).Build(t.Context(), &config.Image{Name: "x", From: saveFile(t, source), Packages: []string{"htop"}, Run: "echo 'a  $b' >/ran"})
		check(t, err)
		tree := unpacked(t, v)
		for _, part := range wanted {
			if asked := tree.text("asked"); !strings.Contains(asked, part) || tree.text("ran") != "a  $b\n" {
				t.Errorf("%s was asked %q, which lacks %q, and ran %q", id, asked, part, tree.text("ran"))
			}
		}
	}
}

func TestABadSourceIsNamedAndChangesNothing(t *testing.T) {
	s := newStore(t)
	mustImport(t, s, debian())
	tar := func(members ...member) string { return saveFile(t, archive(members...)) }
	for source, cause := range map[string]string{
		"rootfs":                    "needs its tag",
		t.TempDir():                 "no /etc/os-release",
		filepath.Dir(s.Paths.State): "the head's own state",
		saveFile(t, bytes.Repeat([]byte("text\n"), 999)):                             "not a whole tar archive",
		tar(file("etc/os-release", "ID=alpine")):                                     `"alpine"`,
		tar(file("etc/os-release", "ID=debian"), file("bin/sh", amd64Program)):       "lacks a kernel",
		tar(debian(folder("usr/sbin/sshd"), symlink("usr/sbin/sshd", "sshd"))...):    "lacks sshd, and there is no /usr/bin/apt-get",
		tar(debian(file("usr/lib/modules/6.1.0-9/modules.builtin", ""))...):          "no module loop",
		tar(debian(file("lib/systemd/systemd", "\x7fELF..............\xf3\x00"))...): "RISCV",
		tar(file("manifest.json", `[{"Config":"a"},{"Config":"b"}]`)):                "holds 2 images",
		tar(file("manifest.json", `[{"Config":"../../index.json"}]`)):                "no such file",
		tar(file("oci-layout", ""), file("index.json", "{")):                         "index.json",
	} {
		_, err := importSource(t, s, source)
		wantError(t, err, cause)
	}
	v, err := s.Current("x")
	check(t, err)
	if left, _ := fs.Glob(os.DirFS(filepath.Dir(v.Dir)), "*"); !slices.Equal(left, []string{"1", indexFile, lockFile}) {
		t.Errorf("the image's folder has %q", left)
	}
}
