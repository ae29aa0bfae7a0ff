package image

import (
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// firmwareComponent is the part of Debian that has firmware, since Debian 12.
const firmwareComponent = "non-free-firmware"

// cardFirmware is for the usual cards of servers: bnx2, bnx2x, Realtek's, tg3, cxgb4 and ice.
// That of ice moved to the last package in Debian 13, and a pattern may match nothing.
var cardFirmware = []string{"firmware-bnx2", "firmware-bnx2x", "firmware-realtek", "firmware-misc-nonfree", "?exact-name(firmware-intel-misc)"}

// defaultFirmware returns the packages that go with the default kernel, where they can be had.
func defaultFirmware(spec *config.Image, release string) []string {
	offers := func(mirror string) bool {
		words := strings.Fields(mirror)
		return len(words) == 1 || slices.Contains(words, firmwareComponent)
	}
	if spec.Kernel != "" || spec.Minimal || release == "bullseye" || len(spec.Mirrors) > 0 && !slices.ContainsFunc(spec.Mirrors, offers) {
		return nil
	}
	return cardFirmware
}

// componentsFor asks no more of a mirror than the packages need, since it may have only main.
func componentsFor(packages []string) []string {
	if slices.ContainsFunc(packages, func(name string) bool { return strings.HasPrefix(name, "firmware-") }) {
		return []string{"main", firmwareComponent}
	}
	return []string{"main"}
}

// withComponents adds to lines of sources.list those that they lack.
func withComponents(sources, components []string) (whole []string) {
	for _, source := range sources {
		for _, component := range components {
			if !slices.Contains(strings.Fields(source), component) {
				source += " " + component
			}
		}
		whole = append(whole, source)
	}
	return whole
}
