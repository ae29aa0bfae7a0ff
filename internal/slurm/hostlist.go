package slurm

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// namesAtOnce keeps a list within the length of an argument.
const namesAtOnce = 1000

// HostList rewrites a folded set of names for Slurm, which before 23.11 reads no text after the last range.
func HostList(folded string) string { return strings.Join(hostItems(folded), ",") }

func hostItems(folded string) (list []string) {
	tailed := regexp.MustCompile(`^(.*)\[([\d,-]+)\]([^\[\]]+)$`)
	var add func(item string)
	add = func(item string) {
		parts := tailed.FindStringSubmatch(item)
		if parts == nil {
			list = append(list, item)
			return
		}
		for span := range strings.SplitSeq(parts[2], ",") {
			first, last, _ := strings.Cut(span, "-")
			for i := whole(first); i <= whole(cmp.Or(last, first)); i++ {
				add(fmt.Sprintf("%s%0*d%s", parts[1], len(first), i, parts[3]))
			}
		}
	}
	for _, item := range regexp.MustCompile(`(?:[^,\[]|\[[^\]]*\])+`).FindAllString(folded, -1) {
		add(item)
	}
	return list
}
