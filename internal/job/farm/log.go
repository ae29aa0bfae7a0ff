package farm

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
)

const (
	logVersion = 1
	logOpening = `{"huddle_farm_log":`
	// maxEntry holds the longest task, even if every byte of it must be escaped.
	maxEntry = 1 << 20
)

// The log is a header and then an entry for each task that ended, a line of JSON each.
type logHeader struct {
	Version int    `json:"huddle_farm_log"`
	Folder  string `json:"folder"`
}

// An entry's Key and State are what is read back.
type logEntry struct {
	Task    int           `json:"task"`
	Text    string        `json:"text"`
	State   cluster.State `json:"state"`
	Cause   string        `json:"cause,omitempty"`
	Node    string        `json:"node"`
	Ended   string        `json:"ended"`
	Seconds float64       `json:"seconds"`
	Key     string        `json:"key"`
}

// A key says what a task does, wherever it stands in the list.
type key [16]byte

func (t Template) key(task Task) key {
	number := 0
	if t.usesNumber(task) {
		number = task.Number
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d\x00%d\x00%s\x00%s", number, task.repeat, t.source, task.Text))
	return key(sum[:])
}

// A Log records the tasks that ended. One farm has it at a time.
type Log struct {
	file      *os.File
	succeeded map[key]struct{} // in earlier farms
	seen      map[key]int32
}

// OpenLog opens or makes the log of tasks that run in a folder. One that has entries must be resumed.
func OpenLog(path, folder string, resume bool) (*Log, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	l := &Log{file: file, succeeded: map[key]struct{}{}, seen: map[key]int32{}}
	if err := l.load(string([]rune(folder)), resume); err != nil { // as JSON keeps it
		file.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return l, nil
}

func (l *Log) load(folder string, resume bool) error {
	if info, err := l.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return errors.New("a log must be a plain file")
	}
	// Other errors are those of a file system without locks.
	if err := syscall.Flock(int(l.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return errors.New("another farm is using this log")
	}
	in := bufio.NewReaderSize(l.file, maxEntry)
	first, err := in.ReadSlice('\n')
	var header logHeader
	switch opening := bytes.TrimRight(first[:min(len(first), len(logOpening))], "\x00"); {
	case errors.Is(err, io.EOF) && bytes.HasPrefix([]byte(logOpening), opening): // new, or cut short at once
		return l.begin(folder)
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull):
		return err
	case json.Unmarshal(first, &header) != nil || header.Version == 0:
		return errors.New("it is not the log of a farm")
	case header.Version != logVersion:
		return fmt.Errorf("the log has format %d, and this program knows only %d", header.Version, logVersion)
	}
	switch _, err := in.Peek(1); {
	case errors.Is(err, io.EOF):
		return l.begin(folder)
	case !resume:
		return errors.New("the log has entries; give --resume to go on with it, or remove it")
	case header.Folder != folder:
		return fmt.Errorf("its tasks ran in %s, not %s; if that folder has moved, change the log's first line", header.Folder, folder)
	}
	return l.loadEntries(in)
}

func (l *Log) begin(folder string) error {
	if err := l.file.Truncate(0); err != nil {
		return err
	}
	return l.write(logHeader{logVersion, folder})
}

// loadEntries passes over what a crash has damaged, so those tasks run again.
func (l *Log) loadEntries(in *bufio.Reader) error {
	for torn := false; ; {
		line, err := in.ReadSlice('\n')
		var entry struct {
			State cluster.State
			Key   string
		}
		if json.Unmarshal(bytes.TrimRight(line, "\x00\n"), &entry) == nil && entry.State == cluster.OK {
			if k, err := hex.DecodeString(entry.Key); err == nil && len(k) == len(key{}) {
				l.succeeded[key(k)] = struct{}{}
			}
		}
		if len(line) > 0 {
			torn = err != nil
		}
		switch {
		case errors.Is(err, io.EOF) && torn:
			_, err := l.file.WriteString("\n")
			return err
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
}

// recall must see each task of the list once, in order. It tells equal ones apart.
func (l *Log) recall(template Template, task *Task) (succeeded bool) {
	k := template.key(*task)
	task.repeat = int(l.seen[k])
	l.seen[k]++
	if task.repeat > 0 {
		k = template.key(*task)
	}
	_, succeeded = l.succeeded[k]
	return succeeded
}

func (l *Log) record(template Template, r Result) error {
	k := template.key(r.Task)
	entry := logEntry{r.Number, r.Text, r.State, "", r.Node, time.Now().UTC().Format(time.RFC3339), r.Seconds(), hex.EncodeToString(k[:])}
	if r.State != cluster.OK {
		entry.Cause = r.Cause()
	}
	return l.write(entry)
}

func (l *Log) write(line any) error {
	out := json.NewEncoder(l.file)
	out.SetEscapeHTML(false)
	return out.Encode(line)
}

// Close puts the log on the disk, and lets another farm have it.
func (l *Log) Close() error { return errors.Join(l.file.Sync(), l.file.Close()) }
