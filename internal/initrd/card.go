package initrd

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/kmod"
)

const (
	// cardPatience is how long a card may take to appear after the last driver was loaded.
	cardPatience = 30 * time.Second
	linkPatience = 15 * time.Second
	pollInterval = 50 * time.Millisecond
)

func openDrivers() (*kmod.Loader, error) {
	drivers, err := kmod.NewLoader("/")
	if err != nil {
		return nil, fmt.Errorf("reading the initrd's drivers: %w", err)
	}
	drivers.ConfigureFromKernel(boot.KernelArgs(kernelLine()))
	return drivers, nil
}

// modprobe loads what the kernel asks for, such as the driver of a card's PHY.
func modprobe(alias string) error {
	drivers, err := openDrivers()
	if err != nil {
		return err
	}
	err = unix.ENOENT
	for _, name := range drivers.Lookup(alias) {
		if drivers.Load(name) == nil {
			err = nil
		}
	}
	return err
}

// A search loads the drivers of a machine's devices until one card appears. The others
// are left to the system, which has all their firmware.
type search struct {
	drivers  *kmod.Loader
	sysfs    string
	links    func() ([]netlink.Link, error)
	patience time.Duration

	seen     map[string]bool
	undriven []string
	failures []error
}

func (s *search) find(mac net.HardwareAddr) (netlink.Link, error) {
	s.seen = map[string]bool{}
	for deadline := time.Now().Add(s.patience); ; {
		links, err := s.links()
		if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
			return nil, fmt.Errorf("listing the network cards: %w", err)
		}
		for _, link := range links {
			// A virtual function has the address of the synthetic card that it works for.
			if card := link.Attrs(); bytes.Equal(card.HardwareAddr, mac) && card.MasterIndex == 0 {
				return link, nil
			}
		}
		switch {
		case s.driveNext():
			deadline = time.Now().Add(s.patience)
		case time.Now().After(deadline):
			return nil, s.explain(mac, links)
		default:
			time.Sleep(pollInterval)
		}
	}
}

// driveNext loads the drivers of one more device. Devices come to light as their buses get drivers.
func (s *search) driveNext() bool {
	// Most cards are on the first two, so that the others need seldom be read at all.
	for _, bus := range []string{"virtio", "pci", "*"} {
		files, _ := filepath.Glob(filepath.Join(s.sysfs, "bus", bus, "devices/*/modalias"))
		for _, file := range files {
			if s.seen[file] {
				continue
			}
			text, _ := os.ReadFile(file)
			alias := strings.TrimSpace(string(text))
			if bus == "pci" && !isCard(alias) {
				continue
			}
			if s.seen[file] = true; s.drive(alias) {
				return true
			}
		}
	}
	return false
}

// isCard goes by a PCI device's class.
func isCard(alias string) bool {
	return strings.HasPrefix(alias, "pci:") && strings.Contains(alias, "bc02sc")
}

func (s *search) drive(alias string) bool {
	names := s.drivers.Lookup(alias)
	if len(names) == 0 && isCard(alias) {
		s.undriven = append(s.undriven, alias)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return s.seen[name] })
	for _, name := range names {
		s.seen[name] = true
		if err := s.drivers.Load(name); err != nil {
			s.failures = append(s.failures, err)
		}
	}
	return len(names) > 0
}

func (s *search) explain(mac net.HardwareAddr, links []netlink.Link) error {
	var cards []string
	for _, link := range links {
		if card := link.Attrs(); card.Flags&net.FlagLoopback == 0 {
			cards = append(cards, card.Name+" "+card.HardwareAddr.String())
		}
	}
	problems := []error{fmt.Errorf("no network card has the address %s; cards found: %s", mac, cmp.Or(strings.Join(cards, ", "), "none"))}
	for _, alias := range s.undriven {
		problems = append(problems, fmt.Errorf("the image has no driver for the card %s", alias))
	}
	return errors.Join(append(problems, s.failures...)...)
}

func raise(card netlink.Link, address netip.Prefix) error {
	loopback := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}
	ip := &net.IPNet{IP: address.Addr().AsSlice(), Mask: net.CIDRMask(address.Bits(), address.Addr().BitLen())}
	if err := errors.Join(netlink.LinkSetUp(loopback), netlink.AddrReplace(card, &netlink.Addr{IPNet: ip}), netlink.LinkSetUp(card)); err != nil {
		return fmt.Errorf("giving %s the address %s: %w", card.Attrs().Name, address, err)
	}
	return nil
}

// awaitLink spares the first connection the pauses between its tries.
func awaitLink(card netlink.Link) {
	for deadline := time.Now().Add(linkPatience); time.Now().Before(deadline); time.Sleep(pollInterval) {
		if now, err := netlink.LinkByIndex(card.Attrs().Index); err != nil || now.Attrs().RawFlags&unix.IFF_LOWER_UP != 0 {
			return
		}
	}
	say(fmt.Sprintf("the card %s has no link yet", card.Attrs().HardwareAddr))
}
