package shell

import (
	"cmp"
	"regexp"
	"slices"
	"sync"
)

// A text is what can be told of a line without running it. It is a guess, made to err
// on the side of holding a node.
type text struct {
	sets, uses    []string // variables; uses has those that the line has not set by then
	changesFolder bool
	safeAnywhere  bool // it is only pwd, or a cd that does not depend on where it starts
}

// The patterns are compiled on first use, since the agent shares this program.
var patterns = sync.OnceValue(func() (p struct{ variables, changesFolder, safeAnywhere *regexp.Regexp }) {
	p.variables = regexp.MustCompile(`\b(\w+)=|\b(?:for|read(?: -\w+)*) (\w+)|\$(\w+)|\$\{(\w+)[}#%/\[]|[;&|\n]`)
	p.changesFolder = regexp.MustCompile(`(^|[;&|{\n]|\b(then|do|else)\s)\s*(cd|pushd|popd)($|[\s;&|])`)
	p.safeAnywhere = regexp.MustCompile(`^\s*(pwd|cd|cd[ \t]+(["']?(/|\$HOME\b)|~($|[\w/]))[^;&|<>(\n` + "`" + `]*)\s*$`)
	return p
})

func read(line string) text {
	p := patterns()
	t := text{changesFolder: p.changesFolder.MatchString(line), safeAnywhere: p.safeAnywhere.MatchString(line)}
	done := 0 // how many of sets belong to commands that have ended
	for _, match := range p.variables.FindAllStringSubmatch(line, -1) {
		switch set, use := cmp.Or(match[1], match[2]), cmp.Or(match[3], match[4]); {
		case set != "":
			t.sets = append(t.sets, set)
		case use == "":
			done = len(t.sets)
		case !slices.Contains(t.sets[:done], use):
			t.uses = append(t.uses, use)
		}
	}
	return t
}
