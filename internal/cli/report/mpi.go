package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/job/mpi"
	"github.com/huddle-hpc/huddle/nodeset"
)

// The labels of Hydra and of Open MPI, as formats for a rank and a stream's name.
const (
	RankLabel = "[%[1]d] "
	RankTag   = "[1,%d]<%s>:"
)

// promptDelay is how long a terminal waits for the rest of a line.
const promptDelay = 100 * time.Millisecond

// Ranks prints the output of a parallel job: whole lines, or an object for each rank.
type Ranks struct {
	Console *Console
	Ranks   []mpi.Rank
	Label   string
	JSON    bool

	holder
	writers running[*rankWriter]
	mu      sync.Mutex
	open    *rankWriter // whose unfinished line is on the terminal
}

// Output is as in mpi.Job.
func (r *Ranks) Output(rank int) (stdout, stderr io.Writer) {
	if r.JSON {
		return r.holder.Output(strconv.Itoa(rank))
	}
	writer := func(channel *Channel, stream string) *rankWriter {
		w := &rankWriter{lineWriter: lineWriter{channel: channel, begun: r.store.NewBuffer()}, job: r}
		if r.Label != "" {
			w.label = fmt.Sprintf(r.Label, rank, stream)
		}
		return w
	}
	return r.writers.open(strconv.Itoa(rank), writer(r.Console.Out, "stdout"), writer(r.Console.Err, "stderr"))
}

// Done is as in mpi.Job.
func (r *Ranks) Done(rank int) {
	for _, w := range r.writers.close(strconv.Itoa(rank)) {
		w.end()
	}
	if outputs := r.running.close(strconv.Itoa(rank)); outputs != nil {
		r.Console.Out.Print(func(out *bufio.Writer) error {
			node, _ := json.Marshal(r.Ranks[rank].Node)
			fmt.Fprintf(out, `{"rank":%d,"node":%s`, rank, node)
			defer out.WriteString("}\n")
			return errors.Join(writeField(out, "stdout", outputs[0]), writeField(out, "stderr", outputs[1]))
		})
	}
}

// Close frees what held the output.
func (r *Ranks) Close() { r.store.Close() }

// Conclude closes r and says how the job ended. The failure may be nil.
func (r *Ranks) Conclude(failure *mpi.Failure) {
	r.Close()
	if !r.JSON {
		if failure != nil {
			r.Console.Note("%s", OneLine(failure.Cause))
		}
		return
	}
	record := struct {
		Size  int     `json:"size"`
		Exit  int     `json:"exit"`
		Error *string `json:"error"`
		Rank  *int    `json:"failed_rank"`
		Nodes *string `json:"failed_nodes"`
	}{Size: len(r.Ranks)}
	if failure != nil {
		record.Exit, record.Error = failure.Code, &failure.Cause
		if failure.Rank >= 0 {
			record.Rank = &failure.Rank
		}
		if failure.Nodes != "" {
			record.Nodes = &failure.Nodes
		}
	}
	text, _ := json.Marshal(record)
	r.Console.Out.Printf("%s", text)
}

// A rankWriter also shows a terminal an unlabelled line that stays unfinished, such as a prompt.
type rankWriter struct {
	lineWriter
	job   *Ranks
	timer *time.Timer // nil unless it is running
}

func (w *rankWriter) Write(p []byte) (int, error) {
	if !w.channel.terminal || w.label != "" {
		return w.lineWriter.Write(p)
	}
	w.job.mu.Lock()
	defer w.job.mu.Unlock()
	if bytes.IndexByte(p, '\n') >= 0 {
		w.resume()
	}
	n, err := w.lineWriter.Write(p)
	if w.timer != nil && w.begun.Len() <= int64(len(p)) { // that line has ended
		w.timer.Stop()
		w.timer = nil
	}
	if w.timer == nil && w.begun.Len() > 0 {
		w.timer = time.AfterFunc(promptDelay, w.showBegun)
	}
	return n, err
}

// resume lets the next output continue the unfinished line, if that is w's.
func (w *rankWriter) resume() (resumed bool) {
	w.channel.console.mu.Lock()
	defer w.channel.console.mu.Unlock()
	if resumed = w.job.open == w && *w.channel.unfinished; resumed {
		*w.channel.unfinished = false
	}
	w.job.open = nil
	return resumed
}

func (w *rankWriter) showBegun() {
	w.job.mu.Lock()
	defer w.job.mu.Unlock()
	if w.timer = nil; w.begun.Len() == 0 {
		return
	}
	w.resume()
	w.job.open = w
	w.channel.Print(func(out *bufio.Writer) error {
		*w.channel.unfinished = true
		return w.write(out, nil)
	})
}

func (w *rankWriter) end() {
	w.job.mu.Lock()
	defer w.job.mu.Unlock()
	if w.job.open == w && w.resume() && w.begun.Len() == 0 {
		w.channel.Printf("")
	}
	w.finish()
}

// ShowPlaces prints the ranks of each node and program, or an object for each rank.
func (c *Console) ShowPlaces(job mpi.Job, asJSON bool) {
	var places tally
	for rank, place := range job.Ranks {
		args := job.Programs[place.Program].Args
		if asJSON {
			text, _ := json.Marshal(map[string]any{"rank": rank, "node": place.Node, "args": args})
			c.Out.Printf("%s", text)
		} else {
			places.add(place.Node+": "+OneLine(args[0]), "r"+strconv.Itoa(rank))
		}
	}
	for _, place := range places.keys {
		c.Out.Printf("%s [%s]", place, strings.Trim(nodeset.Of(places.nodes[place]...).String(), "r[]"))
	}
}
