package hosts

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
)

const (
	stdinPath   = "-"
	maxTextSize = 256 << 20
)

// file returns the text of a file or of stdin, and the name for it in errors.
func (r *reader) file(path string) (name, text string, err error) {
	if path != stdinPath {
		text, err = ReadFile(path)
		return path, text, err
	}
	if r.stdin == nil {
		return "", "", errors.New("standard input can be named only once, and only in -w, -x or --hostfile")
	}
	text, err = readText("stdin", r.stdin)
	r.stdin = nil
	return "stdin", text, err
}

// ReadFile returns a text file as people save it, made plain as readText does.
func ReadFile(path string) (string, error) {
	if path == "" {
		return "", errors.New("the file name is empty")
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return readText(path, f)
}

// readText returns text with no byte-order mark and with Unix line ends.
func readText(name string, r io.Reader) (string, error) {
	var all strings.Builder
	size, err := io.Copy(&all, io.LimitReader(r, maxTextSize+1))
	text := strings.TrimPrefix(all.String(), "\ufeff")
	switch {
	case err != nil:
		return "", err
	case strings.Contains(text, "\x00"):
		return "", fmt.Errorf("%s: not UTF-8 text (it may be UTF-16)", name)
	case size > maxTextSize:
		return "", fmt.Errorf("%s: larger than %d MiB", name, maxTextSize>>20)
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"), nil
}

// Lines yields each line with its number, less any comment.
func Lines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(text) {
			number++
			if line, _, _ = strings.Cut(line, "#"); !yield(number, line) {
				return
			}
		}
	}
}

// words splits a line at white space, and drops the commas of "n1, n2,".
func words(line string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for word := range strings.FieldsSeq(line) {
			if word = strings.Trim(word, ","); word != "" && !yield(word) {
				return
			}
		}
	}
}

func withoutComments(text string) string {
	var kept []string
	for _, line := range Lines(text) {
		kept = append(kept, strings.TrimSpace(line))
	}
	return strings.TrimSpace(strings.Join(kept, " "))
}
