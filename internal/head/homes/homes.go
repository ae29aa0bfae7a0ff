// Package homes exports the head's homes by NFS, to the nodes' addresses alone and with
// root squashed. It uses the kernel's server where that is installed, whose export outlasts
// serve, and else runs nfs-ganesha for as long as serve does.
package homes

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"slices"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// Serve blocks until ctx ends, and returns nil then. It is for one configuration: call it
// again after a change, even to one without homes, which takes back the kernel's export.
func Serve(ctx context.Context, p paths.Paths, c *config.Cluster, log func(string)) error {
	clients := Clients(c)
	if clients == nil { // to either server, an export with no clients is one for everybody
		if err := withdraw(ctx, p); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	}
	if info, err := os.Stat(c.Head.Homes); err != nil || !info.IsDir() {
		return fmt.Errorf("the homes cannot be exported, since %s is not a folder", c.Head.Homes)
	}
	if p.Exports == "" || program("exportfs") == "" {
		return runGanesha(ctx, p, c, clients, log)
	}
	if err := export(ctx, p, c.Head.Homes, clients, log); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// Clients returns the fewest networks that hold just the nodes of the boot network.
func Clients(c *config.Cluster) (clients []string) {
	if c.Head.Homes == "" || c.Head.Off[config.NFS] {
		return nil
	}
	var addresses []netip.Addr
	for _, n := range c.Nodes {
		if c.Head.Address.Contains(n.Address) {
			addresses = append(addresses, n.Address)
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	for len(addresses) > 0 {
		first, count := addresses[0], 1
		block := netip.PrefixFrom(first, first.BitLen())
		for {
			wider := netip.PrefixFrom(first, block.Bits()-1)
			if wider != wider.Masked() || 2*count > len(addresses) || !wider.Contains(addresses[2*count-1]) {
				break
			}
			block, count = wider, 2*count
		}
		if count <= 2 { // ganesha does not read /31
			clients, count = append(clients, first.String()), 1
		} else {
			clients = append(clients, block.String())
		}
		addresses = addresses[count:]
	}
	return clients
}

// program returns the path of a system program, or "".
func program(name string) string {
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}
