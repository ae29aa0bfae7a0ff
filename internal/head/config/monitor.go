package config

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// Monitor is the part of serve that samples the nodes.
const Monitor Part = "monitor"

// Monitoring says how the nodes are sampled.
type Monitoring struct {
	Every time.Duration
	// Listen is where Prometheus finds /metrics. It is zero for nowhere.
	Listen netip.AddrPort
}

const metricsPort = "9873"

var monitorShape = record(fields{"every": one(span(time.Second, 5*time.Minute)), "listen": one(listenAddress(metricsPort))})

func listenAddress(usualPort string) check {
	return func(text string) (string, error) {
		if _, err := strconv.Atoi(text); err == nil {
			text = "localhost:" + text
		} else if strings.HasPrefix(text, ":") && !strings.HasPrefix(text, "::") {
			text = "0.0.0.0" + text
		}
		text = strings.Replace(text, "localhost", "127.0.0.1", 1)
		for _, whole := range []string{text, text + ":" + usualPort, "[" + text + "]:" + usualPort} {
			if at, err := netip.ParseAddrPort(whole); err == nil {
				return at.String(), nil
			}
		}
		return "", errors.New("is not an address to listen on, such as 10.0.0.1:" + usualPort + ", or none")
	}
}

func (l *loader) monitoring(w view) {
	m := &l.cluster.Monitor
	if m.Every, _ = time.ParseDuration(l.text(w, "every", "")); m.Every == 0 {
		m.Every = 5 * time.Second
	}
	m.Listen, _ = netip.ParseAddrPort(l.text(w, "listen", "127.0.0.1:"+metricsPort))
}
