package report

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/cluster"
)

const stderrSuffix = ".stderr"

// Outdir keeps each node's stdout in FOLDER/NODE and its stderr, if it has any, in
// FOLDER/NODE.stderr. No file of an earlier run is left to pass for this one's.
type Outdir struct {
	console *Console
	folder  string
	running running[*outputFile]
	// Files are open only during a write, one at a time, so that they take no
	// descriptors from the logins.
	mu  sync.Mutex
	err error // told at the end, so that it stops no other node
}

// NewOutdir makes the folder.
func NewOutdir(console *Console, folder string, nodes []string) (*Outdir, error) {
	for _, node := range nodes {
		if strings.HasSuffix(node, stderrSuffix) {
			return nil, fmt.Errorf("the file for node %s could be another node's stderr", node)
		}
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return nil, err
	}
	if err := unix.Access(folder, unix.W_OK|unix.X_OK); err != nil {
		return nil, fmt.Errorf("%s: %w", folder, err)
	}
	return &Outdir{console: console, folder: folder}, nil
}

// Output implements Printer.
func (o *Outdir) Output(node string) (stdout, stderr io.Writer) {
	path := filepath.Join(o.folder, node)
	return o.running.open(node, &outputFile{mu: &o.mu, path: path}, &outputFile{mu: &o.mu, path: path + stderrSuffix})
}

// Done implements Printer.
func (o *Outdir) Done(result cluster.Result) {
	files, path := o.running.close(result.Node), filepath.Join(o.folder, result.Node)
	var err error
	switch {
	case !result.Started:
		err = cmp.Or(removeStale(path), removeStale(path+stderrSuffix))
	case !files[0].begun:
		_, err = files[0].Write(nil)
	}
	if result.Started && !files[1].begun {
		err = cmp.Or(err, removeStale(path+stderrSuffix))
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.err = cmp.Or(o.err, err)
}

func removeStale(path string) error {
	if err := unix.Unlink(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("removing %s: %w", path, err)
	}
	return nil
}

// Finish implements Printer.
func (o *Outdir) Finish() {
	if o.err != nil {
		o.console.broken(o.err)
	}
}

type outputFile struct {
	mu    *sync.Mutex
	path  string
	begun bool
}

func (f *outputFile) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	mode := os.O_APPEND
	if !f.begun {
		mode, f.begun = os.O_CREATE|os.O_TRUNC, true
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY|mode, 0o666)
	if err != nil {
		return 0, err
	}
	n, err := file.Write(p)
	return n, cmp.Or(err, file.Close())
}
