// Package nodelog keeps what nodes send by syslog, in a file for each. The sender's
// address says which node it is, and the head's clock says when. A node's lines are
// harmless on a terminal, and its files and its rate are bounded.
package nodelog

import (
	"bytes"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

const (
	// largestFile is the size at which a file replaces the one before it.
	largestFile = 4 << 20
	// A node may send burst bytes at once, which holds a whole boot, and rate each second after that.
	burst, rate = 2 << 20, 16 << 10
)

// Path returns a node's file.
func Path(folder, node string) string { return filepath.Join(folder, node+".log") }

// older returns the file that came before the one at path.
func older(path string) string { return path + ".1" }

// A Keeper writes the files.
type Keeper struct {
	Folder string
	// Served returns the configuration of the moment.
	Served func() *config.Cluster
	Log    func(string)

	accounts sync.Map // by node
}

type account struct {
	sync.Mutex
	spent   float64
	at      time.Time
	dropped int
	failing bool
}

func (k *Keeper) keep(from netip.Addr, message []byte) {
	n := k.Served().ByAddress(from)
	if message = bytes.TrimRight(message, "\r\n\x00"); n == nil || len(message) == 0 {
		return
	}
	stored, known := k.accounts.Load(n.Name)
	if !known {
		stored, _ = k.accounts.LoadOrStore(n.Name, &account{})
	}
	a := stored.(*account)
	a.Lock()
	defer a.Unlock()
	now := time.Now()
	a.spent, a.at = max(0, a.spent-rate*now.Sub(a.at).Seconds()), now
	// After a drop it waits for a second's worth, or every other line would be a note.
	// What is dropped is not even parsed, so that one node's flood holds up no other's lines.
	if a.spent >= burst || a.dropped > 0 && a.spent > burst-rate {
		a.dropped++
		return
	}
	stamp := now.Format("2006-01-02T15:04:05.000Z07:00 ")
	lines := stamp + readable(message) + "\n"
	if a.dropped > 0 {
		lines, a.dropped = fmt.Sprintf("%shuddle-head: dropped %d lines that came too fast\n%s", stamp, a.dropped, lines), 0
	}
	a.spent += float64(len(lines))
	err := appendTo(Path(k.Folder, n.Name), lines)
	if err != nil && !a.failing {
		k.Log(fmt.Sprintf("%s: its log is not being kept: %v", n.Name, err))
	}
	a.failing = err != nil
}

// appendTo holds no file open, so there may be any number of nodes, and files may be removed.
func appendTo(path, lines string) error {
	info, err := os.Stat(path)
	if err != nil {
		err = os.MkdirAll(filepath.Dir(path), 0o750)
	} else if info.Size()+int64(len(lines)) > largestFile {
		err = os.Rename(path, older(path))
	}
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(lines)
	return err
}
