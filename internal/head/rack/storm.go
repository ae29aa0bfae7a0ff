package rack

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"sync"
	"time"

	"github.com/insomniacslk/dhcp/iana"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/config"
)

// KernelLine finds the kernel's URL and its arguments in a script.
var KernelLine = regexp.MustCompile(`(?m)^kernel --name kernel (\S+) (.*) \|\|`)

// Boot goes from power-on to the script, and returns that and the iPXE that it was sent.
func (m *Machine) Boot() (loader []byte, script string, err error) {
	ack, err := m.Lease(m.Firmware)
	if err != nil {
		return nil, "", err
	}
	if loader, err = m.TFTP(ack.BootFileName); err != nil {
		return nil, "", err
	}
	if ack, err = m.Lease(m.IPXE); err != nil {
		return nil, "", err
	}
	script, err = m.Get(ack.BootFileName)
	return loader, script, err
}

// An Outcome is a storm's.
type Outcome struct {
	// Failures has one for each machine that was not answered, or wrongly.
	Failures []error
	// Waited is the longest that a DHCP reply took, and Took is until the last had its script.
	Waited, Took time.Duration
}

// Storm boots machines 1 and up at the same moment. It then kills serve, and checks every
// answer against the configuration that is left on disk.
func (r *Rack) Storm(serve *Process, count int) (o Outcome, err error) {
	loaders := map[iana.Arch][]byte{}
	for arch, name := range map[iana.Arch]string{iana.INTEL_X86PC: "undionly.kpxe", iana.EFI_X86_64: "snponly.efi"} {
		if loaders[arch], err = os.ReadFile("/usr/lib/ipxe/" + name); err != nil {
			return o, err
		}
	}
	machines, scripts, failures := make([]*Machine, count), make([]string, count), make([]error, count)
	var booting sync.WaitGroup
	power := make(chan struct{})
	for i := range machines {
		m := r.Machine(i + 1)
		machines[i] = m
		booting.Go(func() {
			<-power
			var loader []byte
			if loader, scripts[i], failures[i] = m.Boot(); failures[i] == nil && !bytes.Equal(loader, loaders[m.Arch]) {
				failures[i] = errors.New("it got the wrong iPXE")
			}
		})
	}
	began := time.Now()
	close(power)
	booting.Wait()
	o.Took = time.Since(began)
	if err := serve.Kill(); err != nil {
		return o, err
	}
	serve.Exit()
	stored, err := applied.Store{Paths: r.Paths}.Current()
	if err != nil {
		return o, err
	}
	for i, m := range machines {
		if o.Waited = max(o.Waited, m.Waited); failures[i] == nil {
			failures[i] = m.check(scripts[i], stored.ByMAC(m.MAC))
		}
		if failures[i] != nil {
			o.Failures = append(o.Failures, fmt.Errorf("%s: %w", m.MAC, failures[i]))
		}
	}
	return o, nil
}

func (m *Machine) check(script string, n *config.Node) error {
	kernel := KernelLine.FindStringSubmatch(script)
	if kernel == nil || n == nil || n.Address != m.Address {
		return fmt.Errorf("it got %s and this script, and is stored as %v:\n%s", m.Address, n, script)
	}
	line, err := boot.ParseLine(kernel[2])
	if err == nil && (line.Address.Addr() != n.Address || !bytes.Equal(line.MAC, m.MAC[:])) {
		err = fmt.Errorf("it got another machine's kernel line: %s", kernel[2])
	}
	return err
}
