// Package deploy turns a login into a running agent.
//
// The only command line is "/bin/sh", which every login shell and every connector
// can run; a script follows on stdin. The script finds the agent in a private
// folder, named by its hash, or asks for it and checks it. Whatever else the node
// prints meanwhile is skipped.
//
// A node that asks waits for its turn in a Zone. It is then offered a node that runs
// the agent, to fetch it from in clear under a one-use token, or else is sent it
// through the login. Peers are not trusted: a fetch that stalls, crawls or fails the
// hash only costs time, and the login is always the last resort.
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
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
)

var (
	//go:embed start.sh
	startScript string
	//go:embed install.sh
	installScript string
)

// maxWants is more than a node can need, with every folder full and every peer failing.
const maxWants = 16

// marker begins each line that is meant for us.
const marker = "huddle-deploy"

// askSystem is the first that a node is told. Since Linux 6.1 a shell can learn what uname would
// say without starting it, unless it has a personality, as under linux32.
const askSystem = `{ read -r h_mask </proc/self/personality && [ "$h_mask" = 00000000 ] &&
read -r h_system </proc/sys/kernel/arch && h_system="Linux $h_system"; } 2>/dev/null || h_system=$(uname -sm)
echo; echo "%s system $h_system"`

// An Agent is a greeted agent: its byte stream is ready for a link.
type Agent struct {
	io.Reader
	io.Writer
	// Files is how many descriptors it can spare for logins to other nodes.
	Files int
	// Arch is empty if the agent was preinstalled.
	Arch string
}

// Start runs the agent. It fails if the node makes no progress for the target's
// Timeout, not counting the wait for its turn. Closing the login ends the agent,
// and is the caller's job in any case.
func Start(ctx context.Context, login connect.Login, target connect.Target, source Source, peers Peers) (Agent, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	d := &dialogue{ctx: ctx, source: source, peers: peers, timeout: target.Patience()}
	d.patience = time.AfterFunc(d.timeout, func() { cancel(fmt.Errorf("no answer in %v", d.timeout)) })
	defer d.patience.Stop()

	agent, err := d.run(login, target.Silence)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return agent, err
}

type dialogue struct {
	ctx       context.Context
	source    Source
	peers     Peers
	timeout   time.Duration
	patience  *time.Timer
	process   connect.Process
	arch      string
	dedicated bool
	starting  bool
	wants     int
	settle    func(Verdict) // nil unless the node is fetching
}

func (d *dialogue) begin(login connect.Login) (err error) {
	if local, ok := login.(connect.Preinstalled); ok {
		d.patience.Stop() // it may wait for a password
		defer d.patience.Reset(d.timeout)
		d.process, err = local.StartAgent(d.ctx)
		return err
	}
	start := login.Start
	if sole, ok := login.(connect.Dedicable); ok {
		start, d.dedicated = sole.Dedicate, true
	}
	if d.process, err = start(d.ctx, "/bin/sh"); err == nil {
		d.say(askSystem, marker)
	}
	return err
}

// say ignores a failed write: the end of the node's output then says why.
func (d *dialogue) say(format string, args ...any) {
	_, _ = fmt.Fprintf(d.process.Stdin(), format+"\n", args...)
}

func (d *dialogue) run(login connect.Login, silence time.Duration) (Agent, error) {
	defer context.AfterFunc(d.ctx, login.Close)() // nothing less ends a write to a node that has died
	if err := d.begin(login); err != nil {
		return Agent{}, err
	}
	defer context.AfterFunc(d.ctx, d.process.Close)() // it may have started just after that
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
		case "missing":
			d.say("{ h_nonce=%s\n%s}", rand.Text(), installScript)
		case "want":
			err = d.supply(rest == "fetch")
		case "fetched":
			if d.settle != nil {
				d.settle(Verdict(rest))
			}
		case "starting":
			d.starting = true
		case "agent":
			files, err := answerGreeting(rest, d.process.Stdin(), silence)
			agent := Agent{out, d.process.Stdin(), files, d.arch}
			if d.dedicated && out.Buffered() == 0 {
				agent.Reader = d.process.Stdout()
			}
			return agent, err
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
		d.say("{ h_say=%s h_hash=%s h_size=%d\n%s}", marker, binary.Hash, binary.Size, startScript)
	}
	return err
}

func (d *dialogue) supply(canFetch bool) error {
	if d.wants++; d.wants > maxWants {
		return errors.New("the node keeps asking for the agent")
	}
	d.patience.Stop()
	offer, err := d.peers.Turn(d.ctx, Need{d.arch, canFetch})
	if err != nil {
		return err
	}
	if offer == nil {
		return d.sendAgent()
	}
	// An offer ends by itself if it makes no progress, so patience starts again only then.
	d.say("http://%v/%s %v %d", offer.From, offer.Token, offer.From.Addr(), offer.From.Port())
	var once sync.Once
	end := func(order string) {
		once.Do(func() {
			d.patience.Reset(d.timeout)
			d.say("%s", order)
		})
	}
	go func() {
		select {
		case <-offer.Over:
			end("stop")
		case <-d.ctx.Done():
		}
	}()
	d.settle = func(verdict Verdict) {
		end("ok")
		offer.Settle(verdict)
		d.settle = nil
	}
	return nil
}

func (d *dialogue) sendAgent() error {
	d.patience.Reset(d.timeout)
	d.say("follows")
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
