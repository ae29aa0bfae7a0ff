package image

import (
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

func TestOnlyTheHeadsDebianSourcesAreUsed(t *testing.T) {
	list := saveFile(t, []byte("# ours\nhttp://listed/debian\tpriority:1\nhttp://other/debian\n"))
	for targets, want := range map[string]string{
		`http://vendor/debian/ bookworm main Vendor
		cdrom://[Debian]/ bookworm main Debian
		http://m/debian/ bookworm main Debian
		http://m/debian/ bookworm non-free-firmware Debian
		http://m/debian/ bookworm-backports main Debian Backports
		http://second/debian/ bookworm main Debian
		http://s/ bookworm-security main Debian`: "deb http://m/debian/ trixie main non-free-firmware; deb http://s/ trixie-security main",
		`http://vendor/ bookworm stable $(ORIGIN)
		http://m/ stable main $(ORIGIN)
		http://vendor/ nodistro main $(ORIGIN)`: "deb http://m/ trixie main",
		"mirror+file:" + list + "/ bookworm main Debian": "deb http://listed/debian trixie main",
		"http://s/ bookworm-security main Debian":        "",
	} {
		if got := strings.Join(debianSources(targets, "bookworm", "trixie"), "; "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAMirrorIsAnAddressOrALine(t *testing.T) {
	got := sourcesList([]string{"http://a", "http://b s c", "deb [trusted=yes] http://c s c"}, "trixie", []string{"main", "more"})
	if got != "deb http://a trixie main more\ndeb http://b s c\ndeb [trusted=yes] http://c s c\n" {
		t.Errorf("got %q", got)
	}
}

func TestFirmwareComesWithTheDefaultKernelOrOnRequest(t *testing.T) {
	for _, c := range []struct {
		spec config.Image
		want bool
	}{
		{config.Image{}, true},
		{config.Image{Mirrors: []string{"http://m"}}, true},
		{config.Image{Mirrors: []string{"http://m s main", "http://n s non-free-firmware"}}, true},
		{config.Image{Kernel: "k", Packages: []string{"firmware-qlogic"}}, true},
		{config.Image{Mirrors: []string{"http://m s main"}}, false},
		{config.Image{Kernel: "k"}, false},
		{config.Image{Minimal: true}, false},
		{config.Image{Debian: "bullseye"}, false},
	} {
		components := componentsFor(append(defaultFirmware(&c.spec, c.spec.Debian), c.spec.Packages...))
		got := withComponents([]string{"deb http://m s main"}, components)[0]
		if want := "deb http://m s main" + map[bool]string{true: " non-free-firmware"}[c.want]; got != want {
			t.Errorf("%+v got %q", c.spec, got)
		}
	}
}

func TestOnlyWhatNoClusterHasIsDropped(t *testing.T) {
	for path, dropped := range map[string]bool{
		"kernel/sound/core/snd.ko": true, "kernel/drivers/net/wireless/ath/ath.ko": true, "/usr/lib/firmware/rtw89/a.bin": true, "/lib/firmware/rt73.bin": true,
		"kernel/drivers/gpu/drm/ast/ast.ko": false, "kernel/drivers/infiniband/hw/hfi1/hfi1.ko": false, "kernel/drivers/staging/qlge/qlge.ko": false,
		"updates/sound/a.ko": false, "/lib/firmware/rtl_nic/rtl8168h-2.fw": false, "/lib/firmware/intel/ice/ddp/ice.pkg": false, "/lib/firmware/hfi1_pcie.fw": false,
	} {
		if got := desktopModules.MatchString(path) || desktopFirmware.MatchString(path); got != dropped {
			t.Errorf("%s: dropped is %t", path, got)
		}
	}
}

func TestOnlyImagesOfQueuesCanTakeStacks(t *testing.T) {
	for _, family := range []Family{Debian, RedHat} {
		for _, queued := range []bool{false, true} {
			got := askedFor(&config.Image{Packages: []string{"vim"}, Slurm: queued}, family)
			if !slices.Contains(got, "vim") || slices.Contains(got, "elfutils") != queued {
				t.Errorf("%s, in a queue %t: %v", family, queued, got)
			}
		}
	}
}
