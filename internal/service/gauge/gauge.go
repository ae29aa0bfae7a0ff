// Package gauge measures a node: its CPUs, its memory, a disk, and its link to a peer.
//
// A stream is one run, on which the root puts a [Request] at a time. Each measurement is
// bounded in time and size, and stops when the stream ends. So does all else that the
// run made: the listener, which serves only peers that know the run's token, and hpcc's
// folder. The node only measures; the root judges.
package gauge

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
)

// Name is the name of the service.
const Name = "gauge"

// MaxTime is the longest measurement, and is well within the root's patience.
const MaxTime = 30 * time.Second

// An Action is what a Request asks for.
type Action string

// The actions, with what their Reply holds.
const (
	Survey  Action = "survey"  // Machine and Memory
	CPU     Action = "cpu"     // Values and Note
	Memory  Action = "memory"  // likewise
	Disk    Action = "disk"    // likewise, and InRAM
	Listen  Action = "listen"  // Address
	Pull    Action = "pull"    // Values, or Trouble
	Sweep   Action = "sweep"   // Points, or Trouble
	Prepare Action = "prepare" // Folder, which holds Input for hpcc
	Collect Action = "collect" // Linpack, from that folder, which is then removed
)

// A Request asks for one action. Each reads only the fields that concern it.
type Request struct {
	Action Action
	Time   time.Duration
	// Sharers counts the run's nodes that are this same machine, and Nodes all of them.
	Sharers, Nodes int
	Folder         string
	Size           int64
	Network, Token string
	Peer           netip.AddrPort
	Input          string
}

// A Reply is the answer to a Request.
type Reply struct {
	Machine string // the same for nodes that share a kernel
	Memory  int64  // bytes that can be taken
	Values  map[string]float64
	Note    string
	InRAM   bool
	Address netip.AddrPort
	Points  []Point
	// Trouble says why a peer could not be measured, which may be the fault of either.
	Trouble string
	Folder  string
	Linpack Linpack
}

// Ask puts a request to a node.
func Ask(ctx context.Context, stream *link.Stream, request Request) (reply Reply, outcome service.Outcome) {
	outcome = service.Ask(ctx, stream, request, func(r Reply) error {
		reply = r
		return nil
	})
	return reply, outcome
}

// A run is what lasts from one request to the next.
type run struct {
	port   *port
	folder string
}

// Serve is the node's side.
func Serve(stream *link.Stream) error {
	var r run
	defer func() {
		if r.port != nil {
			r.port.close()
		}
		if r.folder != "" {
			removeWorkplace(r.folder)
		}
	}()
	return service.Answer(stream, func(request Request, send func(any) error) error {
		request.Time, request.Sharers = min(request.Time, MaxTime), max(request.Sharers, 1)
		reply, err := r.answer(stream.Context(), request)
		if err != nil {
			return err
		}
		return send(reply)
	})
}

func (r *run) answer(ctx context.Context, request Request) (reply Reply, err error) {
	switch action := request.Action; {
	case action == Survey:
		return survey(os.DirFS("/"))
	case action == CPU:
		return measureCPU(ctx, request)
	case action == Memory:
		return measureMemory(ctx, request)
	case action == Disk:
		return measureDisk(ctx, request)
	case action == Listen && r.port == nil:
		if r.port, err = listen(request.Network, request.Token); err == nil {
			reply.Address = r.port.address()
		}
	case action == Pull && r.port != nil:
		reply = r.port.visit(ctx, request, pull)
	case action == Sweep && r.port != nil:
		reply = r.port.visit(ctx, request, sweep)
	case action == Prepare && r.folder == "":
		r.folder, err = makeWorkplace(request.Input)
		reply.Folder = r.folder
	case action == Collect && r.folder != "":
		reply.Linpack, err = collect(r.folder)
		removeWorkplace(r.folder) // now, so that it is gone when the root has its answer
		r.folder = ""
	default:
		err = fmt.Errorf("cannot %.40q now", action)
	}
	return reply, err
}
