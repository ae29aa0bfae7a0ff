package nodeset_test

import (
	"fmt"
	"maps"
	"slices"

	"github.com/huddle-hpc/huddle/nodeset"
)

func ExampleParse() {
	set, err := nodeset.Parse("r[1-2]n[08-10]!r2n09")
	if err != nil {
		panic(err)
	}
	fmt.Println(set.Len(), slices.Collect(set.All()))

	_, err = nodeset.Parse("login,n[5-3]")
	fmt.Println(err)
	// Output:
	// 5 [r1n08 r1n09 r1n10 r2n08 r2n10]
	// "login,n[5-3]", column 9: the range "5-3" runs backwards
}

func ExampleOf() {
	fmt.Println(nodeset.Of("n3", "login", "n1", "n10", "n2"))
	// Output: login,n[1-3,10]
}

func ExampleSet_Difference() {
	all, _ := nodeset.Parse("n[1-1000000000]")
	up := all.Difference(nodeset.Of("n13"))
	fmt.Println(up, up.Len(), up.Contains("n13"))
	// Output: n[1-12,14-1000000000] 999999999 false
}

func ExampleBuilder() {
	var b nodeset.Builder
	for rack := 1; rack <= 5; rack++ {
		for node := 1; node <= 8; node++ {
			b.Add(fmt.Sprintf("r%dn%02d", rack, node))
		}
	}
	fmt.Println(b.Set())
	// Output: r[1-5]n[01-08]
}

// groups resolves from a map whose keys are "group" or "source:group".
type groups map[string]string

func (g groups) Members(source, group string) (string, error) {
	if source != "" {
		group = source + ":" + group
	}
	text, ok := g[group]
	if !ok {
		return "", fmt.Errorf("no group %s", group)
	}
	return text, nil
}

func (g groups) Groups(string) ([]string, error) { return slices.Collect(maps.Keys(g)), nil }

func ExampleParseWith() {
	site := groups{"compute": "n[1-64]", "gpu": "n[61-64]", "cpu": "@compute!@gpu"}
	fmt.Println(nodeset.ParseWith("@cpu&n[50-99]", site))
	// Output: n[50-60] <nil>
}
