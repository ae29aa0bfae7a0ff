package report

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/spool"
	"github.com/huddle-hpc/huddle/internal/textdiff"
)

// maxDiff is the largest output that is compared line by line, in memory.
const maxDiff = 1 << 20

func writeDifferences(out *bufio.Writer, groups []*group) error {
	if len(groups) == 0 {
		return nil
	}
	usual := slices.MaxFunc(groups, func(a, b *group) int { return len(a.nodes) - len(b.nodes) })
	title := usual.title()
	for _, odd := range groups {
		if odd == usual {
			continue
		}
		if max(usual.output.Len(), odd.output.Len()) > maxDiff {
			line, err := firstDifference(usual.output, odd.output)
			if err != nil {
				return err
			}
			fmt.Fprintf(out, "--- %s\n+++ %s\nFirst difference in line %d. Outputs over %d MiB are not compared further; use --outdir.\n",
				title, odd.title(), line, maxDiff>>20)
			continue
		}
		var before, after strings.Builder
		_, beforeErr := usual.output.WriteTo(&before)
		_, afterErr := odd.output.WriteTo(&after)
		if err := cmp.Or(beforeErr, afterErr); err != nil {
			return err
		}
		out.WriteString(textdiff.Unified(title, odd.title(), before.String(), after.String()))
	}
	return nil
}

func firstDifference(a, b *spool.Buffer) (line int, err error) {
	left, right := make([]byte, 64<<10), make([]byte, 64<<10)
	for offset := int64(0); ; offset += int64(len(left)) {
		n, leftErr := a.ReadAt(left, offset)
		m, rightErr := b.ReadAt(right, offset)
		for _, err := range []error{leftErr, rightErr} {
			if err != nil && !errors.Is(err, io.EOF) {
				return 0, err
			}
		}
		same := 0
		for same < min(n, m) && left[same] == right[same] {
			same++
		}
		if line += bytes.Count(left[:same], []byte{'\n'}); same < len(left) {
			return line + 1, nil
		}
	}
}
