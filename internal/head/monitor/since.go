package monitor

import (
	"fmt"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/history"
)

// ParseSince reads how far back a chart goes.
func ParseSince(text string) (time.Duration, error) {
	span, err := config.ParseSpan(strings.Replace(text, "1y", "365d", 1))
	if err != nil || span <= 0 || span > history.Longest {
		return 0, fmt.Errorf("%.40q is not a time of up to a year, such as 90m, 24h, 7d or 1y", text)
	}
	return span, nil
}
