package nodeset_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/nodeset"
)

func mustParse(t testing.TB, text string) nodeset.Set {
	t.Helper()
	set, err := nodeset.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestExpand(t *testing.T) {
	for text, want := range map[string]string{
		"n[8-11]":                    "n8 n9 n10 n11",
		"n[008-010]":                 "n008 n009 n010",
		"n[98-101/2,0]":              "n0 n98 n100",
		"n[01,1,001,00]":             "n1 n00 n01 n001",
		"n[01-100]&n[1,01,99-101]":   "n01 n99 n100",
		"n1[8-10]":                   "n18 n19 n110",
		"n0[1-2]0":                   "n010 n020",
		"n[1-2][0,5]":                "n10 n15 n20 n25",
		"[1-2]x[3-4]":                "1x3 1x4 2x3 2x4",
		"n[1-2]-ib,n[1-2],n":         "n n1 n2 n1-ib n2-ib",
		"n[1-3]!n2,n2&n[2-9]^n4":     "n2 n3 n4",
		"  n1 n2\n n[ 3, 4 ] ! n1\n": "n2 n3 n4",
		"n1!n1":                      "",
		"10.0.[0-1].1:22":            "10.0.0.1:22 10.0.1.1:22",
		"fe80::[9-10]%eth0":          "fe80::9%eth0 fe80::10%eth0",
		"[::[1-2]]:22,[::3]":         "::3 [::1]:22 [::2]:22",
		"nœud[1-2]":                  "nœud1 nœud2",
		"x1234567890123456789y[1]":   "x1234567890123456789y1",
	} {
		if got := strings.Join(slices.Collect(mustParse(t, text).All()), " "); got != want {
			t.Errorf("%q expands to %q, want %q", text, got, want)
		}
	}
}

func TestFoldWithoutExpanding(t *testing.T) {
	for _, c := range []struct {
		text, fold string
		count      int64
	}{
		{"n[1-1000000000]", "n[1-1000000000]", 1e9},
		{"n[1-1000000000]!n[5-999999999]", "n[1-4,1000000000]", 5},
		{"n[1-1000000000]&n[7-2000000000]", "n[7-1000000000]", 1e9 - 6},
		{"n[1-1000000000]^n[2-1000000001]", "n[1,1000000001]", 2},
		{"n1[000000000-999999999]", "n[1000000000-1999999999]", 1e9},
		{"r[1-1000000000]n[1-1000000000]!r1n1", "r1n[2-1000000000],r[2-1000000000]n[1-1000000000]", 1e18 - 1},
		{"n[0-999999999999999999]", "n[0-999999999999999999]", 1e18},
		{"a[1-99999/2]b[1-99999/2]&a[1-3]b[1-3]", "a[1,3]b[1,3]", 4},
		{"r1n[1-2]c1,r1n3c2,r2n[1-2]c1", "r[1-2]n[1-2]c1,r1n3c2", 5},
		{"n[01-99],n100", "n[01-99,100]", 100},
	} {
		set := mustParse(t, c.text)
		if set.String() != c.fold || int64(set.Len()) != c.count {
			t.Errorf("%s is %s with %d names, want %s with %d", c.text, set, set.Len(), c.fold, c.count)
		}
	}
}

func TestErrorsPointAtThePlace(t *testing.T) {
	// The | marks the place, and is no part of the text.
	for marked, cause := range map[string]string{
		"|":                                  "missing",
		"  |":                                "missing",
		"n1,|":                               "missing",
		"n1,|,n2":                            "missing",
		"|!n1":                               "missing",
		"n1&|^n2":                            "missing",
		"n[|5-3]":                            "backwards",
		"a,r[1-2]n[1,|10-9]":                 "backwards",
		"n|[1-":                              "not closed",
		"n|[1,m[2]":                          "not closed",
		"n1|]":                               "closes nothing",
		"n[1]|],m":                           "closes nothing",
		"n[|]":                               "want a range",
		"n[1,|]":                             "want a range",
		"n[|1-]":                             "want a range",
		"n[|-5]":                             "want a range",
		"n[|1-2-3]":                          "want a range",
		"n[|a-c]":                            "want a range",
		"n[|1:3]":                            "want a range",
		"n[|1–3]":                            "want a range",
		"n[|1 3]":                            "want a range",
		"n[|4/2]":                            "want a range",
		"n[|1-9/0]":                          "step of zero",
		"n[|1-010]":                          "padded differently",
		"n[|001-10]":                         "padded differently",
		"n|\x00":                             "cannot hold",
		"n|\xff":                             "cannot hold",
		"n1|\u00a0n2":                        "cannot hold",
		"n1,|@gpu":                           "cannot be used",
		"|n*":                                "cannot be used",
		"n[|1-1000000000/2]":                 "one by one",
		"n[1-1000000000]|0":                  "one by one",
		"n[|1-1000000000000000000]":          "18 digits",
		"n1000000000|[1000000000]":           "18 digits",
		"|a[1-9999999999]b[1-9999999999]":    "too many",
		strings.Repeat("x", 1024) + "|x,n1,": "longer than",
	} {
		_, err := nodeset.Parse(strings.Replace(marked, "|", "", 1))
		fault, ok := errors.AsType[*nodeset.Error](err)
		if !ok || fault.Offset != strings.Index(marked, "|") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %q at the mark", marked, err, cause)
		} else if strings.Contains(err.Error(), "\n") || len(err.Error()) > 200 {
			t.Errorf("%q: the error is not one short line: %v", marked, err)
		}
	}
}

