package top

import (
	"iter"
	"strings"
)

// The keys that are not characters.
const (
	up, down, left, right = "up", "down", "left", "right"
	pageUp, pageDown      = "page up", "page down"
	home, end             = "home", "end"
	enter, back           = "enter", "back"
)

// keys splits what one read gave. A terminal sends a sequence in one piece, so an
// escape with nothing after it is the key.
func keys(typed string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for typed != "" {
			key, size := typed[:1], 1
			switch {
			case strings.HasPrefix(typed, "\x1b["), strings.HasPrefix(typed, "\x1bO"):
				size = min(len(typed), len(typed)-len(strings.TrimLeft(typed[2:], "0123456789;"))+1)
				key = map[string]string{
					"A": up, "B": down, "C": right, "D": left, "5~": pageUp, "6~": pageDown,
					"H": home, "1~": home, "7~": home, "F": end, "4~": end, "8~": end,
				}[typed[2:size]]
			case key == "\r", key == "\n":
				key = enter
			case key == "\x1b", key == "\x7f", key == "\b":
				key = back
			}
			if typed = typed[size:]; !yield(key) {
				return
			}
		}
	}
}
