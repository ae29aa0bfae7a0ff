package main

import (
	"bytes"
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/internal/lab"
)

// tuned is the ssh_config that suits the peers best.
const tuned = "KexAlgorithms curve25519-sha256\nCiphers aes128-gcm@openssh.com\n"

// useLab starts the lab if need be, and gives every host this ssh_config.
func (b *bench) useLab(sshConfig string) {
	if b.lab == nil {
		b.lab = must(lab.Up(cmp.Or(os.Getenv("LAB"), "bench"), labNodes))
		must(b.lab.Do("give", b.huddle))
		must(b.lab.Do("share-keys"))
	}
	hosts := filepath.Dir(must(b.lab.Do("dir", "head")))
	for _, folder := range must(filepath.Glob(hosts + "/*/home/lab/.ssh")) {
		check(os.WriteFile(folder+"/config", []byte(sshConfig), 0o644))
	}
}

// A contender is a command line, and how many lines it must print to count.
type contender struct {
	command string
	lines   int
}

// A sample is in seconds. cpu is that of the command and all its children.
type sample struct{ wall, cpu float64 }

func (b *bench) onHead(line string) *exec.Cmd { return b.lab.Command("run", "sh", "-c", "exec "+line) }

func here(line string) *exec.Cmd { return exec.Command("sh", "-c", "exec "+line) }

// race runs the contenders in turn, so many times, and returns the medians.
func race(rounds int, prepare func(string) *exec.Cmd, contenders ...contender) []sample {
	samples := make([][]sample, len(contenders))
	for range rounds {
		for i, c := range contenders {
			samples[i] = append(samples[i], timeOnce(prepare(c.command), c.lines))
		}
	}
	medians := make([]sample, len(contenders))
	for i, all := range samples {
		slices.SortFunc(all, func(a, b sample) int { return cmp.Compare(a.cpu, b.cpu) })
		medians[i].cpu = all[rounds/2].cpu
		slices.SortFunc(all, func(a, b sample) int { return cmp.Compare(a.wall, b.wall) })
		medians[i].wall = all[rounds/2].wall
	}
	return medians
}

func timeOnce(cmd *exec.Cmd, lines int) sample {
	stdout := must(os.CreateTemp("", "huddle-bench-"))
	defer stdout.Close()
	defer os.Remove(stdout.Name())
	var stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	began := time.Now()
	err := cmd.Run()
	wall := time.Since(began)
	if got := bytes.Count(must(os.ReadFile(stdout.Name())), []byte{'\n'}); err != nil || got != lines {
		log.Panicf("%v: %v, %d lines instead of %d\n%s", cmd.Args, err, got, lines, stderr.Bytes())
	}
	if wall > time.Second/2 {
		time.Sleep(time.Second) // the next contender must not pay for this one's logouts
	}
	return sample{wall.Seconds(), (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()}
}

func nodes(count int) string { return fmt.Sprintf("'n[1-%d]'", count) }
