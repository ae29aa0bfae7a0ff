package cli

import (
	"strings"
	"testing"
)

func FuzzARouteReadsBackAsItWasWritten(f *testing.F) {
	for _, seed := range []string{"n[1-8] via=gw[1-2]", "gw\tUSER=ops  connect-timeout=30", "n1 via=", "via=gw n1", "n1 connect-timeout=2d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		route, err := parseRoute(text)
		if err != nil {
			return
		}
		written := []string{route.Nodes}
		if route.Via != "" {
			written = append(written, "via="+route.Via)
		}
		if route.User != "" {
			written = append(written, "user="+route.User)
		}
		if route.ConnectTimeout != 0 {
			written = append(written, "connect-timeout="+route.ConnectTimeout.String())
		}
		if again, err := parseRoute(strings.Join(written, " ")); err != nil || again != route {
			t.Errorf("%q gave %+v, and then %+v, %v", text, route, again, err)
		}
	})
}
