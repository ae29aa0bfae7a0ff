package image

import (
	"context"
	"errors"
	"regexp"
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

var (
	// desktopModules are for sound, cameras and television, radios, telephone lines, cars, instruments, games and touch screens.
	desktopModules = regexp.MustCompile(`^kernel/(sound|` +
		`drivers/(media|soundwire|bluetooth|nfc|gnss|isdn|atm|comedi|firewire|pcmcia|input/(joystick|gameport|tablet|touchscreen)|` +
		`staging/(media|r8188eu|rtl\w+|vt665\d|wlan-ng)|net/(wireless|wwan|ieee802154|hamradio|can))|` +
		`net/(wireless|mac80211|batman-adv|bluetooth|nfc|ieee802154|mac802154|6lowpan|ax25|netrom|rose|phonet|atm|can))/`)
	// desktopFirmware shares its packages with cardFirmware. Screens work without that of i915 and nouveau.
	desktopFirmware = regexp.MustCompile(`^(/usr)?/lib/firmware/(i915/|nvidia/|mediatek/|mt7|rt\d|rtl_bt/|rtlwifi/|rtw8|RTL8192|brcm/|wfx/|agere_|` +
		`dvb-|v4l-|as102_|go7007/|s2250|ueagle-atm/|intel/(ipu|irci|vpu|vsc|ish))`)
)

// dropDesktopHardware takes out of Debian's usual kernel and firmware what no cluster has, since nodes hold all of it in RAM.
func (t *Tree) dropDesktopHardware(ctx context.Context, spec *config.Image) (err error) {
	for _, name := range cardFirmware {
		if name = strings.TrimSuffix(strings.TrimPrefix(name, "?exact-name("), ")"); slices.Contains(spec.Packages, name) {
			continue
		}
		for file := range strings.SplitSeq(t.text("var/lib/dpkg/info/"+name+".list"), "\n") {
			if info, _ := t.Stat(file); desktopFirmware.MatchString(file) && (info == nil || !info.IsDir()) { // folders are shared with other packages
				err = errors.Join(err, t.remove(file))
			}
		}
	}
	return errors.Join(err, t.keepModules(ctx, t.newestKernel(), func(_, path string) bool { return !desktopModules.MatchString(path) }))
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
