package initrd

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/service/proc"
)

const mebibyte = 1 << 20

// holdImage fetches the image into memory, and has use mount it. The loop device reads
// those very pages, so they are held once.
func (p preparer) holdImage(use func(device string) error) error {
	memory, err := (&proc.Table{Root: "/proc"}).Memory()
	if err != nil {
		return err
	}
	if err := checkRoom(p.Plan.ImageSize, int64(memory.Available)); err != nil {
		return err
	}
	fd, err := unix.MemfdCreate("huddle-image", unix.MFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("memfd_create", err)
	}
	image := os.NewFile(uintptr(fd), "the image in memory")
	defer image.Close()
	if err := p.Fetch(context.Background(), image); err != nil {
		return err
	}
	loop, err := attachLoop(image)
	if err != nil {
		return fmt.Errorf("making a loop device of the image: %w", err)
	}
	return use(loop)
}

// checkRoom refuses an image that would leave too little to start the system in it.
func checkRoom(size, free int64) error {
	if needed := size + min(size/4, 64*mebibyte); needed > free {
		return fmt.Errorf("the image does not fit in memory: holding and starting it takes %d MiB, and %d MiB are free; with `root: shared` the node reads it on demand instead",
			(needed+mebibyte-1)/mebibyte, free/mebibyte)
	}
	return nil
}

// attachLoop returns the path of a device, which is read-only because it is opened so.
func attachLoop(file *os.File) (string, error) {
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		return "", err
	}
	defer control.Close()
	number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
	if err != nil {
		return "", err
	}
	loop, err := os.Open(fmt.Sprint("/dev/loop", number))
	if err != nil {
		return "", err
	}
	defer loop.Close()
	return loop.Name(), unix.IoctlSetInt(int(loop.Fd()), unix.LOOP_SET_FD, int(file.Fd()))
}
