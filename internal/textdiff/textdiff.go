// Package textdiff shows which lines of a text changed.
package textdiff

import (
	"bytes"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/rogpeppe/go-internal/diff"
)

// Unified is as diff -u, and empty for equal texts.
//
// It takes the shorter of two diffs. The first is the best there is up to about fifty changes,
// and past them calls all that lies between changed. The second has no such limit, but needs
// lines that occur only once.
func Unified(oldTitle, newTitle, before, after string) string {
	exact := udiff.Unified(oldTitle, newTitle, before, after)
	if strings.Count(exact, "\n") < 100 {
		return exact
	}
	_, anchored, _ := bytes.Cut(diff.Diff(oldTitle, []byte(before), newTitle, []byte(after)), []byte{'\n'})
	if len(anchored) < len(exact) {
		return string(anchored)
	}
	return exact
}
