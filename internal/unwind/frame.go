package unwind

import (
	"slices"
	"strings"
)

const (
	// MaxFrames is the most that is taken of one stack, from its innermost call.
	MaxFrames = 256
	// MaxText is the most that is kept of a name or a path.
	MaxText = 512
)

// A Frame is one call on a stack. Its text is whatever the program's author chose, and
// any part may be unknown.
type Frame struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	// Module is the path of the program or library.
	Module string `json:"module,omitempty"`
	// Offset counts from the module's start. It is given only where nothing else tells
	// two places apart: for want of a Function, or of a Line for a call in the program.
	Offset uint64 `json:"offset,omitempty"`
}

// A Thread is a stack, with the innermost call first. One of more than MaxFrames ends
// with a frame that says so.
type Thread struct {
	ID     int
	Frames []Frame
}

// A listed frame is one as a tool printed it.
type listed struct {
	thread  int
	address uint64
	Frame
}

// assemble gives frames the same form whichever tool listed them.
func assemble(frames []listed, program string, mappings []Mapping) (threads []Thread) {
	var innermost uint64
	for _, f := range frames {
		if len(threads) == 0 || threads[len(threads)-1].ID != f.thread {
			threads, innermost = append(threads, Thread{ID: f.thread}), f.address
		}
		if i := slices.IndexFunc(mappings, func(m Mapping) bool { return m.Start <= f.address && f.address < m.End }); i >= 0 {
			f.Module = mappings[i].Path
			if f.Line == 0 && (f.Function == "" || f.Module == program && f.address != innermost) {
				first := slices.IndexFunc(mappings, func(m Mapping) bool { return m.Path == f.Module })
				f.Offset = f.address - mappings[first].Start
			}
		}
		f.Function, f.File, f.Module = clip(plainName(f.Function)), clipFront(f.File), clipFront(f.Module)
		switch t := &threads[len(threads)-1]; {
		case len(t.Frames) < MaxFrames:
			t.Frames = append(t.Frames, f.Frame)
		case len(t.Frames) == MaxFrames:
			t.Frames = append(t.Frames, Frame{Function: "(outer calls left out)"})
		}
	}
	return threads
}

// plainName spells a function as its source does: without a symbol's version, C++'s
// parameters, or gfortran's way of naming a module.
func plainName(name string) string {
	name, _, _ = strings.Cut(name, "@")
	if module, procedure, found := strings.Cut(name, "_MOD_"); found && strings.HasPrefix(module, "__") {
		return module[2:] + "::" + procedure
	}
	bare := strings.TrimSuffix(name, " const")
	if !strings.HasSuffix(bare, ")") || strings.HasSuffix(bare, "operator()") {
		return name
	}
	for i, depth := len(bare)-1, 0; i > 0; i-- {
		switch bare[i] {
		case ')':
			depth++
		case '(':
			if depth--; depth == 0 {
				return bare[:i]
			}
		}
	}
	return name
}

// The text is made valid first, since JSON would lengthen it.
func clip(text string) string {
	text = strings.ToValidUTF8(text, "?")
	return strings.ToValidUTF8(text[:min(len(text), MaxText)], "")
}

func clipFront(path string) string {
	path = strings.ToValidUTF8(path, "?")
	return strings.ToValidUTF8(path[max(0, len(path)-MaxText):], "")
}
