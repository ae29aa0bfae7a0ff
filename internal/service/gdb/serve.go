package gdb

import (
	"encoding/binary"
	"os/exec"
	"sync"

	"github.com/huddle-hpc/huddle/internal/link"
)

// Serve is the node's side.
func Serve(stream *link.Stream) error {
	var program string
	if err := stream.RecvJSON(kindFind, &program); err != nil {
		return err
	}
	path, err := exec.LookPath(program)
	if err != nil {
		return stream.SendJSON(kindFound, "cannot find "+program+": install it, or name it with --gdb")
	}
	if err := stream.SendJSON(kindFound, ""); err != nil {
		return err
	}

	debuggers := map[int]*debugger{}
	var all sync.WaitGroup
	defer func() {
		for _, d := range debuggers {
			all.Go(d.release)
		}
		all.Wait()
	}()
	for {
		var order Order
		if err := stream.RecvJSON(kindOrder, &order); err != nil {
			return err
		}
		// After the stream's end gdb's output must still be drained, so errors are dropped.
		tell := func(kind link.Kind, text []byte) {
			_ = stream.Send(kind, append(binary.BigEndian.AppendUint32(nil, uint32(order.Rank)), text...))
		}
		switch d := debuggers[order.Rank]; {
		case d != nil && order.Action == Release:
			all.Go(d.release)
		case d != nil:
			d.obey(order)
		case order.Action == Start:
			if d, err = start(path, order); err != nil {
				tell(kindEnded, []byte(err.Error()))
				continue
			}
			debuggers[order.Rank] = d
			all.Go(func() { tell(kindEnded, []byte(d.follow(func(line []byte) { tell(kindLine, line) }))) })
		}
	}
}