func TestLongExpressions(t *testing.T) {
	const n = 50_000
	expression := func(format string) string {
		var text strings.Builder
		text.WriteString("n[1-1000000]")
		for i := 1; i <= n; i++ {
			fmt.Fprintf(&text, format, 2*i)
		}
		return text.String()
	}
	for format, want := range map[string]int{",m[%d]": 1e6 + n, "!n%d": 1e6 - n, ",r%dn[1-%[1]d]": 1e6 + n*(n+1)} {
		if got := mustParse(t, expression(format)).Len(); got != want {
			t.Errorf("%s, repeated: %d names, want %d", format, got, want)
		}
	}
	_, err := nodeset.Parse("n[1-999999/2]" + strings.Repeat("^n2", 1000))
	if err == nil || !strings.Contains(err.Error(), "too intricate") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestGroups(t *testing.T) {
	site := groups{
		"*": "n[1-12],login", "none": " ", "g1": "n1 n2\nn3", "g2": "@g1!n1,@none", "both": "@g1,@g2",
		"rack:*": "@a,@b", "rack:a": "r1", "rack:b": "r2", "rack:g1": "@a",
		"self": "n1,@self", "into": "@ping", "ping": "@pong", "pong": "@ping", "bad": "n[2-1]", "outer": "@bad",
	}
	for text, want := range map[string]string{
		"@none":       "",
		"@g2":         "n[2-3]",
		"@g[1-2]":     "n[1-3]",
		"@both^@g2":   "n1",
		"@rack:g1":    "r1",
		"@rack:*":     "r[1-2]",
		"@*!n?":       "login,n[10-12]",
		"n[1-2]*":     "n[1-2,10-12]",
		"@@&g[1-5]":   "g[1-2]",
		"@self":       `"@self", column 1: a group contains itself: @self -> @self`,
		"n1,@into":    `"n1,@into", column 4: a group contains itself: @ping -> @pong -> @ping`,
		"@outer":      `"@outer", column 1: in group @bad: "n[2-1]", column 3: the range "2-1" runs backwards`,
		"@g3":         `"@g3", column 1: no group g3`,
		"@":           `"@", column 1: the group has no name`,
		"m*":          `"m*", column 1: the wildcard matches no node`,
		"@[1-9]00000": `"@[1-9]00000", column 1: no group 100000`,
	} {
		set, err := nodeset.ParseWith(text, site)
		got := set.String()
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

func TestSharedGroupsAreReadOnce(t *testing.T) {
	site := groups{"g80": "n1"}
	for i := range 80 {
		site[fmt.Sprint("g", i)] = fmt.Sprintf("@g%d,@g%[1]d", i+1)
	}
	if set, err := nodeset.ParseWith("@g0", site); err != nil || set.String() != "n1" {
		t.Errorf("got %s, %v", set, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"r[1-3]n[08-12/2]!r2n10", "[::[1-2]]:22^a1[0,5]0", "n1 n2&n[1-"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		set, err := nodeset.Parse(text)
		if err != nil || set.Len() == 0 {
			return
		}
		if again := mustParse(t, set.String()); again.SymmetricDifference(set).Len() != 0 {
			t.Errorf("%q folds to %q, which is %q", text, set, again)
		}
		if set.Len() > 1000 {
			return
		}
		names := slices.Collect(set.All())
		if len(names) != set.Len() || !set.Contains(names[0]) || nodeset.Of(names...).String() != set.String() {
			t.Errorf("%q folds to %q, but its %d names to %q", text, set, len(names), nodeset.Of(names...))
		}
	})
}
