package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/demo"
	"github.com/huddle-hpc/huddle/internal/lab"
)

const guestPatience = 5 * time.Minute

// A testBed is the demo's head, with one emulated guest at a time as n1.
type testBed struct {
	*demo.Head
	folder string
}

// withTestBed builds the demo's image and serves it.
func withTestBed(use func(testBed)) {
	folder := must(os.MkdirTemp("/var/tmp", "huddle-bench-"))
	defer os.RemoveAll(folder)
	check(lab.BuildProgram("./cmd/...", folder))
	r := testBed{must(demo.NewHead(folder, folder)), folder}
	defer r.Close()
	check(demo.WriteConfig(r.Paths.Config, 1))
	r.sh("huddle-head image build")
	defer must(r.Serve(context.Background(), io.Discard)).Stop(syscall.SIGTERM)
	use(r)
}

func (b *bench) guests() {
	withTestBed(func(r testBed) {
		const rounds = 3
		var ours, theirs [2][]float64 // until ssh, and until all services run
		var used []float64
		var peer *unpacker
		timeBoot := func(times *[2][]float64, root string) *demo.Guest {
			began := time.Now()
			guest := r.boot(1024)
			times[0] = append(times[0], time.Since(began).Seconds())
			state := r.settle()
			times[1] = append(times[1], time.Since(began).Seconds())
			if found := r.sh("ssh n1 findmnt -no FSTYPE /"); found != root || state != "running" {
				log.Panicf("the node is %s, and its root is %s", state, found)
			}
			return guest
		}
		for range rounds {
			guest := timeBoot(&ours, "overlay")
			if used = append(used, r.memoryUsed()); peer == nil {
				peer = r.packPeer()
			}
			r.powerOff(guest)
			peer.serve(func() { r.powerOff(timeBoot(&theirs, "rootfs")) })
		}
		b.faster("power-on to ssh: a gzip cpio", median(ours[0]), median(theirs[0]), 1.5)
		b.aside("  until all services run", median(ours[1]), median(theirs[1]))
		b.below("memory used in a 1 GiB guest", slices.Max(used), 300, " MiB")
		guest := r.boot(320)
		defer guest.PullPlug()
		state := r.settle()
		b.row("a 320 MiB guest", state, "running", state == "running")
	})
}

func (b *bench) sharedRoot() {
	withTestBed(func(r testBed) {
		r.sh("huddle-head image shell default -- sh -c 'head -c 4200M /dev/urandom >/bulk'")
		r.configure("defaults:\n", "defaults:\n  root: shared\n")
		guest := r.boot(256)
		defer guest.PullPlug()
		if state := r.settle(); state != "running" {
			log.Panicf("the node is %s", state)
		}
		r.awaitAgent()
		check(r.Do(func() error {
			port, err := netlink.LinkByName(guest.Tap)
			if err == nil {
				b.below("a 4 GB shared root in a 256 MiB guest: read", float64(port.Attrs().Statistics.TxBytes)/1e6, 150, " MB")
			}
			return err
		}))
	})
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (r testBed) try(script string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 4*guestPatience)
	defer cancel()
	var out strings.Builder
	cmd := r.Command(ctx, "sh", "-ec", script)
	cmd.Dir, cmd.Stdout, cmd.Stderr = r.folder, &out, &out
	if err := r.Run(cmd); err != nil {
		return "", fmt.Errorf("%s: %w: %s", script, err, &out)
	}
	return strings.TrimSpace(out.String()), nil
}

func (r testBed) sh(script string) string { return must(r.try(script)) }

func (r testBed) configure(old, replacement string) {
	text := strings.Replace(string(must(os.ReadFile(r.Paths.Config))), old, replacement, 1)
	check(os.WriteFile(r.Paths.Config, []byte(text), 0o644))
	r.sh("huddle-head apply")
}

// boot returns once a command has run through ssh.
func (r testBed) boot(memoryMiB int) *demo.Guest {
	began := time.Now()
	guest := must(r.PowerOn(demo.Machine{MAC: demo.MAC(1), Arch: runtime.GOARCH, MemoryMiB: memoryMiB, Console: filepath.Join(r.folder, "console")}))
	for time.Since(began) < guestPatience {
		if r.Do(sshListens) == nil {
			r.sh("huddle run -n -w n1 --connect-timeout 60s true")
			return guest
		}
		time.Sleep(100 * time.Millisecond)
	}
	log.Panicf("a guest of %d MiB did not boot: %s", memoryMiB, r.sh("huddle-head node list; tail -n 20 console"))
	return nil
}

// powerOff waits until the head has noticed.
func (r testBed) powerOff(guest *demo.Guest) {
	for guest.PullPlug(); must(board.Read(r.Paths))["n1"].Stage == board.Ready; {
		time.Sleep(time.Second)
	}
}

func sshListens() error {
	conn, err := net.DialTimeout("tcp", "10.42.1.1:22", 100*time.Millisecond)
	if err != nil {
		return err
	}
	return conn.Close()
}

// settle waits until all services have started, and returns systemd's verdict.
func (r testBed) settle() string {
	return r.sh("ssh n1 'until [ -S /run/dbus/system_bus_socket ]; do sleep 0.5; done; systemctl is-system-running --wait; :' 2>/dev/null")
}

// awaitAgent is for the figures that must include the head's own login.
func (r testBed) awaitAgent() {
	r.sh("until huddle-head node list n1 | grep -qw ready; do sleep 1; done")
}

// memoryUsed is MemTotal less MemAvailable, in MiB.
func (r testBed) memoryUsed() float64 {
	r.awaitAgent()
	return must(strconv.ParseFloat(r.sh(`ssh n1 cat /proc/meminfo | awk '/^MemTotal/ {t = $2} /^MemAvailable/ {print (t - $2) / 1024}'`), 64))
}
