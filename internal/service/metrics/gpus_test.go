package metrics

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

const (
	a100    = "0, 87, 30210, 81920, 64, 312.45, 3, 0, 535.104.05, NVIDIA A100-SXM4-80GB\n"
	geforce = "1, [N/A], 1, 8192, 41, [Not Supported], [N/A], N/A, 535.104.05, GeForce, the small one\n"
)

// withGPUs makes a machine whose nvidia-smi runs a script, and notes each run in root/runs.
func withGPUs(t *testing.T, card bool, script string) (root string) {
	root = madeUp(t)
	if card {
		addCard(t, root)
	}
	check(t, os.WriteFile(root+"/nvidia-smi", []byte("#!/bin/sh\ncd '"+root+"'; echo \"$*\" >>runs\n"+script), 0o755))
	t.Setenv("PATH", root+string(filepath.ListSeparator)+os.Getenv("PATH"))
	return root
}

func addCard(t *testing.T, root string) {
	sshtest.WriteTo(t, root+"/sys/bus/pci/devices/0000:07:00.0/vendor", "0x10de")
	sshtest.WriteTo(t, root+"/sys/bus/pci/devices/0000:07:00.0/class", "0x030200")
}

// awaitRun keeps a run from writing to a folder that is being removed.
func awaitRun(t *testing.T, c *Collector) {
	c.mu.Lock()
	defer c.mu.Unlock()
	gpus := c.devices[0]
	sshtest.Eventually(t, "nvidia-smi to end", func() bool { gpus.settle(); return !gpus.busy })
}

func TestGPUs(t *testing.T) {
	root := withGPUs(t, true, "printf '"+a100+geforce+"'")
	c := collectorOf(root)
	c.timing.refresh = time.Hour
	measure(t, c)
	p, troubles := measure(t, c)
	want := page{
		`huddle_gpu_info{driver="535.104.05",gpu="0",model="NVIDIA A100-SXM4-80GB"}`:  1,
		`huddle_gpu_info{driver="535.104.05",gpu="1",model="GeForce, the small one"}`: 1,

		`huddle_gpu_utilization_ratio{gpu="0"}`: 0.87, `huddle_gpu_power_watts{gpu="0"}`: 312.45,
		`huddle_gpu_memory_used_bytes{gpu="0"}`: 30210 << 20, `huddle_gpu_memory_used_bytes{gpu="1"}`: 1 << 20,
		`huddle_gpu_memory_size_bytes{gpu="0"}`: 80 << 30, `huddle_gpu_memory_size_bytes{gpu="1"}`: 8 << 30,
		`huddle_gpu_temperature_celsius{gpu="0"}`: 64, `huddle_gpu_temperature_celsius{gpu="1"}`: 41,
		`huddle_gpu_correctable_errors_total{gpu="0"}`: 3, `huddle_gpu_uncorrectable_errors_total{gpu="0"}`: 0,
		`huddle_gpu_query_failed`: 0,
	}
	if p.has(t, want); p.count("huddle_gpu") != len(want) || len(troubles) > 0 {
		t.Errorf("%d series, troubles %q", p.count("huddle_gpu"), troubles)
	}
	if runs := sshtest.Read(t, root+"/runs"); runs != "--query-gpu=index,utilization.gpu,memory.used,memory.total,temperature.gpu,power.draw,"+
		"ecc.errors.corrected.volatile.total,ecc.errors.uncorrected.volatile.total,driver_version,name --format=csv,noheader,nounits" {
		t.Errorf("two readings ran %q", runs)
	}
}

func TestNvidiaSMIFails(t *testing.T) {
	const noDriver, lost = "NVIDIA-SMI has failed", "Unable to determine the device handle for GPU0000:0F:00.0: Unknown Error"
	for name, c := range map[string]struct {
		card            bool
		script, trouble string
		gpus            int
	}{
		"no driver":     {true, "echo " + noDriver + "; exit 9", "nvidia-smi failed: " + noDriver, 0},
		"no card":       {false, "echo " + noDriver + "; exit 9", "", 0},
		"one is lost":   {true, "printf '" + a100 + lost + "'; exit 15", "nvidia-smi failed: " + lost, 1},
		"a crash":       {true, "kill -9 $$", "nvidia-smi failed: signal: killed", 0},
		"endless noise": {true, "yes what | head -c 1000000", "nvidia-smi lists no GPU: what", 0},
	} {
		p, troubles := measure(t, collectorOf(withGPUs(t, c.card, c.script)))
		if strings.Join(troubles, "") != c.trouble || p.count("huddle_gpu_info") != c.gpus || p["huddle_gpu_query_failed"] != oneIf(c.card) {
			t.Errorf("%s: troubles %q, %d GPUs, failed: %v", name, troubles, p.count("huddle_gpu_info"), p["huddle_gpu_query_failed"])
		}
	}
}

func TestNvidiaSMIIsLeftAloneUntilThereIsACard(t *testing.T) {
	root := withGPUs(t, false, "exit 9")
	c := collectorOf(root)
	for range 3 {
		measure(t, c)
	}
	if runs := strings.Count(sshtest.Read(t, root+"/runs"), "--query-gpu"); runs != 1 {
		t.Errorf("%d runs", runs)
	}
	addCard(t, root)
	p, _ := measure(t, c)
	p.has(t, page{"huddle_gpu_query_failed": 1})
}

func TestNvidiaSMIHangs(t *testing.T) {
	// A run that is left over would keep the lock, and the GPU would never come back.
	root := withGPUs(t, true, "exec 9>lock; flock 9; [ -e well ] || sleep 600; printf '"+a100+"'")
	c := collectorOf(root)
	c.timing.patience, c.timing.gpuLimit = time.Millisecond, time.Second/2
	sshtest.Eventually(t, "the hang to be named", func() bool {
		p, troubles := measure(t, c)
		return slices.Contains(troubles, "nvidia-smi hangs") && p["huddle_gpu_query_failed"] == 1 && p.count("node_cpu") > 0
	})
	sshtest.WriteTo(t, root+"/well")
	sshtest.Eventually(t, "the GPU", func() bool {
		p, troubles := measure(t, c)
		return p.count("huddle_gpu_info") == 1 && len(troubles) == 0
	})
	awaitRun(t, c)
}

func TestANewWatchGetsNoOldFigures(t *testing.T) {
	root := withGPUs(t, true, "while [ -e slow ]; do sleep 0.1; done; printf '"+a100+"'")
	c := collectorOf(root)
	p, _ := measure(t, c)
	p.has(t, page{`huddle_gpu_temperature_celsius{gpu="0"}`: 64})
	sshtest.WriteTo(t, root+"/slow")
	c.timing.patience, c.devices[0].ended = time.Millisecond, time.Now().Add(-24*time.Hour)
	var first *Reading
	_ = watch(t, time.Hour, c.ServeWatch, func(r *Reading) bool { first = r; return false })
	if pageOf(first).count("huddle_gpu") > 0 {
		t.Error("yesterday's temperature was sent")
	}
	check(t, os.Remove(root+"/slow"))
	awaitRun(t, c)
}
