// Package tasks runs shell lines on a node, many at once, each in a numbered slot.
//
// The root starts a task only in a slot that is free, and the node keeps none in
// waiting. So when a node is lost, only tasks that were running are in doubt. A task has
// no input and a session of its own, which is ended as package exec ends one: at its time
// limit, when the root asks, and when the stream ends.
package tasks

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/link"
)

// Name is the name of the service.
const Name = "tasks"

// MaxSlots is the most tasks that a node runs at once. Each holds a thread there.
const MaxSlots = 4096

// Messages about one task begin with its slot.
const (
	// From the root.
	kindEnvironment link.Kind = iota // a piece of it; a NUL parts the variables
	kindSetup
	kindStart // the line and its variables, parted by NULs
	kindStop
	kindStopAll

	// From the node.
	kindReady
	kindStdout
	kindStderr
	kindEnding  // empty for an exit with 0
	kindStopped // all that started has been reported, and no more will start
)

// A Setup is what all tasks of a node share.
type Setup struct {
	// Environment is the user's, and is laid over the node's as it is for ranks.
	Environment []string `json:"-"`
	// Variables are set as they are.
	Variables []string
	// Folder is the working folder. Unless it is Required, a node that lacks it uses the agent's.
	Folder   []byte
	Required bool
	Timeout  time.Duration // of each task; zero for none
}

// Ready is a node's answer to a Setup.
type Ready struct {
	Cores    int
	NoFolder bool
}

// A Command is one task.
type Command struct {
	Line      string
	Variables []string
}

type ending struct {
	Exit     connect.Exit
	Stopped  bool
	TimedOut bool
	Stuck    bool   // it was stopped, and would not die
	NotRun   string // why it never started
}

func send(stream *link.Stream, kind link.Kind, slot int, data []byte) error {
	return stream.Send(kind, append(binary.BigEndian.AppendUint16(make([]byte, 0, 2+len(data)), uint16(slot)), data...))
}

func cutSlot(m link.Message) (slot int, rest link.Message, err error) {
	if len(m.Data) < 2 {
		return 0, m, fmt.Errorf("%w: a message names no slot", link.ErrProtocol)
	}
	return int(binary.BigEndian.Uint16(m.Data)), link.Message{Kind: m.Kind, Data: m.Data[2:]}, nil
}
