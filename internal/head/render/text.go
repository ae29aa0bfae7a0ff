package render

import (
	"fmt"
	"path"
	"strings"

	"github.com/huddle-hpc/huddle/internal/bundle"
)

// mark opens each file. On the head it also tells Huddle's files from the site's, so it must stay as it is.
const mark = "# Made by huddle-head from cluster.yaml. Changes here are lost.\n"

// A text is the content of a file that has comments.
type text []byte

func lines(all ...string) text { return text(mark + strings.Join(append(all, ""), "\n")) }

func (t *text) line(format string, args ...any) { *t = append(fmt.Appendf(*t, format, args...), '\n') }

// plain is a file that is read anew at each use.
func plain(path string, data []byte) bundle.File {
	return bundle.File{Path: path, Data: data, Mode: 0o644}
}

// live is a file that a command puts into effect.
func live(path string, data []byte, then, gone string) bundle.File {
	return bundle.File{Path: path, Data: data, Mode: 0o644, Then: then, Gone: gone}
}

// atBoot is a file that only a boot puts into effect.
func atBoot(path string, data []byte) bundle.File {
	return bundle.File{Path: path, Data: data, Mode: 0o644, Reboot: true}
}

var unitEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "$", "$$", "\n", `\n`, "\r", `\r`)

// unitWord is an argument in a unit's command.
func unitWord(word string) string { return `"` + unitEscapes.Replace(word) + `"` }

// unitName does what systemd-escape --path does.
func unitName(place string) string {
	var name []byte
	for i, c := range []byte(strings.Trim(path.Clean(place), "/")) {
		switch {
		case c == '/':
			name = append(name, '-')
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == ':', c == '_', c == '.' && i > 0:
			name = append(name, c)
		default:
			name = fmt.Appendf(name, `\x%02x`, c)
		}
	}
	return string(name)
}
