package initrd

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func mount(source, target, kind string, flags uintptr, options string) error {
	err := os.MkdirAll(target, 0o755)
	if err == nil {
		err = unix.Mount(source, target, kind, flags, options)
	}
	if err != nil {
		return fmt.Errorf("mounting %s on %s: %w", source, target, err)
	}
	return nil
}

func mountImage(device, target string) error {
	err := mount(device, target, "squashfs", unix.MS_RDONLY, "")
	if errors.Is(err, unix.EINVAL) {
		return errors.New("the image is not a squashfs that its own kernel can read; the kernel may lack its compression")
	}
	return err
}

// mountOverlay puts a layer of RAM over the image. Afterwards no path leads to either
// layer by itself, so nobody can read what the node's files have replaced or hidden.
func mountOverlay(image, changes, target, size string) error {
	// To tmpfs, a size of 0 is no cap at all.
	if strings.Contains(size, ",") || strings.Trim(size, "0kKmMgGtT%") == "" {
		return fmt.Errorf("%q is not a size for the overlay", size)
	}
	if err := mount("tmpfs", changes, "tmpfs", 0, "mode=0700,size="+size); err != nil {
		return fmt.Errorf("making an overlay of %s: %w", size, err)
	}
	upper, work := changes+"/upper", changes+"/work"
	if err := errors.Join(os.Mkdir(upper, 0o755), os.Mkdir(work, 0o700)); err != nil {
		return err
	}
	// Without redirect_dir the image's folders cannot be renamed, and without xino du -x and find -xdev go wrong.
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,redirect_dir=on,xino=on", image, upper, work)
	if err := mount("overlay", target, "overlay", 0, options); err != nil {
		return err
	}
	return errors.Join(unix.Unmount(image, unix.MNT_DETACH), unix.Unmount(changes, unix.MNT_DETACH))
}
