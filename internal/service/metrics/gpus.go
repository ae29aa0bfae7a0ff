package metrics

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// gpuColumns are asked for after the index, and before the driver and the model.
var gpuColumns = []struct {
	field, name string
	per         float64
}{
	{"utilization.gpu", "huddle_gpu_utilization_ratio", 100},
	{"memory.used", "huddle_gpu_memory_used_bytes", 1.0 / (1 << 20)},
	{"memory.total", "huddle_gpu_memory_size_bytes", 1.0 / (1 << 20)},
	{"temperature.gpu", "huddle_gpu_temperature_celsius", 1},
	{"power.draw", "huddle_gpu_power_watts", 1},
	{"ecc.errors.corrected.volatile.total", "huddle_gpu_correctable_errors_total", 1},
	{"ecc.errors.uncorrected.volatile.total", "huddle_gpu_uncorrectable_errors_total", 1},
}

// gpuErrand runs nvidia-smi now and then. One that stayed, as with --loop, would hold
// the GPUs open, and they could then be neither reset nor given a new driver.
func gpuErrand(sys string, t timing) *errand {
	failed := func(s *sheet, why string) {
		s.add("huddle_gpu_query_failed", 1)
		s.trouble("nvidia-smi %s", why)
	}
	var inVain bool // as root, each run has the kernel load the driver, fail, and log that
	return &errand{
		limit: t.gpuLimit, pause: t.refresh,
		hung: func(s *sheet) { failed(s, "hangs") },
		read: func(s *sheet) {
			if inVain = inVain && !hasNvidiaCard(sys); inVain {
				return
			}
			output, err := queryGPUs(t.gpuLimit)
			if errors.Is(err, exec.ErrNotFound) {
				return
			}
			gpus, complaint := addGPUs(s, output)
			switch {
			case err == nil && gpus > 0:
				s.add("huddle_gpu_query_failed", 0)
			case gpus == 0 && !hasNvidiaCard(sys): // it only shares its image with nodes that have
				inVain = true
			case err == nil:
				failed(s, "lists no GPU: "+cmp.Or(complaint, "it printed nothing"))
			default:
				failed(s, "failed: "+cmp.Or(complaint, err.Error()))
			}
		},
	}
}

// opening keeps the first of what is written to it.
type opening []byte

func (o *opening) Write(p []byte) (int, error) {
	*o = append(*o, p[:min(len(p), 64<<10-len(*o))]...)
	return len(p), nil
}

func queryGPUs(limit time.Duration) (string, error) {
	query := "--query-gpu=index"
	for _, column := range gpuColumns {
		query += "," + column.field
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	cmd := exec.CommandContext(ctx, "nvidia-smi", query+",driver_version,name", "--format=csv,noheader,nounits")
	var output opening
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	runtime.LockOSThread() // Pdeathsig goes by the thread
	defer runtime.UnlockOSThread()
	err := cmd.Run()
	return string(output), err
}

// addGPUs returns how many there are, and the first line that is about none. A value such
// as "[N/A]" or "[Not Supported]" is left out.
func addGPUs(s *sheet, output string) (gpus int, complaint string) {
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		fields := strings.SplitN(line, ", ", len(gpuColumns)+3)
		if len(fields) < len(gpuColumns)+3 || !finite(number(fields[0])) {
			complaint = cmp.Or(complaint, line)
			continue
		}
		gpus++
		gpu, texts := Label{"gpu", fields[0]}, fields[1+len(gpuColumns):]
		s.add("huddle_gpu_info", 1, Label{"driver", texts[0]}, gpu, Label{"model", texts[1]})
		for i, column := range gpuColumns {
			s.add(column.name, number(fields[1+i])/column.per, gpu)
		}
	}
	return gpus, complaint
}

func hasNvidiaCard(sys string) bool {
	const nvidia, displayController = "0x10de", "0x03"
	v := survey{sys: sys}
	return slices.ContainsFunc(v.glob("bus/pci/devices/*"), func(device string) bool {
		return v.text(device+"/vendor") == nvidia && strings.HasPrefix(v.text(device+"/class"), displayController)
	})
}
