package farm

import (
	"errors"
	"path"
	"slices"
	"strings"
)

// A place is what surrounds a point in a shell line.
type place int

const (
	open place = iota
	singleQuotes
	dollarQuotes // $'...'
	doubleQuotes
	backquotes
	brackets
	arithmetic
	comment
)

// A reader follows a shell line far enough to say how a variable is written at each
// point, so that it gives one piece of text. Should it lose its way, the value could
// be split into words, but still would not be run.
type reader struct {
	places       []place
	last         byte // zero if it was escaped
	escaped      bool
	hereDocument bool // one was announced
	inDocument   bool

	word []byte
	command
}

// A command is what a reader knows of the words since the last ; or the like.
type command struct {
	begun                           bool // its program has been named
	inShellOptions, optionValueNext bool

	inner     *reader // for the word that a shell will read as its own line
	depth     int     // how many places surround that word
	evaluates bool    // inner reads all the words, as eval does
}

func (r *reader) in() place {
	if len(r.places) == 0 {
		return open
	}
	return r.places[len(r.places)-1]
}

func (r *reader) enter(p place) { r.places = append(r.places, p) }
func (r *reader) leave()        { r.places = r.places[:len(r.places)-1] }

func (r *reader) closed() bool {
	return r.inDocument || !r.escaped && (r.in() == open || len(r.places) == 1 && r.in() == comment)
}

// takesPlaceholder is false for \{} and ${#}, and in a comment.
func (r *reader) takesPlaceholder() bool {
	return r.inDocument || !r.escaped && r.in() != comment && (r.last != '$' || r.in() == singleQuotes && r.inner == nil)
}

func (r *reader) read(c byte) {
	in, last := r.in(), r.last
	r.last = c
	switch {
	case r.inDocument:
	case r.escaped:
		if in == doubleQuotes && strings.IndexByte("$`\"\\\n", c) < 0 {
			r.keep('\\')
		}
		r.keep(c)
		r.escaped, r.last = false, 0
	case in == comment:
		if c == '\n' {
			r.leave()
			r.read(c)
		}
	case c == '\'' && (in == singleQuotes || in == dollarQuotes), c == '"' && in == doubleQuotes, c == '`' && in == backquotes:
		r.leave()
	case in == singleQuotes:
		r.keep(c)
	case c == '\\':
		r.escaped = true
	case in == dollarQuotes:
		r.keep(c)
	case c == '`':
		r.enter(backquotes)
		r.endWord(true)
	case c == '(' && (in != doubleQuotes || last == '$'):
		if last == '(' || in == arithmetic && last != '$' {
			r.enter(arithmetic)
		} else {
			r.enter(brackets)
		}
		r.endWord(true)
	case in == doubleQuotes:
		r.keep(c)
	default:
		r.readUnquoted(c, last)
	}
}

func (r *reader) readUnquoted(c, last byte) {
	switch in := r.in(); {
	case c == '\'' && last == '$':
		r.enter(dollarQuotes)
	case c == '\'':
		r.enter(singleQuotes)
	case c == '"':
		r.enter(doubleQuotes)
	case c == ')' && (in == brackets || in == arithmetic):
		r.leave()
	case c == ')': // after a pattern of a case
		r.endWord(true)
	case c == '#' && in != arithmetic && len(r.word) == 0 && strings.IndexByte("\x00 \t\n;&|", last) >= 0:
		r.enter(comment)
	case c == '<' && last == '<' && in != arithmetic:
		r.hereDocument = !r.hereDocument // <<< is none
	case strings.IndexByte(" \t<>;&|\n", c) >= 0:
		r.endWord(strings.IndexByte(";&|\n", c) >= 0)
		r.inDocument = c == '\n' && r.hereDocument
	default:
		r.keep(c)
	}
}

// keep takes a character that stays in the word when the quotes are gone.
func (r *reader) keep(c byte) {
	r.word = append(r.word, c)
	if r.inner != nil && r.atInnerLevel() {
		r.inner.read(c)
	}
}

var (
	shells = []string{"sh", "dash", "ash", "bash", "ksh", "zsh", "$SHELL", "${SHELL}", "$BASH", "${BASH}"}
	// openers are followed by a command.
	openers = []string{"if", "then", "elif", "else", "while", "until", "do", "{", "!", "time", "command", "builtin"}
)

// endWord looks out for "eval LINE" and "trap LINE", and for "sh -c LINE" even behind a program such as nice.
func (r *reader) endWord(endsCommand bool) {
	word := string(r.word)
	r.word = nil
	option := strings.HasPrefix(word, "-") || strings.HasPrefix(word, "+")
	switch {
	case r.inner != nil && len(r.places) > r.depth: // in a substitution within its line
		return
	case endsCommand:
		r.command = command{}
		return
	case word == "":
		return
	case r.evaluates:
		r.inner.read(' ')
	case r.inShellOptions && (option || r.optionValueNext):
		r.optionValueNext = option && strings.HasSuffix(strings.ToLower(word), "o")
		if r.inner != nil || option && !strings.HasPrefix(word, "--") && strings.Contains(word, "c") {
			r.inner, r.depth = &reader{}, len(r.places)
		}
	case word == "eval" && !r.begun:
		r.inner, r.depth, r.evaluates = &reader{}, len(r.places), true
	case word == "trap" && !r.begun:
		r.inner, r.depth, r.inShellOptions = &reader{}, len(r.places), true
	default:
		r.inner, r.inShellOptions = nil, r.inner == nil && slices.Contains(shells, path.Base(word))
	}
	r.begun = r.begun || !slices.Contains(openers, word) && !strings.Contains(word, "=")
}

// atInnerLevel is false within a substitution, which this shell carries out first.
func (r *reader) atInnerLevel() bool {
	return !slices.ContainsFunc(r.places[min(r.depth, len(r.places)):], func(p place) bool { return p >= backquotes })
}

// refer returns the text that gives a variable's value here.
func (r *reader) refer(variable string) (reference string, calculates bool, err error) {
	r.last, r.word = '}', append(r.word, '?')
	reference, calculates = `"${`+variable+`}"`, slices.Contains(r.places, arithmetic)
	switch {
	case r.inDocument:
		return "", false, errors.New("in a here-document")
	case r.inner != nil && !r.atInnerLevel():
		return "", false, errors.New("in a substitution whose result a shell will run")
	case r.inner != nil:
		// That shell gets the reference and not the value. The ? stops it if sudo or the like dropped the variable.
		reference, calculates, err = r.inner.refer(strings.TrimSuffix(variable, "?") + "?")
		reference = "'" + strings.ReplaceAll(reference, "'", `'"'"'`) + "'"
		if r.in() == doubleQuotes {
			reference = `"` + reference + `"`
		}
	case r.in() == doubleQuotes, r.in() == arithmetic:
		reference = "${" + variable + "}"
	}
	switch r.in() {
	case singleQuotes:
		reference = "'" + reference + "'"
	case dollarQuotes:
		reference = "'" + reference + "$'"
	}
	return reference, calculates, err
}
