package runs

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"unicode/utf8"

	"golang.org/x/time/rate"
)

const (
	// The end of the output is kept, up to whichever comes first.
	mostLines, mostBytes = 2000, 512 << 10
	// A longer line goes on in the next.
	longestLine = 4 << 10
	// Ranks that print faster are held up, so that a flood takes little of the head's CPU.
	bytesPerSecond, costOfLine = 8 << 20, 40
)

// A Line is some output, without its end. The stream is stdout, stderr, or huddle with rank -1.
type Line struct {
	Rank   int    `json:"rank"`
	Stream string `json:"stream"`
	Text   string `json:"text"`
}

// Output is the lines that follow some others, as far as they are still kept.
type Output struct {
	Lines []Line `json:"lines"`
	// Count is how many whole lines there have been, and so the next request's ?after=.
	Count int `json:"count"`
	// Unfinished lines, such as those of progress, come again until they are whole.
	Unfinished []Line `json:"unfinished"`
}

type transcript struct {
	pace *rate.Limiter

	mu          sync.Mutex
	lines       []Line
	count, size int
	writers     []*lineWriter
}

func newTranscript() *transcript {
	return &transcript{pace: rate.NewLimiter(bytesPerSecond, bytesPerSecond)}
}

func (t *transcript) add(line Line) {
	t.lines, t.count, t.size = append(t.lines, line), t.count+1, t.size+len(line.Text)
	for len(t.lines) > mostLines || t.size > mostBytes {
		t.size, t.lines = t.size-len(t.lines[0].Text), t.lines[1:]
	}
}

func (t *transcript) note(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.add(Line{-1, "huddle", text})
}

func (t *transcript) since(after int) Output {
	t.mu.Lock()
	defer t.mu.Unlock()
	known := min(max(len(t.lines)-(t.count-after), 0), len(t.lines))
	out := Output{Lines: append([]Line{}, t.lines[known:]...), Count: t.count, Unfinished: []Line{}}
	for _, w := range t.writers {
		if len(w.begun) > 0 {
			out.Unfinished = append(out.Unfinished, w.line(w.begun))
		}
	}
	return out
}

// finish takes a rank's unfinished lines for whole.
func (t *transcript) finish(rank int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.writers = slices.DeleteFunc(t.writers, func(w *lineWriter) bool {
		if w.rank == rank && len(w.begun) > 0 {
			t.add(w.line(w.begun))
		}
		return w.rank == rank
	})
}

type lineWriter struct {
	*transcript
	ctx    context.Context
	rank   int
	stream string
	begun  []byte
}

func (t *transcript) writer(ctx context.Context, rank int, stream string) *lineWriter {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.writers = append(t.writers, &lineWriter{transcript: t, ctx: ctx, rank: rank, stream: stream})
	return t.writers[len(t.writers)-1]
}

func (w *lineWriter) line(text []byte) Line {
	return Line{w.rank, w.stream, string(bytes.TrimRight(text, "\r\n"))}
}

func (w *lineWriter) Write(p []byte) (int, error) {
	cost := min(len(p)+costOfLine*bytes.Count(p, []byte{'\n'}), bytesPerSecond)
	_ = w.pace.WaitN(w.ctx, cost) // a run that is ending is not held up
	w.mu.Lock()
	defer w.mu.Unlock()
	for piece := range bytes.Lines(p) {
		w.begun = append(w.begun, piece...)
		// What follows a carriage return takes the line's place, as progress does on a terminal.
		text := w.begun[bytes.LastIndexByte(bytes.TrimRight(w.begun, "\r\n"), '\r')+1:]
		for len(text) > longestLine+1 {
			cut := longestLine
			for cut > longestLine-utf8.UTFMax && !utf8.RuneStart(text[cut]) {
				cut--
			}
			w.add(w.line(text[:cut]))
			text = text[cut:]
		}
		if bytes.HasSuffix(text, []byte{'\n'}) {
			w.add(w.line(text))
			text = nil
		}
		w.begun = append(w.begun[:0], text...)
	}
	return len(p), nil
}
