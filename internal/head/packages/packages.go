// Package packages adds and removes packages with apt or dnf: in an image and on the nodes
// that run it, and on nodes with systems of their own.
//
// What is reported of a node is the difference between its lists before and after. No
// package is removed unless it was named, or only served one that was. A change that was
// cut short is finished by making it again.
package packages

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Change adds packages, or removes them.
type Change struct {
	Remove bool
	Names  []string
}

const maxNames = 500

var (
	// To apt, a dash at the end means the opposite, and to both a file's ending means a file.
	validName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9+._-]{0,126}[A-Za-z0-9+])?$`)
	fileName  = regexp.MustCompile(`\.(deb|rpm)$`)
	vital     = regexp.MustCompile(`^(openssh-server|dropbear|systemd|systemd-sysv|systemd-udev|systemd-networkd|udev|init|dbus|kmod|` +
		`iproute2?|NetworkManager|network-manager|apt|dpkg|dnf|rpm|bash|dash|coreutils|util-linux|mount)$`)
	vitalOnDisk = regexp.MustCompile(`^(sudo|ifupdown2?|netplan\.io|isc-dhcp-client|dhcpcd(-base)?|grub.*|shim.*|systemd-boot|` +
		`initramfs-tools.*|dracut|lvm2|mdadm|cryptsetup.*|kernel|kernel-core|kernel-modules(-core)?)$`)
	kernel = regexp.MustCompile(`^(linux-(image|modules)-.*|kernel(-(rt|64k|uek|lt|ml))?(-core|-modules.*)?)$`)
)

// Check refuses what is no package's name, and the removal of what every node needs.
func (c Change) Check() error {
	if len(c.Names) == 0 || len(c.Names) > maxNames {
		return fmt.Errorf("name from 1 to %d packages", maxNames)
	}
	for _, name := range c.Names {
		if !validName.MatchString(name) || fileName.MatchString(name) {
			return fmt.Errorf("%.70q is not a package's name; versions, patterns and files are not taken", name)
		}
		if c.Remove && vital.MatchString(name) {
			return errNeeded(name)
		}
	}
	return nil
}

func errNeeded(name string) error {
	return errors.New(name + " stays, since a node needs it to boot or to be reached")
}

// A Package is one that is installed.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

func (p Package) String() string { return p.Name + " " + p.Version }

func compare(a, b Package) int {
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Version, b.Version))
}

// A List is sorted. A name may be in it with several versions.
type List []Package

// parseList reads the lines that are a prefix, a name and a version.
func parseList(text, prefix string) (list List) {
	for line := range strings.Lines(text) {
		rest, found := strings.CutPrefix(line, prefix)
		if f := strings.Fields(rest); found && len(f) == 2 && len(rest) < 256 && f[0] != "gpg-pubkey" { // rpm's keys pass for packages
			list = append(list, Package{f[0], f[1]})
		}
	}
	slices.SortFunc(list, compare)
	return slices.Compact(list)
}

func (l List) has(p Package) bool {
	_, found := slices.BinarySearchFunc(l, p, compare)
	return found
}

// named returns the versions of a package.
func (l List) named(name string) List {
	first, _ := slices.BinarySearchFunc(l, Package{Name: name}, compare)
	end := first
	for end < len(l) && l[end].Name == name {
		end++
	}
	return l[first:end]
}

func (l List) holds(name string) bool { return len(l.named(name)) > 0 }

// among returns those of the names that it holds.
func (l List) among(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !l.holds(name) })
}

func (l List) hasKernel() bool {
	return slices.ContainsFunc(l, func(p Package) bool { return kernel.MatchString(p.Name) })
}

// A Difference is what a change did. An upgrade is among Added alone.
type Difference struct{ Added, Removed List }

func difference(before, after List) Difference {
	return Difference{
		Added:   slices.DeleteFunc(append(List{}, after...), before.has),
		Removed: slices.DeleteFunc(append(List{}, before...), func(p Package) bool { return after.holds(p.Name) }),
	}
}

const unchanged = "nothing to change"

// Describe says what happened in a line, with the packages that the change names first.
func (d Difference) Describe(c Change) string {
	var parts []string
	for i, list := range []List{d.Added, d.Removed} {
		var shown, others []string
		for _, p := range list {
			if slices.Contains(c.Names, p.Name) {
				shown = append(shown, p.String())
			} else {
				others = append(others, p.String())
			}
		}
		if len(others) > 3 {
			others = append(others[:2], fmt.Sprintf("and %d more", len(others)-2))
		}
		if len(list) > 0 {
			parts = append(parts, []string{"added ", "removed "}[i]+strings.Join(append(shown, others...), ", "))
		}
	}
	return cmp.Or(strings.Join(parts, "; "), unchanged)
}
