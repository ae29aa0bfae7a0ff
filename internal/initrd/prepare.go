package initrd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/kmod"
	"github.com/huddle-hpc/huddle/internal/service/accounts"
)

// finishPatience bounds the last word to the head, which a node can do without.
const finishPatience = 15 * time.Second

// A preparer is a node that has been admitted.
type preparer struct {
	*boot.Session
	drivers *kmod.Loader
	card    netlink.Link
}

// prepare leaves the node's root at newRoot, or says why it cannot.
func prepare() error {
	debug.SetGCPercent(50)
	p, err := join()
	if err != nil {
		sayFailure(err)
		return err
	}
	if err = p.makeRoot(); err != nil {
		sayFailure(err)
	} else {
		say("starting " + p.Plan.Name)
	}
	ctx, cancel := context.WithTimeout(context.Background(), finishPatience)
	defer cancel()
	p.Finish(ctx, err)
	return err
}

func join() (p preparer, _ error) {
	line, err := boot.ParseLine(kernelLine())
	if err != nil {
		return p, err
	}
	say(fmt.Sprintf("booting version %d of the image %s from %s", line.Version, line.Image, line.Head.Addr()))
	// Were it in the archive, the kernel would run it all through its own start, for nothing.
	if err := errors.Join(os.MkdirAll(filepath.Dir(modprobeName), 0o755), os.Symlink(self, modprobeName)); err != nil {
		return p, err
	}
	if p.drivers, err = openDrivers(); err != nil {
		return p, err
	}
	s := search{drivers: p.drivers, sysfs: "/sys", links: netlink.LinkList, patience: cardPatience}
	if p.card, err = s.find(line.MAC); err != nil {
		return p, err
	}
	if err := raise(p.card, line.Address); err != nil {
		return p, err
	}
	awaitLink(p.card)
	note("the card is up")
	p.Session, err = boot.Join(context.Background(), line, say)
	return p, err
}

func (p preparer) makeRoot() error {
	note("admitted")
	if mtu := p.Plan.MTU; mtu != 0 && mtu != p.card.Attrs().MTU {
		if err := netlink.LinkSetMTU(p.card, mtu); err != nil {
			say(fmt.Sprintf("the card does not take an MTU of %d: %v", mtu, err))
		}
		awaitLink(p.card)
	}
	driver, attach := "loop", p.holdImage
	if p.Plan.Shared {
		driver, attach = "nbd", p.shareImage
	}
	if err := errors.Join(p.drivers.Load(driver), p.drivers.Load("squashfs"), p.drivers.Load("overlay")); err != nil {
		return err
	}
	discard(modprobeName, "/"+filepath.Dir(kmod.IndexPath))
	return attach(func(device string) error {
		note("the image is at " + device)
		if err := mountImage(device, "/image"); err != nil {
			return err
		}
		if err := mountOverlay("/image", "/changes", newRoot, p.Plan.Overlay); err != nil {
			return err
		}
		if err := furnish(newRoot, &p.Plan, systemInit(kernelLine())); err != nil {
			return err
		}
		return os.NewSyscallError("sethostname", unix.Sethostname([]byte(p.Plan.Name)))
	})
}

// furnish makes an image one node's system, and checks that it has a program to start.
func furnish(root string, plan *boot.Plan, program string) error {
	err := errors.Join(plan.Files.Install(root), writeIn(root, boot.HostKeyPath, plan.HostKey, 0o600),
		writeIn(root, boot.HostPublicPath, plan.HostPublic, 0o644), writeIn(root, boot.HostCertPath, plan.HostCert, 0o644))
	if errors.Is(err, unix.ENOSPC) {
		return fmt.Errorf("the node's files do not fit in its overlay of %s", plan.Overlay)
	}
	if err != nil {
		return fmt.Errorf("installing the node's files: %w", err)
	}
	accounts.Merge(context.Background(), root) // what fails stops no boot; the first update tries again, and says why
	path, err := securejoin.SecureJoin(root, program)
	if err != nil {
		return err
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return fmt.Errorf("the image has no %s to start: install systemd in it", program)
	}
	return nil
}

// writeIn takes over neither the mode nor the owner of a file that is in the way.
func writeIn(root, path string, data []byte, mode os.FileMode) error {
	folder, err := securejoin.SecureJoin(root, filepath.Dir(path))
	if err == nil {
		err = os.MkdirAll(folder, 0o755)
	}
	if err != nil {
		return err
	}
	path = filepath.Join(folder, filepath.Base(path))
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return os.WriteFile(path, data, mode)
}
