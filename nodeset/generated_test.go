package nodeset_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/nodeset"
)

// A sample is an expression and its names, worked out with no help from nodeset.
type sample struct {
	text  string
	names map[string]bool
}

func (s sample) sorted() []string { return slices.Sorted(maps.Keys(s.names)) }

func randomBracket(r *rand.Rand) (text string, numbers []string) {
	var ranges []string
	for range 1 + r.IntN(2) {
		lo, width, step := []int{0, 6, 96}[r.IntN(3)]+r.IntN(4), []int{1, 1, 1, 3}[r.IntN(4)], 1+r.IntN(4)/3
		hi := lo + r.IntN(5)
		ranges = append(ranges, fmt.Sprintf("%0*d-%0*d/%d", width, lo, width, hi, step))
		for n := lo; n <= hi; n += step {
			numbers = append(numbers, fmt.Sprintf("%0*d", width, n))
		}
	}
	return "[" + strings.ReplaceAll(strings.Join(ranges, ","), "/1", "") + "]", numbers
}

// randomTerm puts a bracket at each # of shape.
func randomTerm(r *rand.Rand, shape string) (text string, names []string) {
	text, names = shape, []string{shape}
	for strings.Contains(text, "#") {
		bracket, numbers := randomBracket(r)
		text = strings.Replace(text, "#", bracket, 1)
		var filled []string
		for _, name := range names {
			for _, number := range numbers {
				filled = append(filled, strings.Replace(name, "#", number, 1))
			}
		}
		names = filled
	}
	return text, names
}

// randomSample draws its terms from only two shapes, so that they overlap.
func randomSample(r *rand.Rand, prefix string, shapes []string) sample {
	s := sample{names: map[string]bool{}}
	two := []string{shapes[r.IntN(len(shapes))], shapes[r.IntN(len(shapes))]}
	for i := range 1 + r.IntN(6) {
		text, names := randomTerm(r, prefix+two[r.IntN(4)/3])
		op := ","
		if i > 0 {
			op = string(",,,!!&^^"[r.IntN(8)])
			s.text += op
		}
		s.text += text
		s.names = combine(s.names, op, names)
	}
	return s
}

func combine(left map[string]bool, op string, right []string) map[string]bool {
	result := map[string]bool{}
	for _, name := range slices.AppendSeq(slices.Clone(right), maps.Keys(left)) {
		a, b := left[name], slices.Contains(right, name)
		if op == "," || op == "!" && a && !b || op == "&" && a && b || op == "^" && a != b {
			result[name] = true
		}
	}
	return result
}

func checkNames(t *testing.T, what string, set nodeset.Set, want []string) {
	t.Helper()
	if got := slices.Sorted(set.All()); !slices.Equal(got, want) || set.Len() != len(want) {
		t.Fatalf("%s: got %d names %v, want %v", what, set.Len(), got, want)
	}
}

func TestAgainstPlainSets(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	shapes := []string{"n#", "n#-ib", "login", "r#n#", "r#n7", "a#b#c#", "n1#", "n#0", "n##", "10.0.#.#", "[::#]:#"}
	previous, previousSet := sample{}, nodeset.Set{}
	for range 1000 {
		s := randomSample(r, "", shapes)
		want, set := s.sorted(), mustParse(t, s.text)
		checkNames(t, s.text, set, want)
		if len(want) > 0 {
			checkNames(t, "the fold of "+s.text, mustParse(t, set.String()), want)
		}

		shuffled := slices.Concat(want, want[:len(want)/2])
		r.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		if got := nodeset.Of(shuffled...); got.String() != set.String() {
			t.Fatalf("%s folds to %s, but its names to %s", s.text, set, got)
		}

		for op, got := range map[string]nodeset.Set{
			",": previousSet.Union(set), "!": previousSet.Difference(set),
			"&": previousSet.Intersection(set), "^": previousSet.SymmetricDifference(set),
		} {
			checkNames(t, previous.text+" "+op+" "+s.text, got, sample{names: combine(previous.names, op, want)}.sorted())
		}
		for _, name := range slices.Concat(want, previous.sorted()) {
			if set.Contains(name) != s.names[name] {
				t.Fatalf("%s: Contains(%s) is %v", s.text, name, set.Contains(name))
			}
		}
		previous, previousSet = s, set
	}
}

func TestOfTakesAnyName(t *testing.T) {
	names := []string{"\x00", "%s", "0", "00", "@g", "a,b", "n0000000000000000000", "n0000000000000000000x0", "n[1-2]", "\xff1"}
	checkNames(t, "odd names", nodeset.Of(append(names, "")...), names)
}

// clusterShell runs the installed nodeset on all the sets at once.
func clusterShell(t *testing.T, option string, sets ...string) string {
	t.Helper()
	if _, err := exec.LookPath("nodeset"); err != nil && os.Getenv("CI") == "" {
		t.Skip("ClusterShell's nodeset is not installed")
	}
	cmd := exec.CommandContext(t.Context(), "nodeset", option)
	cmd.Stdin, cmd.Stderr = strings.NewReader(strings.Join(sets, "\n")+"\n"), t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(out))
}

// samples returns expressions with a prefix each, so that in a union of them
// all, one cannot hide a fault in another.
func samples(count int, shapes ...string) []string {
	r := rand.New(rand.NewPCG(3, 4))
	texts := make([]string, count)
	for i := range texts {
		texts[i] = randomSample(r, fmt.Sprintf("%c%c.", 'a'+i/26, 'a'+i%26), shapes).text
	}
	return texts
}

func unionOf(t *testing.T, texts []string) nodeset.Set {
	var b nodeset.Builder
	for _, text := range texts {
		b.AddSet(mustParse(t, text))
	}
	return b.Set()
}

func TestOneDimensionMatchesClusterShellExactly(t *testing.T) {
	texts := append(samples(400, "n#", "n#-ib", "n-#", "login", "n"), "x1[0-5]", "y0[1-3]", "z[8-12]00", "w[01-99,100,9]")
	set := unionOf(t, texts)
	for option, ours := range map[string]string{
		"--fold":   set.String(),
		"--expand": strings.Join(slices.Collect(set.All()), " "),
		"--count":  fmt.Sprint(set.Len()),
	} {
		if theirs := clusterShell(t, option, texts...); ours != theirs {
			t.Errorf("%s:\nours   %s\ntheirs %s", option, ours, theirs)
		}
	}
}

// Several dimensions can be folded in many ways, so each side reads the other's.
func TestSeveralDimensionsAgreeWithClusterShell(t *testing.T) {
	texts := samples(80, "r#n#", "r#n7", "a#b#c#", "10.0.#.#")
	set := unionOf(t, texts)
	checkNames(t, "their fold", mustParse(t, clusterShell(t, "--fold", texts...)), slices.Sorted(set.All()))
	checkNames(t, "our fold", set, slices.Sorted(strings.FieldsSeq(clusterShell(t, "--expand", set.String()))))
}
