// Package gdb runs a gdb beside each rank of a node, and carries the lines of its
// machine interface. It does not read them.
//
// When the stream ends, for whatever reason, so do the gdbs. A process that was started
// for the debugger is killed. Any other is let go, without its breakpoints.
package gdb

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
)

// Name is the name of the service.
const Name = "gdb"

// ScriptFile is where a gdb finds the Script of the last order that had one.
const ScriptFile = "/dev/fd/3"

const (
	kindFind  link.Kind = iota // the name of gdb
	kindFound                  // why it cannot be run, or nothing
	kindOrder
	kindLine  // a rank, and a line that its gdb printed
	kindEnded // a rank, and how its gdb ended
)

const (
	rankSize = 4
	// maxLine is where a line is cut.
	maxLine = link.MaxMessage - rankSize
)

// An Action is what an Order asks for.
type Action int

// The actions.
const (
	Start   Action = iota // start a gdb, which is going to attach to PID
	Write                 // give it Line
	Wake                  // end the hold in which the process was started
	Stop                  // stop the process, which gdb reports as SIGSTOP
	Cancel                // make gdb give up the command that it is busy with
	Release               // end the gdb
)

// An Order concerns the gdb of one rank.
type Order struct {
	Action Action
	Rank   int
	PID    int    `json:",omitempty"`
	Owned  bool   `json:",omitempty"` // the process ends with its gdb
	Line   string `json:",omitempty"`
	Script string `json:",omitempty"`
}

// A Client is the root's side. Orders may be concurrent.
type Client struct{ stream *link.Stream }

// Open asks a node whether it has the program. If not, the error is a [service.Failure].
func Open(stream *link.Stream, program string) (Client, error) {
	if err := stream.SendJSON(kindFind, program); err != nil {
		return Client{}, err
	}
	var lack string
	err := stream.RecvJSON(kindFound, &lack)
	if err == nil && lack != "" {
		err = service.Failure{Err: errors.New(lack[:min(len(lack), link.MaxReason)])}
	}
	return Client{stream}, err
}

// Order sends an order. If the node is lost, Listen says so.
func (c Client) Order(order Order) { _ = c.stream.SendJSON(kindOrder, order) }

// Listen passes on what the gdbs print, and then how each ended, until the stream does.
// The text is empty for a gdb that was ended because its process had died.
func (c Client) Listen(heard func(rank int, text string, ended bool)) error {
	for {
		m, err := c.stream.Recv()
		switch {
		case err != nil:
			return err
		case m.Kind != kindLine && m.Kind != kindEnded:
			return m.Unexpected()
		case len(m.Data) < rankSize:
			return fmt.Errorf("%w: a line has no rank", link.ErrProtocol)
		}
		heard(int(binary.BigEndian.Uint32(m.Data)), string(m.Data[rankSize:]), m.Kind == kindEnded)
	}
}
