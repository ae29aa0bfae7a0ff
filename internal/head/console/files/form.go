package files

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

// A form is how a text is stored.
type form struct {
	Encoding string `json:"encoding"`
	// LineEnd is lf also for a file that mixes them, whose carriage returns then stay in the text.
	LineEnd string `json:"line_end"`
}

type namedEncoding struct {
	name string
	encoding.Encoding
}

// A file has the first of these that gives its bytes back exactly. The last always does.
var encodings = []namedEncoding{
	{"utf-8-bom", unicode.UTF8BOM},
	{"utf-8", unicode.UTF8},
	{"utf-16le", unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM)},
	{"utf-16be", unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM)},
	{"windows-1252", charmap.Windows1252},
	{"iso-8859-1", charmap.ISO8859_1},
}

var lineEnds = map[string]string{"lf": "\n", "crlf": "\r\n", "cr": "\r"}

// Decode returns a file's text with \n between its lines, or false if it is binary.
func Decode(content []byte) (text string, isText bool) {
	text, _, isText = decode(content)
	return text, isText
}

func decode(content []byte) (text string, f form, isText bool) {
	f = form{"utf-8", "lf"}
	for _, e := range encodings {
		decoded, err := e.NewDecoder().Bytes(content)
		if again, _ := e.NewEncoder().Bytes(decoded); err == nil && len(content) > 0 && bytes.Equal(again, content) {
			text, f.Encoding = string(decoded), e.name
			break
		}
	}
	feeds, returns := strings.Count(text, "\n"), strings.Count(text, "\r")
	if returns > 0 && feeds == 0 {
		f.LineEnd = "cr"
	} else if returns > 0 && feeds == returns && feeds == strings.Count(text, "\r\n") {
		f.LineEnd = "crlf"
	}
	isBinary := strings.Contains(text, "\x00") || !utf8.Valid(content) && strings.ContainsAny(text, "\x01\x02\x03\x04\x05\x06")
	return strings.ReplaceAll(text, lineEnds[f.LineEnd], "\n"), f, !isBinary
}

func (f form) encode(text string) ([]byte, error) {
	at := slices.IndexFunc(encodings, func(e namedEncoding) bool { return e.name == f.Encoding })
	end, known := lineEnds[f.LineEnd]
	if at < 0 || !known {
		return nil, api.Errorf(http.StatusBadRequest, "there is no encoding %.40q with line ends %.40q", f.Encoding, f.LineEnd)
	}
	if narrow, isNarrow := encodings[at].Encoding.(*charmap.Charmap); isNarrow {
		for i, r := range text {
			if _, fits := narrow.EncodeRune(r); !fits {
				return nil, api.Errorf(http.StatusNotAcceptable, "line %d has %q, which this file's encoding, %s, cannot hold", 1+strings.Count(text[:i], "\n"), r, f.Encoding)
			}
		}
	}
	if f.LineEnd != "lf" {
		text = strings.NewReplacer("\r\n", end, "\n", end).Replace(text)
	}
	return encodings[at].NewEncoder().Bytes([]byte(text))
}
