package console

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

const actionsFormat = 1

// An action is a line of the log.
type action struct {
	Format  int       `json:"format,omitempty"`
	Time    time.Time `json:"time"`
	Account string    `json:"account"`
	From    string    `json:"from,omitempty"`
	Action  string    `json:"action"`
	Error   string    `json:"error,omitempty"`
}

// An actionLog is only ever added to. serve's output gets each line too.
type actionLog struct {
	path string
	log  func(string)
	mu   sync.Mutex
}

// around logs what a handler notes, or else its route, and then any failure.
func (l *actionLog) around(next api.Handler) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		entry, noted := action{Account: api.Who(r).Name, From: clientOf(r), Action: r.Method + " " + r.URL.Path}, false
		err := next(w, api.As(r, api.Who(r), func(what string) {
			if entry.Action, noted = what, true; what != "" {
				l.add(entry)
			}
		}))
		if err != nil {
			entry.Error = err.Error()
		}
		if entry.Action != "" && (err != nil || !noted) {
			l.add(entry)
		}
		return err
	}
}

func (l *actionLog) add(entry action) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.Format, entry.Time = actionsFormat, time.Now()
	entry.Action, entry.Error = fmt.Sprintf("%.4000s", entry.Action), fmt.Sprintf("%.1000s", entry.Error)
	if entry.Error == "" {
		l.log(fmt.Sprintf("console: %s: %s", entry.Account, entry.Action))
	} else {
		l.log(fmt.Sprintf("console: %s: %s: failed: %s", entry.Account, entry.Action, entry.Error))
	}
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		err = errors.Join(json.NewEncoder(file).Encode(entry), file.Sync(), file.Close())
	}
	if err != nil {
		l.log("console: that action is not in the log: " + err.Error())
	}
}

// latest returns the end of the log, the latest first.
func (l *actionLog) latest(*http.Request) ([]action, error) {
	const mostBytes = 256 << 10
	entries := []action{}
	file, err := os.Open(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return entries, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	_, _ = file.Seek(-mostBytes, io.SeekEnd) // a shorter one is read from its start
	text, err := io.ReadAll(file)
	for line := range bytes.Lines(text) {
		if entry := (action{}); json.Unmarshal(line, &entry) == nil { // the first is cut
			entry.Format = 0
			entries = append(entries, entry)
		}
	}
	slices.Reverse(entries)
	return entries, err
}
