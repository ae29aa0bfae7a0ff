package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
)

// removal works whether or not the table is there.
func (g *gateway) removal() string {
	return fmt.Sprintf("table ip %s\ndelete table ip %[1]s\n", g.name())
}

var unfit = regexp.MustCompile(`[^\w.-]`)

// name keeps a serve on another interface away from this table.
func (g *gateway) name() string { return "huddle-" + unfit.ReplaceAllString(g.boot, "_") }

// Link-local addresses are left out, since services there, such as a cloud's, would take a node for the head.
const table = `table ip %[5]s {%[6]s
	set opened { type ifname; %[1]s}
	set outside { type ifname; %[2]s}
	chain forward {
		type filter hook forward priority filter;
		iifname "%[3]s" ip saddr %[4]s oifname @outside ip daddr != { %[4]s, 169.254.0.0/16 } accept
		iifname @outside oifname "%[3]s" ip daddr %[4]s ct state established,related accept
		iifname @outside oifname "%[3]s" ct status dnat accept
		iifname @outside iifname != "%[3]s" oifname "%[3]s" ip daddr %[4]s drop
		iifname @opened drop
	}
	chain postrouting {
		type nat hook postrouting priority srcnat;
		ip saddr %[4]s ip daddr != %[4]s oifname @outside masquerade
	}
}
`

func (g *gateway) table(name, flags string, outside []string) string {
	return fmt.Sprintf(table, elements(g.opened), elements(outside), g.boot, g.network, name, flags)
}

func elements(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return `elements = { "` + strings.Join(names, `", "`) + `" }; `
}

var quoted = regexp.MustCompile(`"([^"]+)"`)

// recorded returns the table's own list of opened interfaces. It is nil only if there is no table.
func (g *gateway) recorded() []string {
	out, err := nft("list set ip " + g.name() + " opened")
	if err != nil {
		return nil
	}
	names := []string{}
	for _, found := range quoted.FindAllStringSubmatch(out, -1) {
		names = append(names, found[1])
	}
	return names
}

func nftPath() string {
	if path, err := exec.LookPath("nft"); err == nil {
		return path
	}
	return "/usr/sbin/nft"
}

// nft runs a script as one transaction.
func nft(script string) (string, error) {
	cmd := exec.Command(nftPath(), "-f", "-")
	cmd.Stdin = strings.NewReader(script)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		return "", errors.New("the head cannot be the gateway without nft: install nftables")
	} else if err != nil {
		return "", fmt.Errorf("nft: %s", bytes.TrimSpace(out))
	}
	return string(out), nil
}
