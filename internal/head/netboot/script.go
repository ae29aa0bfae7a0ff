package netboot

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/ramdisk"
)

// longestLine is what the kernel keeps of its command line, less the name that iPXE may put first.
const longestLine = 2040

// architectures goes by iPXE's buildarch. iPXE for BIOS is a 32-bit program on any machine.
var architectures = map[string]string{"i386": "amd64", "x86_64": "amd64", "arm64": "arm64"}

// syntax matches what iPXE would act on instead of passing it on. It has no way to quote.
var syntax = regexp.MustCompile(`\$\{|[^ -~]|\\$|(^| )(#|(\|\||&&|;)( |$))`)

// inert returns a text that iPXE only prints.
func inert(text string) string {
	for syntax.MatchString(text) {
		text = syntax.ReplaceAllString(text, " ")
	}
	return text
}

func site(head netip.Addr) string {
	return "http://" + netip.AddrPortFrom(head, boot.HTTPPort).String()
}

// ScriptURL is the boot file for iPXE, which fills in its architecture.
func ScriptURL(head netip.Addr) string { return site(head) + "/boot?arch=${buildarch}" }

// sendScript always sends one that ends by asking again, so a node waits out any fault.
func (s *Server) sendScript(w http.ResponseWriter, r *http.Request, n *config.Node) error {
	head := s.Served().Head.Address.Addr()
	steps, err := s.steps(n, head, architectures[r.URL.Query().Get("arch")])
	if err == nil && r.URL.Query().Has("refused") {
		err = errors.New("iPXE could not start the kernel: too little memory, or Secure Boot")
	}
	trouble := ""
	if err != nil {
		trouble = err.Error()
		steps = fmt.Sprintf("echo huddle: %s cannot boot: %s\n", n.Name, inert(trouble))
	}
	s.advance(n, board.Script, trouble)
	_, _ = io.WriteString(w, "#!ipxe\n"+steps+`:again
imgfree
echo huddle: asking the head again in 5 s
sleep 5
chain --replace --autofree `+ScriptURL(head)+" || goto again\n")
	return nil
}

func (s *Server) steps(n *config.Node, head netip.Addr, arch string) (string, error) {
	if n.MAC == (config.MAC{}) { // the site's DHCP gave it the address
		return "", errors.New("it has no mac in cluster.yaml, by which to find its card")
	}
	v, err := s.Images.Current(n.Image)
	if err != nil {
		return "", err
	}
	if arch != "" && arch != v.Arch {
		return "", fmt.Errorf("it is an %s machine, and its image %s is for %s", arch, v.Image, v.Arch)
	}
	if _, err := ramdisk.Program(v.Arch); err != nil {
		return "", err
	}
	for _, path := range []string{v.Kernel(), v.Drivers()} {
		if _, err := os.Stat(path); err != nil {
			return "", fmt.Errorf("its image is damaged: %w", err)
		}
	}
	if i := slices.IndexFunc(n.KernelArgs, syntax.MatchString); i >= 0 {
		return "", fmt.Errorf("iPXE cannot pass on the kernel argument %q", n.KernelArgs[i])
	}
	// The node's own come last, so that they win, and so that a "--" among them hides none of ours.
	line := strings.Join(slices.Concat([]string{"initrd=initrd"}, ramdisk.KernelArgs(v.Arch), []string{s.Line(n, v).String()}, n.KernelArgs), " ")
	if len(line) > longestLine {
		return "", fmt.Errorf("its kernel arguments make a line of %d bytes, and %d is the most", len(line), longestLine)
	}
	return fmt.Sprintf(`echo huddle: %s boots %s, version %d
kernel --name kernel %[4]s/kernel %[5]s || goto again
initrd --name initrd %[4]s/initrd || goto again
boot kernel ||
imgfree
chain --replace --autofree %[6]s&refused ||
`, n.Name, v.Image, v.Number, fmt.Sprintf("%s/image/%s/%d", site(head), v.Image, v.Number), line, ScriptURL(head)), nil
}
