package sshlogin

import (
	"io"
	"syscall"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkLoginAndRun(b *testing.B) {
	c := connector(b, sshtest.Start(b).ClientConfig(b))
	b.ReportAllocs()
	before := cpuTime(b)
	for b.Loop() {
		l := direct(b, c, node)
		works(b, l)
		l.Close()
	}
	b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N), "cpu-ns/op")
}

func BenchmarkOutput(b *testing.B) {
	const size = 16 << 20
	p := start(b, direct(b, connector(b, sshtest.Start(b).ClientConfig(b)), node), "cat /dev/zero")
	b.SetBytes(size)
	buffer := make([]byte, size)
	for b.Loop() {
		if _, err := io.ReadFull(p.Stdout(), buffer); err != nil {
			b.Fatal(err)
		}
	}
}
