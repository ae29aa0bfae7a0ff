package netboot

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/insomniacslk/dhcp/iana"

	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// A loader is iPXE for one sort of firmware.
type loader struct {
	firmware string
	// name is what machines ask for.
	name string
	// files are its names in Debian's and Rocky's packages, the best first.
	files []string
	// remedy says where it is to be had.
	remedy string
}

const installIPXE = "install Debian's package ipxe or Rocky's ipxe-bootimgs-x86"

var (
	bios = &loader{"BIOS", "undionly.kpxe", []string{"undionly.kpxe"}, installIPXE}
	uefi = &loader{"UEFI amd64", "snponly-amd64.efi",
		[]string{"snponly.efi", "ipxe-snponly-x86_64.efi", "ipxe-amd64.efi", "ipxe.efi", "ipxe-x86_64.efi"}, installIPXE}
	arm = &loader{"UEFI arm64", "snponly-arm64.efi",
		[]string{"arm64-efi/snponly.efi", "ipxe-arm64.efi"},
		"Debian 12 has none, so take it from Debian 13's package ipxe or Rocky's ipxe-bootimgs-aarch64"}

	// loaders goes by option 93. Machines send 7 for amd64, whatever RFC 4578 first said.
	loaders = map[iana.Arch]*loader{
		iana.INTEL_X86PC: bios,
		iana.EFI_X86_64:  uefi, iana.EFI_BC: uefi, iana.EFI_X86_64_HTTP: uefi,
		iana.EFI_ARM64: arm, iana.EFI_ARM64_HTTP: arm,
	}
)

// LoaderFolders returns the usual value of Server.Loaders.
func LoaderFolders(p paths.Paths) []string {
	return []string{p.InState("ipxe"), "/usr/lib/ipxe", "/usr/share/ipxe"}
}

// openLoader opens iPXE by the name that DHCP gave. No path is ever made from a request.
func (s *Server) openLoader(name string) (*os.File, error) {
	for _, l := range loaders {
		if l.name == name {
			path, err := s.find(l)
			if err != nil {
				return nil, err
			}
			return os.Open(path)
		}
	}
	return nil, os.ErrNotExist
}

func (s *Server) find(l *loader) (string, error) {
	for _, folder := range s.Loaders {
		for _, file := range append([]string{l.name}, l.files...) {
			path := filepath.Join(folder, file)
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				return path, nil
			}
		}
	}
	return "", fmt.Errorf("the head has no iPXE for %s: %s (a copy of your own goes in %s)",
		l.firmware, l.remedy, filepath.Join(s.Loaders[0], l.name))
}

// MissingLoaders says which firmware of an architecture cannot be served.
func (s *Server) MissingLoaders(arch string) (missing []error) {
	for _, l := range map[string][]*loader{"amd64": {bios, uefi}, "arm64": {arm}}[arch] {
		if _, err := s.find(l); err != nil {
			missing = append(missing, err)
		}
	}
	return missing
}
