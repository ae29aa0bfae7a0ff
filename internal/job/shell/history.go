package shell

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

const (
	historyHeader, historyVersion = "huddle history %d\n", 1
	// maxHistory lines are recalled. The file is cut back to them when it has twice as many.
	maxHistory = 1000
)

// A History is the lines typed at the prompt, in this run and earlier ones. Several
// shells may add to the file at once.
type History struct {
	lines []string
	file  *os.File // nil if they cannot be kept
}

// OpenHistory reads $XDG_STATE_HOME/huddle/history. After an error the History still
// works, for this run only.
func OpenHistory() (*History, error) {
	h, folder := &History{}, os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(folder) {
		home, err := os.UserHomeDir()
		if err != nil {
			return h, err
		}
		folder = filepath.Join(home, ".local/state")
	}
	path := filepath.Join(folder, "huddle/history")
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return h, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return h, err
	}
	if err := h.load(file); err != nil {
		return h, errors.Join(err, file.Close())
	}
	h.file = file
	return h, nil
}

func (h *History) load(file *os.File) error {
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() { // a link to /dev/null, say
		return err
	}
	content, err := os.ReadFile(file.Name())
	if err != nil {
		return err
	}
	// People edit the file, so it may have lost its header or its last newline.
	text := strings.TrimPrefix(string(content), "\ufeff")
	var lines []string
	for _, line := range strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		var version int
		if _, err := fmt.Sscanf(line, historyHeader, &version); err != nil {
			if recallable(line) {
				lines = append(lines, line)
			}
		} else if version != historyVersion {
			return fmt.Errorf("%s is of version %d, and this program reads %d", file.Name(), version, historyVersion)
		}
	}
	h.lines = lines[max(0, len(lines)-maxHistory):]
	if text == "" || len(lines) > 2*maxHistory {
		if err = file.Truncate(0); err == nil {
			_, err = file.WriteString(fmt.Sprintf(historyHeader, historyVersion) + strings.Join(slices.Concat(h.lines, []string{""}), "\n"))
		}
	} else if !strings.HasSuffix(text, "\n") {
		_, err = file.WriteString("\n")
	}
	return errors.Join(err, file.Chmod(0o600))
}

// recallable leaves out a line that is blank, or that the screen would not show as it runs.
func recallable(line string) bool {
	hidden := func(r rune) bool { return r != '\t' && unicode.IsControl(r) }
	return strings.TrimSpace(line) != "" && !strings.ContainsFunc(line, hidden)
}

// Remember adds a line, unless it repeats the last or begins with a space.
func (h *History) Remember(line string) {
	if line == "" || unicode.IsSpace(rune(line[0])) || h.Len() > 0 && h.At(0) == line {
		return
	}
	h.lines = append(h.lines, line)
	_, _ = h.file.WriteString(line + "\n") // a full disk must not get in the way
}

// Len counts the lines.
func (h *History) Len() int { return len(h.lines) }

// At returns a line, counting from the newest.
func (h *History) At(age int) string { return h.lines[len(h.lines)-1-age] }

// Close closes the file.
func (h *History) Close() { h.file.Close() }
