package report

import (
	"context"
	"io"
	"sync"

	"golang.org/x/term"
)

// cue is written to a term.Terminal, which clears its line before it and redraws it after.
const cue = "\x00"

// A LivePrompt is a line being edited that stays below whatever is printed meanwhile.
type LivePrompt struct {
	Editor *Editor
	Text   func() string

	mu       sync.Mutex
	terminal *term.Terminal // nil unless a line is being read
	print    func()
}

// Above calls print with the prompt out of the way, and brings the prompt up to date.
func (p *LivePrompt) Above(print func()) { //nolint:revive // the builtin is of no use here
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.print = print; p.terminal == nil {
		print()
		return
	}
	p.terminal.SetPrompt(p.Text())
	_, _ = io.WriteString(p.terminal, cue) // ReadLine sees a dead screen
}

type cuedScreen struct{ *LivePrompt }

func (c cuedScreen) Write(text []byte) (int, error) {
	if string(text) == cue {
		c.print()
		return len(text), nil
	}
	return c.Editor.screen.Write(text)
}

func (p *LivePrompt) show(t *term.Terminal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.terminal = t
}

// ReadLine is as the Editor's, but ErrDiscarded comes with what had been typed.
func (p *LivePrompt) ReadLine(ctx context.Context) (string, error) {
	return p.Editor.read(ctx, p.Text(), cuedScreen{p}, p.show)
}
