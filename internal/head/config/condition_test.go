package config

import "testing"

// A condition is read again as it is written, and can both fire and resolve.
func FuzzCondition(f *testing.F) {
	for _, text := range []string{"Down", "disk_used>90%", "net_sent >= 1.5GiB/s", "uptime < 10m", "cpu_used <= .5", "temperature > 85 C"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parseCondition(text)
		if err != nil {
			return
		}
		if again, err := parseCondition(c.String()); again != c || err != nil {
			t.Errorf("%v is read as %v: %v", c, again, err)
		}
		if back := c.usualClear(); !isLimitless(c.Gauge) && (c.checkLimit(back) != nil || back != c.Limit && c.Beyond(back, c.Limit)) {
			t.Errorf("%v would clear at %v", c, back)
		}
	})
}
