package image

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/kmod"
)

// kernelFiles are where the families keep the kernel of a release.
func kernelFiles(release string) []string {
	return []string{"boot/vmlinuz-" + release, "lib/modules/" + release + "/vmlinuz"}
}

// newestKernel returns the highest release that has both a kernel and modules, or nothing.
func (t *Tree) newestKernel() (newest string) {
	for _, modules := range t.glob("lib/modules/*") {
		if release := path.Base(modules); t.has(kernelFiles(release)...) && sortable(release) > sortable(newest) {
			newest = release
		}
	}
	return newest
}

var digits = regexp.MustCompile(`[0-9]+`)

// sortable pads the numbers in a version, so that 10 comes after 9.
func sortable(version string) string {
	return digits.ReplaceAllStringFunc(version, func(number string) string { return strings.Repeat("0", max(0, 12-len(number))) + number })
}

// takeKernel moves the kernel out of the tree, where it would only fill the nodes' RAM.
func (t *Tree) takeKernel(v *Version) error {
	names := kernelFiles(v.Release)
	file, err := t.Open(names[slices.IndexFunc(names, func(name string) bool { return t.has(name) })])
	if err != nil {
		return err
	}
	defer file.Close()
	kernel, err := decompress(bufio.NewReader(file)) // Rocky's for arm64 is in gzip, which firmware cannot start
	if err != nil {
		return err
	}
	defer kernel.Close()
	if err := create(v.Kernel(), func(w io.Writer) error { _, err := io.Copy(w, kernel); return err }); err != nil {
		return err
	}
	return t.remove(names...)
}

// restoreKernel undoes takeKernel.
func (t *Tree) restoreKernel(v *Version) error {
	kernel, err := os.ReadFile(v.Kernel())
	if err != nil {
		return err
	}
	name := kernelFiles(v.Release)[0]
	if v.Family == RedHat { // which goes with the package, should that be removed
		name = kernelFiles(v.Release)[1]
	}
	return t.write(name, string(kernel), 0o644)
}

func (t *Tree) depmod(ctx context.Context, release string) error {
	return t.run("depmod", t.Command(ctx, "depmod", release))
}

// keepModules removes all but those that are wanted, and what they need.
func (t *Tree) keepModules(ctx context.Context, release string, isWanted func(name, path string) bool) error {
	folder := "lib/modules/" + release
	index, err := kmod.Read(func(name string) ([]byte, error) { return fs.ReadFile(t, path.Join(folder, name)) })
	if err != nil {
		return err
	}
	var wanted []string
	for name, module := range index.Modules {
		if isWanted(name, module.Path) {
			wanted = append(wanted, name)
		}
	}
	kept := index.Only(wanted...).Modules
	for name, module := range index.Modules {
		if kept[name] == nil {
			err = errors.Join(err, t.remove(path.Join(folder, module.Path)))
		}
	}
	return errors.Join(err, t.depmod(ctx, release))
}

// compressor returns mksquashfs's options for the best one that a kernel can read.
func (t *Tree) compressor(release string) []string {
	config := t.text("boot/config-"+release) + t.text("lib/modules/"+release+"/config")
	if config != "" && !strings.Contains(config, "CONFIG_SQUASHFS_ZSTD=y") {
		return []string{"-comp", "gzip"}
	}
	return []string{"-comp", "zstd", "-Xcompression-level", "9"}
}
