package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/job/farm"
	"github.com/huddle-hpc/huddle/internal/job/stacks"
	"github.com/huddle-hpc/huddle/internal/spool"
	"github.com/huddle-hpc/huddle/nodeset"
)

const (
	// maxRanges of task numbers stand in the last line.
	maxRanges = 20
	// noticeDelay gathers the nodes that have the same to say.
	noticeDelay = time.Second
)

// Tasks prints what a farm does. The output of a task is printed in one piece.
type Tasks struct {
	Console      *Console
	JSON, Tagged bool

	unwell map[cluster.State][]int

	mu      sync.Mutex
	notices tally
}

// Done is for farm.Job.
func (t *Tasks) Done(r farm.Result) error {
	if t.JSON {
		return t.Console.Out.print(func(out *bufio.Writer) error { return writeTask(out, r) })
	}
	tag := ""
	if t.Tagged {
		tag = Plain(r.Text) + "\t"
	}
	err := errors.Join(t.Console.Out.printWhole(r.Output[0], tag), t.Console.Err.printWhole(r.Output[1], tag))
	if r.State == cluster.OK {
		return err
	}
	if t.unwell == nil {
		t.unwell = map[cluster.State][]int{}
	}
	t.unwell[r.State] = append(t.unwell[r.State], r.Number)
	if r.Err != farm.ErrStopped { //nolint:errorlint // a wrapped one says more than the last line will
		t.Console.Note("task %d on %s: %s: %s: %.200s", r.Number, r.Node, r.State, OneLine(r.Cause()), Plain(r.Text))
	}
	return err
}

// printWhole ends an unfinished last line as Lines does.
func (ch *Channel) printWhole(text *spool.Buffer, tag string) error {
	if text.Len() == 0 {
		return nil
	}
	return ch.print(func(out *bufio.Writer) error {
		lines := &tagger{out: out, tag: tag}
		_, err := text.WriteTo(lines)
		if *ch.unfinished = lines.inLine && tag == "" && !ch.terminal; lines.inLine && !*ch.unfinished {
			out.WriteByte('\n')
		}
		return err
	})
}

// A tagger puts a tag before each line.
type tagger struct {
	out    *bufio.Writer
	tag    string
	inLine bool
}

func (t *tagger) Write(p []byte) (int, error) {
	lines := slices.Values([][]byte{p})
	if t.tag != "" {
		lines = bytes.Lines(p)
	}
	for line := range lines {
		if !t.inLine {
			t.out.WriteString(t.tag)
		}
		if _, err := t.out.Write(line); err != nil {
			return 0, err
		}
		t.inLine = !bytes.HasSuffix(line, []byte{'\n'})
	}
	return len(p), nil
}

func writeTask(out *bufio.Writer, r farm.Result) error {
	text := new(spool.Store).NewBuffer()
	_, _ = text.Write([]byte(r.Text)) // too short to spill
	return writeResult(out, r.Number, r.Result, text, r.Output[:])
}

// Notice is for farm.Job.
func (t *Tasks) Notice(n farm.Notice) {
	if t.JSON {
		record := map[string]string{"node": n.Node, "notice": n.Text}
		if n.State != "" {
			record = map[string]string{"node": n.Node, "state": string(n.State), "error": n.Text}
		}
		text, _ := json.Marshal(record)
		t.Console.Err.Printf("%s", text)
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.notices.keys == nil {
		time.AfterFunc(noticeDelay, t.printNotices)
	}
	t.notices.add(strings.TrimPrefix(string(n.State)+": ", ": ")+anonymous(n.Text, n.Node), n.Node)
}

func (t *Tasks) printNotices() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, text := range t.notices.keys {
		t.Console.Note("%s: %s", nodeset.Of(t.notices.nodes[text]...), OneLine(text))
	}
	t.notices = tally{}
}

// Summarize accounts for every task: on a terminal, or if some task did not succeed.
func (t *Tasks) Summarize(p farm.Progress) {
	t.printNotices()
	if t.JSON {
		if p.Waiting > 0 || !p.Listed {
			t.Console.Err.Printf(`{"not_started":%d,"list_ended":%t}`, p.Waiting, p.Listed)
		}
		return
	}
	succeeded := p.Skipped + p.Ended[cluster.OK]
	if p.Listed && p.Total() == 0 {
		t.Console.Note("the list has no tasks")
		return
	}
	if p.Listed && succeeded == p.Total() && !t.Console.Err.terminal {
		return
	}
	line := fmt.Sprintf("%d of %s tasks ok", succeeded, taskTotal(p))
	if p.Skipped > 0 {
		line += fmt.Sprintf(", %d of them earlier", p.Skipped)
	}
	for _, state := range slices.Sorted(maps.Keys(t.unwell)) {
		line += fmt.Sprintf("; %d %s [%s]", len(t.unwell[state]), state, foldNumbers(t.unwell[state]))
	}
	if p.Waiting > 0 {
		line += fmt.Sprintf("; %d not started", p.Waiting)
	}
	t.Console.Note("%s", line)
}

func taskTotal(p farm.Progress) string {
	if p.Listed {
		return fmt.Sprint(p.Total())
	}
	return fmt.Sprint(p.Total(), "+")
}

func foldNumbers(numbers []int) string {
	ranges := strings.SplitN(stacks.FormatRanks(numbers), ",", maxRanges+1)
	if len(ranges) > maxRanges {
		ranges[maxRanges] = "..."
	}
	return strings.Join(ranges, ",")
}

// FollowFarm shows a bar where a Progress would show, until stop is called.
func (c *Console) FollowFarm(progress func() farm.Progress) (stop func()) {
	return c.keepStatus(func() string { return farmBar(progress()) })
}

func farmBar(p farm.Progress) string {
	done := p.Total() - p.Waiting - p.Running
	line := fmt.Sprintf("[%-*s] %d/%s done, %d running", barWidth, strings.Repeat("#", barWidth*done/max(p.Total(), 1)), done, taskTotal(p), p.Running)
	if unwell := done - p.Skipped - p.Ended[cluster.OK]; unwell > 0 {
		line += fmt.Sprintf(", %d not ok", unwell)
	}
	if p.Left > 0 {
		line += fmt.Sprintf(", about %v left", (p.Left + time.Second).Truncate(time.Second))
	}
	return line
}
