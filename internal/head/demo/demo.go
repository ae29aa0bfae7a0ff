// Package demo makes a cluster of QEMU guests on this machine, on a network that only they
// and the programs started for them can reach. It needs root. The guests and programs end
// with this process, however that ends. Local prepares a lighter demo, of the console.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/head/status"
	"github.com/huddle-hpc/huddle/internal/service/proc"
)

// Folder is where a demo keeps its cluster and its image, unless it is given another.
const Folder = "/var/cache/huddle-demo"

// bootPatience is for each guest, from when it is switched on.
const bootPatience = 10 * time.Minute

// Options describe a demo.
type Options struct {
	Folder            string
	Guests, MemoryMiB int
	UEFI              bool
	// Say hears of each step, and Output gets what the commands for them print.
	Say    func(string)
	Output io.Writer
}

// A Demo is a head whose nodes have booted.
type Demo struct {
	*Head
	server *Server
	guests []*Guest
}

// Start builds the image if there is none, and returns when all nodes are ready. ctx is only for that.
func Start(ctx context.Context, o Options) (_ *Demo, err error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := o.possible(); err != nil {
		return nil, err
	}
	if err := WriteConfig(paths.In(o.Folder).Config, o.Guests); err != nil {
		return nil, err
	}
	if err := board.Erase(paths.In(o.Folder)); err != nil { // or an earlier demo's nodes would count as down
		return nil, err
	}
	d := &Demo{}
	if d.Head, err = NewHead(o.Folder, filepath.Dir(program)); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			d.Stop()
		}
	}()
	if err := d.prepare(ctx, o); err != nil {
		return nil, err
	}
	return d, d.boot(ctx, o)
}

func (o Options) possible() error {
	if os.Geteuid() != 0 {
		return errors.New("booting nodes needs root")
	}
	if _, err := exec.LookPath(emulators[runtime.GOARCH]); err != nil {
		return fmt.Errorf("%w; on Debian, install qemu-system ovmf ipxe ipxe-qemu", err)
	}
	if err := refuseIfServed(paths.In(o.Folder)); err != nil {
		return err
	}
	memory, err := (&proc.Table{Root: "/proc"}).Memory()
	if err != nil {
		return err
	}
	if free := int(memory.Available >> 20); o.MemoryMiB < 1 || o.MemoryMiB+translatedMiB > free/o.Guests {
		return fmt.Errorf("cannot give %d nodes %d MiB each, and QEMU %d more: this machine has %d MiB free", o.Guests, o.MemoryMiB, translatedMiB, free)
	}
	return nil
}

func refuseIfServed(p paths.Paths) error {
	if err := control.Call[struct{}](context.Background(), p, status.Call, nil, nil); err == nil {
		return fmt.Errorf("%s is in use: give --dir another folder", filepath.Dir(p.Config))
	} else if !errors.Is(err, control.ErrNotServing) {
		return err
	}
	return nil
}

func (d *Demo) prepare(ctx context.Context, o Options) error {
	if _, err := (image.Store{Paths: d.Paths}).Current("default"); errors.Is(err, image.ErrNotBuilt) {
		o.Say("building the image, which later demos will find in " + o.Folder)
		build := d.Command(ctx, "huddle-head", "image", "build")
		build.Env, build.Stdout, build.Stderr = append(os.Environ(), paths.DirVariable+"="+o.Folder), o.Output, o.Output
		if err := build.Run(); err != nil { // outside, where mirrors of any kind can be reached
			return fmt.Errorf("building the image: %w", err)
		}
	}
	if said, err := d.Command(ctx, "huddle-head", "apply").CombinedOutput(); err != nil {
		return fmt.Errorf("applying %s: %w: %s", d.Paths.Config, err, said)
	}
	log, err := os.Create(filepath.Join(o.Folder, "serve.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	if d.server, err = d.Serve(ctx, log); err != nil {
		said, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%w: %s", err, said)
	}
	return nil
}

// boot starts no more guests at once than there are cores, since emulated firmware gives up when starved.
func (d *Demo) boot(ctx context.Context, o Options) error {
	o.Say(fmt.Sprintf("booting; the nodes' consoles are %s", filepath.Join(o.Folder, "n*.console")))
	d.guests = make([]*Guest, o.Guests)
	booting, ctx := errgroup.WithContext(ctx)
	booting.SetLimit(max(2, runtime.NumCPU()))
	for i := range d.guests {
		booting.Go(func() (err error) {
			node, began := fmt.Sprint("n", i+1), time.Now()
			console := filepath.Join(o.Folder, node+".console")
			ctx, cancel := context.WithTimeoutCause(ctx, bootPatience,
				fmt.Errorf("%s has not booted in %v: see %s, and boot fewer nodes if this machine is busy", node, bootPatience, console))
			defer cancel()
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if d.guests[i], err = d.PowerOn(Machine{MAC: MAC(i + 1), Arch: runtime.GOARCH, MemoryMiB: o.MemoryMiB,
				UEFI: o.UEFI, Accelerate: true, Console: console}); err != nil {
				return err
			}
			return d.Await(ctx, node, d.guests[i], began, func(r board.Record) bool {
				o.Say(fmt.Sprintf("%4.0f s  %s: %s %s", time.Since(began).Seconds(), node, r.Stage, r.Trouble))
				return false
			})
		})
	}
	return booting.Wait()
}

// Stop switches everything off.
func (d *Demo) Stop() {
	_ = d.Command(context.Background(), "huddle", "down").Run() // there may be no standing tree
	if d.server != nil {
		d.server.Stop(syscall.SIGTERM)
	}
	for _, guest := range d.guests {
		if guest != nil {
			guest.PullPlug()
		}
	}
	d.Close()
}
