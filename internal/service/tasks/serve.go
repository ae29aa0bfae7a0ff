package tasks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/exec"
	"github.com/huddle-hpc/huddle/internal/service/ranks"
)

// killPatience is how long a task that is stopped may take to die, as on a hung mount.
const killPatience = 5 * time.Second

// Serve is the node's side.
func Serve(stream *link.Stream) error {
	setup, err := receiveSetup(stream)
	if err != nil {
		return err
	}
	origin, ready, err := setup.prepare()
	if err == nil {
		err = stream.SendJSON(kindReady, ready)
	}
	if err != nil {
		return err
	}
	s := server{stream, exec.NewRunner(origin), setup.Timeout}
	if err := s.serve(); err != nil {
		return err
	}
	return stream.Send(kindStopped, nil)
}

func receiveSetup(stream *link.Stream) (setup Setup, err error) {
	var environment []byte
	for {
		switch m, err := stream.Recv(); {
		case err != nil:
			return setup, err
		case m.Kind == kindEnvironment:
			environment = append(environment, m.Data...)
		case m.Kind == kindSetup:
			setup.Environment = strings.Split(string(environment), "\x00")
			return setup, m.Decode(&setup)
		default:
			return setup, m.Unexpected()
		}
	}
}

func (s Setup) prepare() (origin connect.Origin, ready Ready, err error) {
	origin.Dir, ready.Cores = string(s.Folder), runtime.NumCPU()
	if err := unix.Access(origin.Dir+"/.", unix.X_OK); err != nil && s.Required {
		return origin, ready, fmt.Errorf("%s: %w", origin.Dir, err)
	} else if ready.NoFolder = err != nil; ready.NoFolder {
		if origin.Dir, err = os.Getwd(); err != nil {
			return origin, ready, err
		}
	}
	origin.Env = ranks.Environment(s.Environment, append(s.Variables, "PWD="+origin.Dir))
	return origin, ready, nil
}

type server struct {
	stream  *link.Stream
	runner  exec.Runner
	timeout time.Duration
}

// serve returns when all tasks have ended, and with nil if the root asked for that.
func (s server) serve() error {
	var running sync.WaitGroup
	defer running.Wait()
	all, stopAll := context.WithCancel(s.stream.Context())
	defer stopAll()
	stops := map[int]func(){}
	for {
		m, err := s.stream.Recv()
		if err != nil || m.Kind == kindStopAll {
			return err
		}
		switch slot, m, err := cutSlot(m); {
		case err != nil:
			return err
		case m.Kind == kindStart:
			stopping, stop := context.WithCancel(all)
			stops[slot] = stop
			running.Go(func() {
				defer stop()
				s.report(slot, s.run(stopping, slot, strings.Split(string(m.Data), "\x00")))
			})
		case m.Kind == kindStop && stops[slot] != nil:
			stops[slot]()
		default:
			return m.Unexpected()
		}
	}
}

func (s server) run(stopping context.Context, slot int, command []string) ending {
	// A start can still be read after the stream has ended, when the root may have given the task away.
	if err := context.Cause(stopping); err != nil {
		return ending{NotRun: err.Error()}
	}
	if s.timeout > 0 {
		var cancel func()
		stopping, cancel = context.WithTimeoutCause(stopping, s.timeout, service.ErrTimeout)
		defer cancel()
	}
	waiting, giveUp := context.WithCancel(s.stream.Context())
	defer giveUp()
	defer context.AfterFunc(stopping, func() { time.AfterFunc(killPatience, giveUp) })()

	exit, stopped, err := s.runner.Run(stopping, waiting, command[0], append(command[1:], "HUDDLE_SLOT="+strconv.Itoa(slot)),
		output{s.stream, kindStdout, slot}, output{s.stream, kindStderr, slot})
	switch {
	case stopped:
		return ending{Stopped: true, TimedOut: errors.Is(context.Cause(stopping), service.ErrTimeout), Stuck: err != nil}
	case err != nil:
		return ending{NotRun: err.Error()}
	}
	return ending{Exit: exit}
}

func (s server) report(slot int, end ending) {
	var data []byte
	if end != (ending{}) {
		data, _ = json.Marshal(end)
	}
	_ = send(s.stream, kindEnding, slot, data) // serve learns of a dead stream
}

type output struct {
	stream *link.Stream
	kind   link.Kind
	slot   int
}

func (o output) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, link.MaxMessage/2) {
		if err := send(o.stream, o.kind, o.slot, piece); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
