package wildcard

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMatchAgreesWithRegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`[ab*?]{0,5}`).Draw(t, "pattern")
		name := rapid.StringMatching(`[ab]{0,5}`).Draw(t, "name")
		want := regexp.MustCompile("^" + strings.NewReplacer("*", ".*", "?", ".").Replace(pattern) + "$").MatchString(name)
		if got := Match(pattern, name); got != want {
			t.Fatalf("got %v", got)
		}
	})
}

func TestNegationWinsAndNeverMatchesAlone(t *testing.T) {
	for list, want := range map[string]bool{"n*": true, "n* !n2": true, "n* !n1": false, "!n1 n*": false, "!n2": false, "N1": false} {
		if got := MatchList(strings.Fields(list), "n1"); got != want {
			t.Errorf("%s: got %v", list, got)
		}
	}
}
