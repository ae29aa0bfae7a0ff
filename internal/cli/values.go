package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// The types below are flags that refuse an empty or zero value, which would
// otherwise mean the same as leaving the flag out.

type duration time.Duration

func (d *duration) Type() string { return "time" }

func (d *duration) String() string {
	if *d == 0 {
		return ""
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(time.Duration(*d).String())
}

func (d *duration) Set(text string) error {
	value, err := time.ParseDuration(text)
	if _, notNumber := strconv.ParseFloat(text, 64); notNumber == nil {
		value, err = time.ParseDuration(text + "s")
	} else if days, isDays := strings.CutSuffix(text, "d"); isDays { // as in cluster.yaml
		var count uint64
		count, err = strconv.ParseUint(days, 10, 16)
		value = time.Duration(count) * 24 * time.Hour
	}
	if err != nil || value <= 0 {
		return errors.New("expected a time above zero, such as 30s, 5m, 1h or 2d")
	}
	*d = duration(value)
	return nil
}

type count int

func (c *count) Type() string   { return "N" }
func (c *count) String() string { return strconv.Itoa(int(*c)) }

func (c *count) Set(text string) error {
	value, err := strconv.Atoi(text)
	if err != nil || value < 1 {
		return errors.New("expected a whole number from 1")
	}
	*c = count(value)
	return nil
}

type word string

func (w *word) Type() string   { return "text" }
func (w *word) String() string { return string(*w) }

func (w *word) Set(text string) error {
	switch {
	case text == "":
		return errors.New("it is empty")
	case *w != "" && string(*w) != text:
		return errors.New("it was given already")
	}
	*w = word(text)
	return nil
}

// values is a flag that may be repeated. pflag's own sets up a CSV writer for each flag of each
// command, which took a twentieth of a short run.
type values []string

func (v *values) Type() string   { return "stringArray" } // by which completion knows that it repeats
func (v *values) String() string { return strings.Join(*v, " ") }

func (v *values) Set(text string) error {
	*v = append(*v, text)
	return nil
}
