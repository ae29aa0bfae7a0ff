// Package launch finds out how this process was started, and speaks PMI-1 to its
// launcher: lines of KEY=VALUE words, one answer to each request.
//
// A process is taken to be alone only if nothing says that it has siblings.
package launch

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

// maxRanks bounds what a launcher can make a rank allocate.
const maxRanks = 1 << 16

const advice = "start it with huddle mpi, MPICH's mpiexec or srun --mpi=pmi2"

// sizes are the variables in which launchers tell a process how many it is one of.
// SLURM_NTASKS is not among them, since a batch script has it too.
var sizes = []struct{ name, launcher string }{
	{"OMPI_COMM_WORLD_SIZE", "Open MPI's mpirun"},
	{"PMI_SIZE", "a launcher that gives no PMI_FD"},
	{"SLURM_STEP_NUM_TASKS", "srun without PMI-1"},
}

var joined atomic.Bool

// A Launcher is what started the ranks of a job.
type Launcher struct {
	Rank, Size int
	socket     *os.File
	answers    *bufio.Scanner
	store      string
}

// Join greets the launcher. It returns nil for a process that was started alone.
func Join(ctx context.Context) (*Launcher, error) {
	if os.Getenv("PMI_FD") == "" {
		return nil, checkAlone()
	}
	if joined.Swap(true) {
		return nil, errors.New("a process can join its job only once")
	}
	fd, badFD := strconv.Atoi(os.Getenv("PMI_FD"))
	rank, badRank := strconv.Atoi(os.Getenv("PMI_RANK"))
	size, badSize := strconv.Atoi(os.Getenv("PMI_SIZE"))
	if errors.Join(badFD, badRank, badSize) != nil || rank < 0 || rank >= size || size > maxRanks {
		return nil, fmt.Errorf("PMI_FD=%q, PMI_RANK=%q and PMI_SIZE=%q do not describe one of at most %d ranks",
			os.Getenv("PMI_FD"), os.Getenv("PMI_RANK"), os.Getenv("PMI_SIZE"), maxRanks)
	}
	// An inherited descriptor stays open across exec. Any other is one that Go opened under the same number.
	flags, _, _ := syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_GETFD, 0)
	if _, err := syscall.Getpeername(fd); err != nil || flags&syscall.FD_CLOEXEC != 0 {
		return nil, fmt.Errorf("PMI_FD=%d is not the launcher's socket: a wrapper may have closed it", fd)
	}
	syscall.CloseOnExec(fd)
	if err := syscall.SetNonblock(fd, true); err != nil {
		return nil, err
	}
	l := &Launcher{Rank: rank, Size: size, socket: os.NewFile(uintptr(fd), "PMI_FD")}
	l.answers = bufio.NewScanner(l.socket)
	_, err := l.ask(ctx, "init pmi_version=1 pmi_subversion=1", "response_to_init", "")
	if err == nil {
		l.store, err = l.ask(ctx, "get_my_kvsname", "my_kvsname", "kvsname")
	}
	return l, err
}

func checkAlone() error {
	refuse := func(name, launcher string) error {
		return fmt.Errorf("this program was started by %s (%s=%s), and cannot find the other ranks: %s", launcher, name, os.Getenv(name), advice)
	}
	single := false
	for _, size := range sizes {
		value := os.Getenv(size.name)
		if single = single || value == "1"; value != "" && value != "1" {
			return refuse(size.name, size.launcher)
		}
	}
	if os.Getenv("PMI_PORT") != "" {
		return refuse("PMI_PORT", "a launcher that gives no PMI_FD")
	}
	if rank := os.Getenv("PMIX_RANK"); rank != "" && (rank != "0" || !single) {
		return refuse("PMIX_RANK", "a launcher that speaks only PMIx")
	}
	return nil
}

// Exchange publishes a word, waits until every rank has, and returns them all by rank.
func (l *Launcher) Exchange(ctx context.Context, word string) ([]string, error) {
	_, err := l.ask(ctx, fmt.Sprintf("put kvsname=%s key=mp-%d value=%s", l.store, l.Rank, word), "put_result", "")
	if err == nil {
		_, err = l.ask(ctx, "barrier_in", "barrier_out", "")
	}
	words := make([]string, l.Size)
	for rank := 0; rank < l.Size && err == nil; rank++ {
		if words[rank], err = l.ask(ctx, fmt.Sprintf("get kvsname=%s key=mp-%d", l.store, rank), "get_result", "value"); err != nil {
			err = fmt.Errorf("rank %d gave no address, and may not be an mp program: %w", rank, err)
		}
	}
	return words, err
}

// Finalize tells the launcher that this rank ended in good order.
func (l *Launcher) Finalize(ctx context.Context) error {
	defer l.socket.Close()
	_, err := l.ask(ctx, "finalize", "finalize_ack", "")
	return err
}

// ask returns the value of one key in the answer.
func (l *Launcher) ask(ctx context.Context, request, answer, key string) (string, error) {
	defer context.AfterFunc(ctx, func() { l.socket.Close() })()
	command, _, _ := strings.Cut(request, " ")
	if _, err := l.socket.WriteString("cmd=" + request + "\n"); err != nil || !l.answers.Scan() {
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		return "", fmt.Errorf("the launcher hung up at PMI's %s", command)
	}
	fields := map[string]string{"rc": "0"}
	for word := range strings.FieldsSeq(l.answers.Text()) {
		name, value, _ := strings.Cut(word, "=")
		fields[name] = value
	}
	if fields["cmd"] != answer || fields["rc"] != "0" {
		return "", fmt.Errorf("the launcher answered PMI's %s with %.100q", command, l.answers.Text())
	}
	return fields[key], nil
}
