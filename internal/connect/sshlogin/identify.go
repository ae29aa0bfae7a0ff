package sshlogin

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/sshconfig"
)

// Identify implements connect.Identifier. It goes by what the configuration resolves
// to, so settings that change nothing about this login do not count.
func (c *Connector) Identify(ctx context.Context, target connect.Target) (string, error) {
	host, err := c.resolve(ctx, &target)
	if err != nil {
		return "", err
	}
	var identity strings.Builder
	for ; host != nil; host = host.Jump {
		identity.WriteString(TicketKind)
		for _, words := range c.traits(host) {
			// No setting holds a NUL, and quoting them all would be a tenth of a short command's time.
			fmt.Fprint(&identity, "\x00", len(words), "\x00", strings.Join(words, "\x00"))
		}
		identity.WriteString("\x00\n")
	}
	return identity.String(), nil
}

func (c *Connector) traits(h *sshconfig.Host) [][]string {
	// A server may tie a key to a command or an account, so the keys count too.
	files := slices.Concat(h.IdentityFiles, h.CertificateFiles, h.UserKnownHostsFiles, h.GlobalKnownHostsFiles)
	for i, file := range files {
		files[i], _ = filepath.Abs(file)
	}
	unchecked := h.StrictHostKeyChecking == "no"
	traits := [][]string{
		{h.HostName, h.User, fmt.Sprint(h.Port, unchecked, h.IdentitiesOnly, h.RequiredRSASize), h.AddressFamily, h.BindAddress, h.HostKeyAlias},
		files, slices.Sorted(slices.Values(h.Env)), h.Methods, h.KeyExchanges, h.Ciphers, h.MACs, h.HostKeyAlgorithms,
		h.PubkeyAcceptedAlgorithms, h.CASignatureAlgorithms, c.knownHosts.Revoked(h),
	}
	if h.NamesAgent { // $SSH_AUTH_SOCK differs in each session, for the same keys
		socket := h.AgentSocket
		if socket != "" {
			socket, _ = filepath.Abs(socket)
		}
		traits = append(traits, []string{"agent", socket})
	}
	if h.ProxyCommand != "" {
		traits = append(traits, c.origin.Meaning(h.ProxyCommand), c.sources(h.ProxyCommand))
	}
	if h.Unsupported != "" {
		traits = append(traits, []string{h.Unsupported}, h.Args)
	}
	return traits
}
