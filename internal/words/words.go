// Package words keeps outside text from becoming more than text: a line of a message, or a word of a script.
package words

import (
	"strings"
	"unicode"
)

// longestLine is how many characters Line keeps.
const longestLine = 400

// Line makes one short line of what a node, a server or a program said. Each run of
// spaces and of characters that do not print becomes one space.
func Line(text string) string {
	if len(text) <= longestLine && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return text
	}
	gap := func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }
	var line []rune
	for word := range strings.FieldsFuncSeq(strings.ToValidUTF8(text, "?"), gap) {
		if line = append(append(line, []rune(word)...), ' '); len(line) > longestLine {
			break
		}
	}
	return strings.TrimSuffix(string(line[:min(len(line), longestLine)]), " ")
}

// Quote writes arguments so that sh reads each as one word, and expands nothing.
func Quote(arguments ...string) string {
	const bare = "abcdefghijklmnopqrstuvwxyz0123456789-_./:,@"
	quoted := make([]string, len(arguments))
	for i, word := range arguments {
		if quoted[i] = word; word == "" || strings.Trim(word, bare) != "" {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
