package gauge

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/cores"
)

const (
	// laps divide a measurement. The best counts, since other work can only slow one.
	laps = 4
	// memoryShare is how many times more memory must be spare than is taken.
	memoryShare = 4
)

// A kernel does a little work, and says how much.
type kernel func() float64

// onEveryCPU runs a kernel on each CPU at once, and returns the rates of the best lap.
// prepare runs on the CPU, so that memory which it touches is near it.
func onEveryCPU(ctx context.Context, length time.Duration, count int, prepare func(cpu int) kernel) ([]float64, error) {
	binding, err := cores.Claim(cores.Policy{Map: cores.HWThread}, count)
	if err != nil {
		return nil, err
	}
	defer binding.Release()
	kernels := make([]kernel, count)
	together := func(work func(cpu int)) error {
		var group errgroup.Group
		for cpu := range count {
			group.Go(func() error {
				return binding.Start(cpu, func() error {
					work(cpu)
					return context.Cause(ctx)
				})
			})
		}
		return group.Wait()
	}
	err = together(func(cpu int) { kernels[cpu] = prepare(cpu) })
	var best []float64
	for lap := 0; lap < laps && err == nil; lap++ {
		rates, began := make([]float64, count), time.Now()
		err = together(func(cpu int) {
			done := kernels[cpu]()
			for time.Since(began) < length/laps && ctx.Err() == nil {
				done += kernels[cpu]()
			}
			rates[cpu] = done / time.Since(began).Seconds()
		})
		if sum(rates) > sum(best) {
			best = rates
		}
	}
	return best, err
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

func measureCPU(ctx context.Context, request Request) (Reply, error) {
	rates, err := onEveryCPU(ctx, request.Time, runtime.GOMAXPROCS(0), func(int) kernel {
		state := [6]float64{1, 2, 3, 4, 5, 6}
		return func() float64 { return arithmetic(&state) }
	})
	if err != nil {
		return Reply{}, err
	}
	return Reply{Values: map[string]float64{"total": sum(rates), "slowest": slices.Min(rates), "cpus": float64(len(rates))}}, nil
}

// arithmetic keeps independent chains in registers. They tend to 1, and so never reach
// the tiny or infinite numbers on which some CPUs are slow.
func arithmetic(state *[6]float64) (operations float64) {
	const steps, keep, add = 100_000, 0.999, 0.001
	a, b, c, d, e, f := state[0], state[1], state[2], state[3], state[4], state[5]
	for range steps {
		a, b, c, d, e, f = a*keep+add, b*keep+add, c*keep+add, d*keep+add, e*keep+add, f*keep+add
	}
	*state = [6]float64{a, b, c, d, e, f}
	return float64(2 * len(state) * steps)
}

// memorySize is enough to outgrow the caches, if a safe share allows that.
func memorySize(spare int64, cpus, sharers int) (size int64, enough bool) {
	wanted := max(512<<20, int64(cpus)*32<<20)
	size = min(wanted, spare/memoryShare/int64(sharers))
	return size, size == wanted
}

func measureMemory(ctx context.Context, request Request) (reply Reply, err error) {
	spare, err := spareMemory(os.DirFS("/"))
	if err != nil {
		return reply, err
	}
	cpus := runtime.GOMAXPROCS(0)
	size, enough := memorySize(spare, cpus, request.Sharers)
	if size < int64(cpus)<<20 {
		return reply, fmt.Errorf("only %d MiB of memory is free, which is too little to measure", spare>>20)
	}
	if !enough {
		reply.Note = "little memory is free, so caches may flatter the figure"
	}
	// The heap would keep this long after, in an agent that may stand for weeks.
	mapped, err := unix.Mmap(-1, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return reply, fmt.Errorf("cannot take %d MiB of memory: %w", size>>20, err)
	}
	defer func() { _ = unix.Munmap(mapped) }()
	all := unsafe.Slice((*float64)(unsafe.Pointer(&mapped[0])), size/8)
	length := len(all) / cpus / 3
	rates, err := onEveryCPU(ctx, request.Time, cpus, func(cpu int) kernel {
		own := all[cpu*3*length:][:3*length]
		for i := range own {
			own[i] = 1
		}
		return func() float64 { return triad(own[:length], own[length:], own[2*length:]) }
	})
	reply.Values = map[string]float64{"bandwidth": sum(rates), "used": float64(size)}
	return reply, err
}

// triad is the loop of that name in the STREAM benchmark, and counts bytes as that does.
func triad(a, b, c []float64) (bytes float64) {
	b, c = b[:len(a)], c[:len(a)]
	for i := range a {
		a[i] = b[i] + 3*c[i]
	}
	return float64(3 * 8 * len(a))
}
