package image

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// importFrom fills the tree from somebody else's, and installs what that lacks. If it lacks
// nothing, the only program of its own that is run is rpm, to list its packages.
func (t *Tree) importFrom(ctx context.Context, spec *config.Image) error {
	if len(spec.Mirrors) > 0 {
		return errors.New("an imported image installs from its own sources: drop mirrors, and change them with run")
	}
	t.imported = true
	source := withoutPasswords(spec.From)
	t.say("reading %s", source)
	err := t.fetch(ctx, spec.From)
	if err == nil {
		err = t.identify(spec.Arch)
	}
	if err != nil {
		return fmt.Errorf("cannot import %s: %w", source, err)
	}
	if err := t.addAgent(ctx); err != nil {
		return err
	}
	return t.complete(ctx, spec)
}

func (t *Tree) fetch(ctx context.Context, source string) error {
	reference, isRemote := strings.CutPrefix(source, "docker://")
	info, err := os.Stat(source)
	switch {
	// Without a tag, a mistyped folder would be looked for on Docker Hub.
	case isRemote, errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(source, ":@") && !strings.ContainsAny(source[:1], "./"):
		return t.pull(ctx, reference)
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("there is no such file or folder; a container image in a registry needs its tag, as in debian:12")
	case err != nil:
		return err
	case info.IsDir():
		return t.fetchFolder(ctx, source)
	}
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := untar(ctx, t.files, file, ""); err != nil || !t.isSaved() {
		return err
	}
	from, err := t.setAside("saved")
	if err != nil {
		return err
	}
	return t.load(ctx, from)
}

func (t *Tree) fetchFolder(ctx context.Context, dir string) error {
	dir, err := realPath(dir)
	if err != nil {
		return err
	}
	from, err := t.view(dir)
	if err != nil {
		return err
	} else if from.isSaved() {
		return t.load(ctx, from)
	}
	if work, _ := realPath(t.work); strings.HasPrefix(work, strings.TrimSuffix(dir, "/")+"/") {
		return errors.New("it holds the head's own state, with its keys")
	}
	if _, err := from.family(); err != nil { // before copying what may be anything
		return err
	}
	if t.overlay("--bind", dir) == nil {
		return nil
	}
	return t.run("copying", t.outside(ctx, "cp", "--archive", "--one-file-system", "--reflink=auto", dir+"/.", treeFolder))
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func (f files) family() (Family, error) {
	text := f.text("etc/os-release")
	if text == "" {
		text = f.text("usr/lib/os-release")
	}
	if text == "" {
		return "", errors.New("it has no /etc/os-release, so it is not the root of a system")
	}
	for id := range strings.FieldsSeq(osRelease(text, "ID") + " " + osRelease(text, "ID_LIKE")) {
		switch id {
		case "debian", "ubuntu":
			return Debian, nil
		case "rhel", "fedora", "centos":
			return RedHat, nil
		}
	}
	return "", fmt.Errorf("it is %.40q, and only Debian, Rocky Linux and their relatives can be nodes", osRelease(text, "ID"))
}

// identify finds the tree's family and architecture, which must be the wanted one if there is one.
func (t *Tree) identify(wanted string) (err error) {
	if t.Family, err = t.family(); err != nil {
		return err
	}
	for _, program := range slices.Concat(systemdFiles, []string{"bin/sh", "usr/bin/sh"}) {
		machine := t.machineOf(program)
		if machine == elf.EM_NONE {
			continue
		}
		t.arch = map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}[machine]
		if t.arch == "" {
			return fmt.Errorf("it is for %s, and nodes are amd64 or arm64", strings.TrimPrefix(machine.String(), "EM_"))
		} else if wanted != "" && wanted != t.arch {
			return fmt.Errorf("it is for %s, but its arch is given as %s", t.arch, wanted)
		}
		return nil
	}
	return errors.New("it has neither systemd nor /bin/sh")
}

func (f files) machineOf(program string) elf.Machine {
	file, err := f.Open(program)
	if err != nil {
		return elf.EM_NONE
	}
	defer file.Close()
	var header [20]byte
	if _, err := io.ReadFull(file, header[:]); err != nil || string(header[:4]) != elf.ELFMAG {
		return elf.EM_NONE
	}
	return elf.Machine(header[18]) | elf.Machine(header[19])<<8
}

// installers are scripts that install their arguments, and make no initramfs for a kernel.
var installers = map[Family]struct{ program, script string }{
	Debian: {"usr/bin/apt-get", noInitramfs + ` && apt-get update && apt-get install --yes -- "$@"`},
	RedHat: {"usr/bin/dnf", `mkdir -p /etc/kernel/install.d && ln -sf /dev/null /etc/kernel/install.d/50-dracut.install &&
		ln -sf /dev/null /etc/kernel/install.d/51-dracut-rescue.install &&
		dnf install --assumeyes --setopt=install_weak_deps=False --nodocs "$@"`},
}

// complete installs the packages that were asked for, and the services too if the tree could not boot.
func (t *Tree) complete(ctx context.Context, spec *config.Image) error {
	missing, packages := t.missing(), askedFor(spec, t.Family)
	if spec.Kernel != "" || t.newestKernel() == "" {
		packages = append([]string{kernelPackage(spec, t.Family, t.arch)}, packages...)
	}
	if len(missing) > 0 {
		packages = slices.Concat(services[t.Family], packages)
	}
	installed := t.debianPackages()
	packages = slices.DeleteFunc(slices.Clone(packages), func(name string) bool {
		return slices.ContainsFunc(installed, func(line string) bool { return strings.HasPrefix(line, name+" ") })
	})
	if len(packages) > 0 {
		if err := t.install(ctx, packages); err != nil && len(missing) > 0 {
			return fmt.Errorf("it lacks %s, and %w", strings.Join(missing, ", "), err)
		} else if err != nil {
			return err
		}
	}
	for _, extra := range [][2]string{{"sbin/chronyd", "set their clocks (chrony)"}, {"sbin/rsyslogd", "log to the head (rsyslog)"},
		{"sbin/mount.nfs", "mount homes (nfs-common or nfs-utils)"}} {
		if !t.has(extra[0], "usr/"+extra[0]) {
			t.say("its nodes will not %s", extra[1])
		}
	}
	return nil
}

func (t *Tree) install(ctx context.Context, packages []string) error {
	installer := installers[t.Family]
	if !t.has(installer.program) {
		return fmt.Errorf("there is no /%s to install packages with", installer.program)
	}
	if i := slices.IndexFunc(packages, func(name string) bool { return strings.HasPrefix(name, "-") }); i >= 0 {
		return fmt.Errorf("%.40q is not a package", packages[i])
	}
	if err := t.lend(ctx); err != nil {
		return err
	}
	t.say("installing %s", strings.Join(packages, " "))
	return t.run("installing the packages", t.Command(ctx, append([]string{"/bin/sh", "-c", installer.script, "sh"}, packages...)...))
}
