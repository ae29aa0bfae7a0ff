package metrics

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/link"
)

// Frames give an error, or a whole reading that is sent on as it came.
func FuzzFrames(f *testing.F) {
	f.Add(encodeSeries([]Series{{"a", []Label{{"b", "a"}}, true}, {"c", []Label{{"a", ""}, {"b", "c"}}, false}, {Name: "d"}}),
		[]byte(`{"Boot":"a","Troubles":["b"]}`), appendValues(nil, 1, make([]float64, 3), []float64{0, 0.25, math.Pi}))
	f.Fuzz(func(t *testing.T, series, notes, values []byte) {
		var d decoder
		for _, m := range []link.Message{{Kind: kindSeries, Data: series}, {Kind: kindNotes, Data: notes}, {Kind: kindValues, Data: values}} {
			r, err := d.decode(m)
			if err != nil {
				return
			} else if r == nil {
				continue
			}
			zeros := make([]float64, len(r.Series))
			again, seriesErr := decodeSeries(encodeSeries(r.Series))
			_, same, valuesErr := decodeValues(appendValues(nil, r.Uptime, zeros, r.Values), zeros)
			if fmt.Sprint(again) != fmt.Sprint(r.Series) || !slices.Equal(same, r.Values) {
				t.Errorf("%v came again as %v and %v: %v, %v", r, again, same, seriesErr, valuesErr)
			}
		}
	})
}

// Whatever the kernel's files and nvidia-smi hold, the root accepts the reading.
func FuzzReaders(f *testing.F) {
	for _, text := range []string{"cpu0 1 2 3 4 5 6 7 8\nctxt 9", "Active(anon): 1 kB", " eth0: 1 2", "8 0 sda 1 2 3", "some total=5", "4: ACTIVE",
		`26 20 8:1 / /a\040b rw - ext4 /dev/sda1 ro`, "0, 1, 2, 3, [N/A], 5, 6, 7, 550.1, A, B"} {
		f.Add(text)
	}
	root := f.TempDir()
	for _, name := range strings.Fields(`proc/loadavg proc/stat proc/meminfo proc/pressure/cpu proc/diskstats proc/net/dev sys/class/net/a/operstate
		sys/class/net/a/speed sys/class/hwmon/a/name sys/class/hwmon/a/temp1_input sys/class/hwmon/a/temp1_label sys/class/infiniband/a/ports/1/state`) {
		check(f, os.MkdirAll(filepath.Dir(root+"/"+name), 0o755))
		check(f, os.Symlink(root+"/text", root+"/"+name))
	}
	f.Fuzz(func(t *testing.T, text string) {
		check(t, os.WriteFile(root+"/text", []byte(text), 0o644))
		k, v := &kernel{root: root + "/proc"}, &survey{sys: root + "/sys"}
		defer k.close()
		s := &v.fixed
		for _, read := range []func(*sheet) error{k.load, k.cpu, k.memory, k.disks, k.network} {
			check(t, read(s))
		}
		k.pressure(s)
		addGPUs(s, text)
		for _, m := range parseMounts(text) {
			m.hung(s)
		}
		for _, find := range []func(*survey){findSensors, findPorts, findLinks} {
			find(v)
		}
		for _, source := range v.sources {
			s.add(source.name, source.parse(text), source.labels...)
		}
		var r Reading
		new(editor).edit(s, &r)
		_, err := decodeSeries(encodeSeries(r.Series))
		check(t, err)
		zeros := make([]float64, len(r.Series))
		_, _, err = decodeValues(appendValues(nil, 1, zeros, r.Values), zeros)
		check(t, err)
	})
}
