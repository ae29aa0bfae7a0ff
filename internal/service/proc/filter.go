package proc

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// maxFilter is the most text that a Filter may hold.
const maxFilter = 16 << 10

// A Filter selects the processes that meet all of its conditions.
type Filter struct {
	// Owners are names or uids, one of which is the effective user.
	Owners []string
	// Names are whole names of programs, one of which is the process's.
	Names []string
	// Pattern is a regular expression that is found in the command line.
	Pattern string
}

// IsZero tells whether there is no condition.
func (f Filter) IsZero() bool { return len(f.Owners)+len(f.Names)+len(f.Pattern) == 0 }

// Check refuses what would select everything or nothing by mistake.
func (f Filter) Check() error {
	words := slices.Concat(f.Owners, f.Names)
	if slices.ContainsFunc(words, func(word string) bool { return strings.TrimSpace(word) == "" }) {
		return errors.New("an owner or name in the filter is empty")
	}
	if len(strings.Join(words, ","))+len(f.Pattern) > maxFilter {
		return fmt.Errorf("the filter is longer than %d KiB", maxFilter>>10)
	}
	pattern, err := regexp.Compile(f.Pattern)
	if err == nil && f.Pattern != "" && (pattern.MatchString("") || strings.TrimSpace(f.Pattern) == "") {
		return fmt.Errorf("the pattern %q matches empty text, so it filters nothing", f.Pattern)
	}
	return err
}

// matcher looks up the owners, so it is for the node.
func (f Filter) matcher() (func(Process) bool, error) {
	pattern, err := regexp.Compile(f.Pattern)
	if err != nil {
		return nil, err
	}
	uids, err := uidsOf(f.Owners)
	return func(p Process) bool {
		// ps(1) shows the name as the kernel cut it, and users copy that.
		named := slices.Contains(f.Names, p.Name) || slices.Contains(f.Names, p.Name[:min(len(p.Name), shortName)])
		return (len(uids) == 0 || slices.Contains(uids, p.UID)) && (len(f.Names) == 0 || named) && pattern.Match(p.Command)
	}, err
}
