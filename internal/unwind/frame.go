// Package unwind takes the call stacks of a running process.
package unwind

// A Frame is one call on a stack. Its text is whatever the program's author chose, and
// any part may be unknown.
type Frame struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	// Module is the path of the program or library.
	Module string `json:"module,omitempty"`
	// Offset counts from the module's start, and is given only for want of a Function.
	Offset uint64 `json:"offset,omitempty"`
}
