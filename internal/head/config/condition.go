package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
)

// These stand in a Condition for a gauge, and have no limit.
const (
	// Down is a node that was up, and is not.
	Down = "down"
	// Unsampled is a node that is ready, and gives no gauges.
	Unsampled = "unsampled"
	// Unwritable is a mount that was writable, and is now read-only or gives errors.
	Unwritable = "unwritable"
)

func isLimitless(gauge string) bool {
	return gauge == Down || gauge == Unsampled || gauge == Unwritable
}

// A Condition compares a gauge with a limit.
type Condition struct {
	Gauge string
	// Sign is one of > >= < <=.
	Sign  string
	Limit float64
}

func (c Condition) String() string {
	if isLimitless(c.Gauge) {
		return c.Gauge
	}
	return fmt.Sprint(c.Gauge, " ", c.Sign, " ", strconv.FormatFloat(c.Limit, 'f', -1, 64))
}

// Kind describes the gauge.
func (c Condition) Kind() gauges.Kind {
	if c.Gauge == Unwritable {
		return gauges.Kind{Item: "mount"}
	}
	kind, _ := gauges.Find(c.Gauge)
	return kind
}

func (c Condition) rises() bool { return strings.HasPrefix(c.Sign, ">") }

// Beyond says whether a value is on the bad side of a limit.
func (c Condition) Beyond(value, limit float64) bool {
	if value == limit {
		return strings.HasSuffix(c.Sign, "=")
	}
	return value > limit == c.rises()
}

var comparison = regexp.MustCompile(`^(\w+) *([<>]=?) *([^<>=]+)$`)

func conditionText(text string) (string, error) {
	c, err := parseCondition(text)
	return c.String(), err
}

func parseCondition(text string) (c Condition, err error) {
	if text = strings.Join(strings.Fields(text), " "); isLimitless(strings.ToLower(text)) {
		return Condition{Gauge: strings.ToLower(text)}, nil
	}
	parts := comparison.FindStringSubmatch(text)
	if parts == nil {
		return c, errors.New("must be down, unsampled, unwritable, or one gauge compared by > >= < or <=, as in disk_used > 90")
	}
	if c.Gauge, c.Sign = strings.ToLower(parts[1]), parts[2]; c.Kind().Name == "" {
		return c, errors.New("names no gauge" + nearest(c.Gauge, gauges.List()))
	}
	if c.Limit, err = parseAmount(parts[3], c.Kind().Unit); err != nil {
		return c, fmt.Errorf("has a limit that %w", err)
	}
	return c, c.checkLimit(c.Limit)
}

// checkLimit refuses one that would make an alarm never fire, or never resolve.
func (c Condition) checkLimit(limit float64) error {
	most := math.Inf(1)
	if c.Kind().Unit == gauges.Percent {
		most = 100
	}
	if c.Beyond(0, limit) == c.Beyond(most, limit) {
		return fmt.Errorf("leaves every value of %s on the same side", c.Gauge)
	}
	return nil
}

var (
	amountPattern = regexp.MustCompile(`^(\d{1,18}(?:\.\d+)?|\.\d+) *(?:([kKMGT])(i?))?(.*)$`)
	powers        = map[string]float64{"k": 1, "K": 1, "M": 2, "G": 3, "T": 4}
)

// parseAmount reads a number, which may have its gauge's unit.
func parseAmount(text string, unit gauges.Unit) (float64, error) {
	if d, err := ParseSpan(text); err == nil && d >= 0 && unit == gauges.Seconds {
		return d.Seconds(), nil
	}
	parts := amountPattern.FindStringSubmatch(text)
	if parts == nil || parts[4] != "" && parts[4] != string(unit) && "°"+parts[4] != string(unit) && parts[4]+"/s" != string(unit) {
		return 0, errors.New(strings.TrimSuffix("is not a number, such as 90 or 90"+string(unit), " or 90"))
	}
	amount, err := strconv.ParseFloat(parts[1], 64)
	base := 1000.0
	if parts[3] != "" {
		base = 1024
	}
	return amount * math.Pow(base, powers[parts[2]]), err
}

// usualClear is a twentieth short of the limit.
func (c Condition) usualClear() float64 {
	margin := c.Limit / 20
	if c.rises() {
		return c.Limit - margin
	} else if c.Kind().Unit == gauges.Percent {
		margin = min(margin, (100-c.Limit)/2)
	}
	return c.Limit + margin
}

func (c Condition) parseClear(text string) (float64, error) {
	if isLimitless(c.Gauge) {
		return 0, errors.New("is for a gauge; the time for which a node must be well again is clear_for")
	}
	limit, err := parseAmount(text, c.Kind().Unit)
	if err != nil {
		return 0, err
	} else if limit != c.Limit && c.Beyond(limit, c.Limit) {
		return 0, fmt.Errorf("is a value at which %s still holds", c)
	}
	return limit, c.checkLimit(limit)
}
