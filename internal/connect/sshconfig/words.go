package sshconfig

import (
	"errors"
	"strings"
)

const blanks = " \t\r\n"

// cutKeyword splits a line at the blanks or equals sign after its first word.
// The keyword is empty for a comment or a blank line.
func cutKeyword(line string) (keyword, rest string) {
	line = strings.TrimLeft(strings.TrimRight(line, blanks+"\f"), blanks)
	end := strings.IndexAny(line, blanks+"=")
	if end < 0 {
		end = len(line)
	}
	keyword = strings.Trim(line[:end], `"`)
	if strings.HasPrefix(keyword, "#") {
		return "", ""
	}
	rest = strings.TrimPrefix(strings.TrimLeft(line[end:], blanks), "=")
	return keyword, strings.TrimLeft(rest, blanks)
}

// splitWords undoes quotes and backslashes, and stops at a word that starts with #.
func splitWords(text string) ([]string, error) {
	var words []string
	for {
		text = strings.TrimLeft(text, " \t")
		if text == "" || text[0] == '#' {
			return words, nil
		}
		word, rest, err := cutWord(text)
		if err != nil {
			return nil, err
		}
		words, text = append(words, word), rest
	}
}

func cutWord(text string) (word, rest string, err error) {
	var out []byte
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text) && escapable(text[i+1], quote):
			i++
			out = append(out, text[i])
		case quote == 0 && (c == ' ' || c == '\t'):
			return string(out), text[i:], nil
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case c == quote:
			quote = 0
		default:
			out = append(out, c)
		}
	}
	if quote != 0 {
		return "", "", errors.New("a quote is not closed")
	}
	return string(out), "", nil
}

func escapable(c, quote byte) bool {
	return c == '"' || c == '\'' || c == '\\' || c == ' ' && quote == 0
}
