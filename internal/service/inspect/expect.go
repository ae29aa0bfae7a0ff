package inspect

import (
	"errors"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Version is that of the file of expectations.
const Version = 1

// AllDisks stands in Expect.Disks for those that it does not name.
const AllDisks = "all"

const (
	usualScriptLimit = 20 * time.Second
	// Slurm kills a health check after a minute, and draining takes time too.
	longestScriptLimit = 40 * time.Second
	// mostItems is for each list, of the file and of the facts.
	mostItems = 256
)

// Expect is what a node should be. Its zero values expect nothing, or stand for a default.
type Expect struct {
	// Cores, Memory (in bytes) and GPUs are the least.
	Cores, GPUs int
	Memory      uint64
	Clock       time.Duration
	Mounts      []string
	// Disks has the most that each may be full, in percent.
	Disks map[string]int
	// Links has the least rate of each interface or InfiniBand port, in Mb/s. Zero only wants it up.
	Links    map[string]int
	Services []string
	// FailedUnits is the most that may have failed.
	FailedUnits *int
	Scripts     []string
	ScriptLimit time.Duration
	// Ignore has checks, and things such as mounts and units, that are no fault.
	Ignore []string
}

// Ignores says whether a check is passed over, in whole or for one item.
func (e *Expect) Ignores(check, item string) bool {
	return slices.ContainsFunc(e.Ignore, func(name string) bool {
		return name == check || item != "" && strings.TrimSuffix(name, ".service") == strings.TrimSuffix(item, ".service")
	})
}

// A Form is how a key's value is written.
type Form int

// The forms.
const (
	Single Form = iota
	List
	Map
)

// A Key is one of the file's.
type Key struct {
	Name string
	Form Form
	// Example is a value, or for a Map an entry.
	Example string
}

// Keys are in the order in which they are written.
var Keys = []Key{
	{"version", Single, "1"}, {"cores", Single, "64"}, {"memory", Single, "256g"}, {"gpus", Single, "4"},
	{"clock", Single, "2s"}, {"mounts", List, "/home"}, {"disks", Map, "/scratch: 90%"}, {"links", Map, "eth0: 25G"},
	{"services", List, "slurmd"}, {"failed_units", Single, "0"},
	{"scripts", List, "/etc/huddle/check.d"}, {"script_limit", Single, "20s"}, {"ignore", List, "clock"},
}

// Set takes a key's value, an item of its list, or the value of the entry called name in
// its map. An error is worded to follow the text.
func (e *Expect) Set(key, name, text string) (err error) {
	switch key {
	case "version":
		var version int
		if version, err = whole(text, 1); version > Version {
			err = fmt.Errorf("is newer than this huddle, which reads version %d", Version)
		}
	case "cores":
		e.Cores, err = whole(text, 1)
	case "gpus":
		e.GPUs, err = whole(text, 0)
	case "failed_units":
		e.FailedUnits = new(int)
		*e.FailedUnits, err = whole(text, 0)
	case "memory":
		e.Memory, err = bytesOf(text)
	case "clock":
		e.Clock, err = span(text, 24*time.Hour)
	case "script_limit":
		e.ScriptLimit, err = span(text, longestScriptLimit)
	case "mounts":
		err = add(&e.Mounts, text, absolute)
	case "scripts":
		err = add(&e.Scripts, text, absolute)
	case "services":
		err = add(&e.Services, text, unitName)
	case "ignore":
		err = add(&e.Ignore, text, ignorable)
	case "disks":
		err = put(&e.Disks, name, text, percent)
	case "links":
		err = put(&e.Links, name, text, megabits)
	}
	return err
}

// EntryName checks the name of an entry in a key's map, and returns it as Set takes it.
func EntryName(key, name string) (string, error) {
	switch {
	case key == "disks" && name != AllDisks:
		return absolute(name)
	case key == "links" && !spelled(`\w[\w.-]{0,63}(/\d{1,3})?`, name):
		return "", errors.New("is not an interface such as eth0, or an InfiniBand port such as mlx5_0/1")
	}
	return name, nil
}

var errTooMany = fmt.Errorf("is one too many: the limit is %d", mostItems)

func add(list *[]string, text string, check func(string) (string, error)) error {
	item, err := check(text)
	if err != nil || slices.Contains(*list, item) {
		return err
	} else if len(*list) == mostItems {
		return errTooMany
	}
	*list = append(*list, item)
	return nil
}

func put(table *map[string]int, name, text string, read func(string) (int, error)) (err error) {
	if *table == nil {
		*table = map[string]int{}
	} else if len(*table) == mostItems {
		return errTooMany
	}
	(*table)[name], err = read(text)
	return err
}

// spelled compiles its pattern each time, so that starting the program does not.
func spelled(pattern, text string) bool {
	return regexp.MustCompile(`^(?:` + pattern + `)$`).MatchString(text)
}

func whole(text string, least int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least {
		return 0, fmt.Errorf("is not a whole number from %d up", least)
	}
	return n, nil
}

// scaled reads a number above zero with one of the prefixes, each step times the one before, and any of the units.
func scaled(text, prefixes string, step float64, units ...string) (float64, bool) {
	rest := strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(text[:len(text)-len(rest)], 64)
	rest = strings.ToLower(strings.TrimSpace(rest))
	if err != nil || rest == "" {
		return 0, false
	}
	power := strings.IndexByte(prefixes, rest[0])
	value := math.Round(number * math.Pow(step, float64(power)))
	return value, power >= 0 && value >= 1 && value < 1<<31 && (len(rest) == 1 || slices.Contains(units, rest[1:]))
}

func bytesOf(text string) (uint64, error) {
	if mebibytes, ok := scaled(text, "mgt", 1024, "b", "i", "ib"); ok {
		return uint64(mebibytes) << 20, nil
	}
	return 0, errors.New("is not a size with its unit, such as 512m, 256g or 1.5t")
}

func megabits(text string) (int, error) {
	rate, ok := scaled(text, "mg", 1000, "b", "b/s", "b/sec", "bps", "bit", "bit/s", "be")
	if strings.EqualFold(text, "up") {
		return 0, nil
	} else if !ok {
		return 0, errors.New("is neither up nor a rate in bits with its unit, such as 100M or 25G")
	}
	return int(rate), nil
}

func percent(text string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(strings.TrimSuffix(text, "%")))
	if err != nil || n < 1 || n > 100 {
		return 0, errors.New("is not a whole percentage from 1% to 100%")
	}
	return n, nil
}

func span(text string, longest time.Duration) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || d <= 0 || d > longest {
		return 0, fmt.Errorf("is not a time with its unit, such as 500ms or 5s, of at most %gs", longest.Seconds())
	}
	return d, nil
}

func absolute(text string) (string, error) {
	if !path.IsAbs(text) || len(text) > 255 || strings.ContainsFunc(text, unicode.IsControl) {
		return "", errors.New("is not a path from / of at most 255 bytes")
	} else if strings.Contains(text, " /") || strings.Contains(text, ",/") {
		return "", errors.New("looks like several paths; write a list as [/a, /b]")
	}
	return path.Clean(text), nil
}

func unitName(text string) (string, error) {
	if !spelled(`\w[\w.:@\\-]{0,200}`, text) {
		return "", errors.New("is not a service's name, such as slurmd; write a list as [a, b]")
	}
	return text, nil
}

func ignorable(text string) (string, error) {
	if path.IsAbs(text) {
		return absolute(text)
	} else if !spelled(`\w[\w.:@/\\-]{0,200}`, text) {
		return "", errors.New("is not the name of a check, mount, link, unit or script; write a list as [a, b]")
	}
	return text, nil
}
