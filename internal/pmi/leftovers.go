package pmi

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	sharedMemory = "/dev/shm"
	maxLeftovers = 4096
)

// leftovers are the files that a job's ranks would leave behind if they were killed.
type leftovers struct {
	folder string // Open MPI is told to put everything here

	mu    sync.Mutex
	made  bool
	paths map[string]bool
	mpich sync.Once
}

// sessionFolder picks a name. The folder is made only for a job that speaks PMIx.
func sessionFolder() string {
	parent := sharedMemory
	if unix.Access(parent, unix.W_OK) != nil {
		parent, _ = filepath.Abs(os.TempDir())
	}
	return filepath.Join(parent, "huddle-mpi-"+rand.Text()[:16])
}

func (l *leftovers) makeFolder() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.made {
		return nil
	}
	err := os.Mkdir(l.folder, 0o700)
	l.made = err == nil
	return err
}

func (l *leftovers) add(path string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if path == l.folder || strings.HasPrefix(path, l.folder+"/") {
		return true
	}
	if !filepath.IsAbs(path) || len(path) > unix.PathMax || len(l.paths) >= maxLeftovers {
		return false
	}
	if l.paths == nil {
		l.paths = map[string]bool{}
	}
	l.paths[path] = true
	return true
}

// expectMPICH notes the segments that MPICH 5 keeps until MPI_Finalize. It names them
// by a hash of the job's name, and the node's number.
func (l *leftovers) expectMPICH(job Job, rank int) {
	l.mpich.Do(func() {
		world := fnv.New32a()
		world.Write([]byte(job.Name))
		node := nodeNumbers(job.Ranks[:rank+1])[rank]
		for _, kind := range []string{"shm", "vci"} {
			l.add(fmt.Sprintf("%s/mpich_%s_%x_%d", sharedMemory, kind, world.Sum32(), node))
		}
	})
}

// spotMPICH notes the segment that MPICH keeps while MPI_Init waits for the other
// ranks. Its name is random, and reaches them in hexadecimal through a put.
func (l *leftovers) spotMPICH(value string) {
	decoded, _ := hex.DecodeString(value)
	path, _, _ := strings.Cut(string(decoded), "\x00")
	if folder, name := filepath.Split(path); strings.HasPrefix(name, "mpich_shar_tmp") && (folder == sharedMemory+"/" || folder == "/tmp/") {
		l.add(path)
	}
}

// remove takes a folder that a rank named only if it is empty: other jobs may share it.
func (l *leftovers) remove() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for path := range l.paths {
		_ = os.Remove(path) // most are gone already
	}
	l.paths = nil
	if !l.made {
		return nil
	}
	l.made = false
	return os.RemoveAll(l.folder)
}
