package packages

import (
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/words"
)

//go:embed manage.sh
var manage string

// newWork names a folder for one change, on a node or in an image.
func newWork() string { return "/var/cache/huddle-packages/" + rand.Text() }

// script calls a step of manage.sh, for a shell to read. given are files to keep as they are.
func script(work string, given []string, step string, args ...string) string {
	text := fmt.Sprintf("work=%s given=%s script=%s\neval \"$script\"\n", words.Quote(work), words.Quote(strings.Join(given, "\n")), words.Quote(manage))
	for _, arg := range args {
		step += " " + words.Quote(arg)
	}
	return text + step + " </dev/null\n"
}

var (
	// complaint finds the lines in which apt, dpkg and dnf give a cause.
	complaint = regexp.MustCompile(`^(E: |W: Failed to fetch|dpkg: error|[Ee]rror:|No match for| *- nothing provides| .*Depends: .* but )`)
	login     = regexp.MustCompile(`://[^/\s]+@`)
)

// cause picks the reason for a failure from all that a step printed.
func cause(printed, work, otherwise string) error {
	lines := strings.FieldsFunc(printed, func(r rune) bool { return r == '\n' || r == '\r' })
	causes := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !complaint.MatchString(line) })
	if len(causes) == 0 {
		causes = slices.Concat(lines[max(0, len(lines)-2):], []string{otherwise})
	}
	if len(causes) > 3 {
		causes = append(causes[:2], causes[len(causes)-1])
	}
	for i, line := range causes {
		line = strings.ReplaceAll(strings.TrimPrefix(line, "E: "), work+"/", "")
		causes[i] = fmt.Sprintf("%.300s", login.ReplaceAllString(strings.Join(strings.Fields(line), " "), "://"))
	}
	return errors.New(strings.Join(causes, "; "))
}
