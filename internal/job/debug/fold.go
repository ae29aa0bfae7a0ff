package debug

import (
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// accidents matches what differs between ranks that are in the same situation, as a label
// and a number. It matches a quoted string too, so that nothing inside one is taken.
var accidents = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)'(?:\\.|")'|"(?:[^"\\\n]|\\.)*"|^\$(\d+) = |is \$(\d+) = |\b(?:process|LWP|pid|Thread) (\d+)\b|\b0x(0*[1-9a-f][0-9a-f]{5,})\b`)
})

// split cuts text into pieces, of which every second is an accident. If numbers in hex are
// data, only one that labels a line is.
func split(text string, hexIsData bool) (pieces []string) {
	const hexGroup = 8
	done := 0
	for _, match := range accidents().FindAllStringSubmatchIndex(text, -1) {
		for group := 2; group < len(match); group += 2 {
			from, to := match[group], match[group+1]
			if from < 0 || group == hexGroup && hexIsData && !labelsLine(text, match[0], to) {
				continue
			}
			pieces, done = append(pieces, text[done:from], text[from:to]), to
		}
	}
	return append(pieces, text[done:])
}

func labelsLine(text string, from, to int) bool {
	return (from == 0 || text[from-1] == '\n') && (strings.HasPrefix(text[to:], ":") || strings.HasPrefix(text[to:], " <"))
}

// fold joins the answers of single ranks that say the same, in the order of their first.
func fold(answers []Answer, hexIsData bool) (folded []Answer) {
	type key struct {
		state State
		stop  Stop
		name  string
		texts [3]string
	}
	texts := func(a *Answer) [3]*string { return [...]*string{&a.Text, &a.Value, &a.Error} }
	index := map[key]int{}
	var shared [][3][]string
	for _, a := range answers {
		k := key{state: a.State, stop: a.Stop, name: a.Name}
		k.stop.Frame.Module = path.Base(k.stop.Frame.Module)
		var pieces [3][]string
		for i, text := range texts(&a) {
			pieces[i] = split(*text, hexIsData)
			var shape []byte
			for j := 0; j < len(pieces[i]); j += 2 {
				shape = strconv.AppendQuote(shape, pieces[i][j])
			}
			k.texts[i] = string(shape)
		}
		at, seen := index[k]
		if !seen {
			index[k], folded, shared = len(folded), append(folded, a), append(shared, pieces)
			continue
		}
		folded[at].Ranks = append(folded[at].Ranks, a.Ranks...)
		for i := range pieces {
			for j, piece := range pieces[i] {
				if shared[at][i][j] != piece {
					shared[at][i][j] = "*"
				}
			}
		}
	}
	for at := range folded {
		for i, text := range texts(&folded[at]) {
			*text = strings.Join(shared[at][i], "")
		}
	}
	return folded
}
