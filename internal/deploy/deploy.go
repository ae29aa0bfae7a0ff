// Package deploy turns a login into a running agent.
//
// The only command line is "/bin/sh", which every login shell and every connector
// can run; a script follows on stdin. The script finds the agent in a private
// folder, named by its hash, or asks for it and checks it. Whatever else the node
// prints meanwhile is skipped.
package deploy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
)

//go:embed install.sh
var installScript string

// marker begins each line that is meant for us.
const marker = "huddle-deploy"

// An Agent is a greeted agent: its byte stream is ready for a link.
type Agent struct {
	io.Reader
	io.Writer
	// Files is how many descriptors it can spare for logins to other nodes.
	Files int
}

// Start runs the agent. It fails if the node makes no progress for the target's
// Timeout. Closing the login ends the agent, and is the caller's job in any case.
func Start(ctx context.Context, login connect.Login, target connect.Target, source Source) (Agent, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	d := &dialogue{ctx: ctx, source: source, timeout: target.Patience()}
	d.patience = time.AfterFunc(d.timeout, func() { cancel(fmt.Errorf("no answer in %v", d.timeout)) })
	defer d.patience.Stop()

	agent, err := d.run(login, target.Silence)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return agent, err
}

type dialogue struct {
	ctx      context.Context
	source   Source
	timeout  time.Duration
	patience *time.Timer
	process  connect.Process
	arch     string
	starting bool
}

func (d *dialogue) begin(login connect.Login) (err error) {
	if local, ok := login.(connect.Preinstalled); ok {
		d.patience.Stop() // it may wait for a password
		defer d.patience.Reset(d.timeout)
		d.process, err = local.StartAgent(d.ctx)
		return err
	}
	if d.process, err = login.Start(d.ctx, "/bin/sh"); err == nil {
		d.say(`echo; echo "%s system $(uname -sm)"`, marker)
	}
	return err
}

// say ignores a failed write: the end of the node's output then says why.
func (d *dialogue) say(format string, args ...any) {
	_, _ = fmt.Fprintf(d.process.Stdin(), format+"\n", args...)
}

func (d *dialogue) run(login connect.Login, silence time.Duration) (Agent, error) {
	if err := d.begin(login); err != nil {
		return Agent{}, err
	}
	defer context.AfterFunc(d.ctx, d.process.Close)()
	complaints := connect.NewTail(d.process.Stderr())
	out, lastNoise := bufio.NewReader(d.process.Stdout()), ""
	for {
		line, err := out.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			complaints.Settle()
			return Agent{}, d.explain(cmp.Or(connect.LastLine(complaints.Bytes()), lastNoise, connect.LastLine(line)))
		}
		said, ours := strings.CutPrefix(string(line), marker+" ")
		if !ours {
			lastNoise = cmp.Or(connect.LastLine(line), lastNoise)
			continue
		}
		lastNoise = ""
		d.patience.Reset(d.timeout)
		switch word, rest, _ := strings.Cut(strings.TrimSuffix(said, "\n"), " "); word {
		case "system":
			err = d.sendScript(rest)
		case "send":
			err = d.sendAgent()
		case "starting":
			d.starting = true
		case "agent":
			files, err := answerGreeting(rest, d.process.Stdin(), silence)
			return Agent{out, d.process.Stdin(), files}, err
		case "failed":
			err = errors.New(rest)
		default:
			err = fmt.Errorf("unexpected answer %q", said)
		}
		if err != nil {
			return Agent{}, err
		}
	}
}

func (d *dialogue) sendScript(system string) error {
	if strings.HasSuffix(system, "\r") {
		return errors.New("the connector gave a terminal, which garbles data; take out its -t")
	}
	machine, linux := strings.CutPrefix(system, "Linux ")
	if d.arch = architectures[machine]; !linux || d.arch == "" {
		return fmt.Errorf("there is no agent for %q", system)
	}
	binary, err := d.source.Describe(d.ctx, d.arch)
	if err == nil {
		d.say("{ h_say=%s h_hash=%s h_size=%d h_nonce=%s\n%s}", marker, binary.Hash, binary.Size, rand.Text(), installScript)
	}
	return err
}

func (d *dialogue) sendAgent() error {
	began := time.Now()
	if err := d.source.Copy(d.ctx, d.arch, d); err != nil {
		return fmt.Errorf("sending the agent: %w", err)
	}
	// On a slow link, much of it is still in buffers.
	d.patience.Reset(d.timeout + time.Since(began))
	return nil
}

// Write sends a piece of the agent, which counts as progress.
func (d *dialogue) Write(p []byte) (int, error) {
	defer d.patience.Reset(d.timeout)
	return d.process.Stdin().Write(p)
}

func (d *dialogue) explain(complaint string) error {
	complaint = cmp.Or(complaint, "the login ended without a word")
	switch {
	case !d.starting:
		return errors.New(complaint)
	case strings.Contains(complaint, "not found"), strings.Contains(complaint, "No such file"): // the loader's words
		return fmt.Errorf("the agent cannot run there (%s); build huddle with CGO_ENABLED=0 so that it needs no libc", complaint)
	}
	return fmt.Errorf("the agent did not start: %s", complaint)
}
