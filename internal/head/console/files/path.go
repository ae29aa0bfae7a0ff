package files

import (
	"net/http"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
)

// JSON carries only Unicode, so a byte of a name that is not UTF-8 travels as this plus the byte.
const strayBytes = 0xEF00

func standsForByte(r rune) bool { return r >= strayBytes+0x80 && r <= strayBytes+0xFF }

// Spell returns a name as the API writes it. Resolve reads it back, whatever its bytes.
func Spell(name string) string {
	var out strings.Builder
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		if r == utf8.RuneError && size == 1 || standsForByte(r) {
			r, size = strayBytes+rune(name[0]), 1
		}
		out.WriteRune(r)
		name = name[size:]
	}
	return out.String()
}

func unspell(name string) string {
	var out strings.Builder
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		if standsForByte(r) {
			out.WriteByte(byte(r - strayBytes))
		} else {
			out.WriteString(name[:size])
		}
		name = name[size:]
	}
	return out.String()
}

// Resolve turns a path of the API into an absolute one. It takes a path relative to the home,
// where "" is the home itself, or an absolute one that begins with the home.
func Resolve(d *desk.Desk, path string) (string, error) {
	place := filepath.Clean(unspell(path))
	if !filepath.IsAbs(place) {
		place = filepath.Join(d.Settings().Home, place)
	}
	if _, inside := Relative(d, place); !inside || strings.Contains(place, "\x00") {
		return "", api.Errorf(http.StatusForbidden, "%.300q is not in your home; to reach another folder, make a symbolic link to it there", path)
	}
	return place, nil
}

// Relative turns an absolute path into one of the API, if it is in the home.
func Relative(d *desk.Desk, place string) (path string, inside bool) {
	path, err := filepath.Rel(d.Settings().Home, place)
	if err == nil && !filepath.IsLocal(path) { // the home may be a link, which programs such as Slurm resolve
		resolved, _ := filepath.EvalSymlinks(d.Settings().Home)
		path, err = filepath.Rel(resolved, place)
	}
	if err != nil || !filepath.IsLocal(path) {
		return "", false
	} else if path == "." {
		return "", true
	}
	return Spell(path), true
}
