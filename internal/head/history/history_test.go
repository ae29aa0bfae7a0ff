package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

type fatal interface{ Fatal(...any) }

type rig struct {
	*Store
	t fatal
}

func (r *rig) check(err error) {
	if err != nil {
		r.t.Fatal(err)
	}
}

func open(t fatal, folder string) *rig {
	store, err := Open(folder)
	r := &rig{store, t}
	r.check(err)
	return r
}

func (r *rig) restart() { r.check(r.Close()); *r = *open(r.t, r.folder) }
func (r *rig) kill()    { r.closeSheets(); *r = *open(r.t, r.folder) }

// load records that gauge for nodes n1 and up.
func (r *rig) load(at time.Duration, values ...float64) {
	nodes := map[string]gauges.Set{}
	for i, value := range values {
		nodes[fmt.Sprint("n", i+1)] = gauges.SetOf(gauges.Gauge{Name: "load", Value: value})
	}
	r.check(r.Record(start.Add(at), nodes))
}

// text gives each series of a tier as ITEM MEAN/MAX..., with a dash for a gap.
func (r *rig) text(node string, tier int, from, to time.Duration) string {
	all, err := r.Query(start.Add(from+tiers[tier].span), Query{Node: node, From: start.Add(from), To: start.Add(to), Points: MostPoints})
	r.check(err)
	var words []string
	for _, s := range all {
		words = append(words, s.Item)
		for _, p := range s.Points {
			if p == nil {
				words = append(words, "-")
			} else {
				words = append(words, fmt.Sprint(p.Mean, "/", p.Max))
			}
		}
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func (r *rig) expect(want, node string, tier int, from, to time.Duration) {
	if got := r.text(node, tier, from, to); got != want {
		r.t.Fatal(fmt.Sprintf("%q in tier %d: got %q, want %q", node, tier, got, want))
	}
}

func TestAGapIsAGapInEveryTier(t *testing.T) {
	for tier := range tiers {
		r, step := open(t, t.TempDir()), tiers[tier].step
		r.load(0, 0, 1)
		r.load(step/2, 0, 4)
		r.load(step, 7) // n2 is down, and then the head is
		r.load(3*step, -2, 4e15)
		for range 2 {
			r.expect("2.5/4 - - 4e+15/4e+15 -", "n2", tier, 0, 4*step)
			r.expect("0/0 7/7 - -2/-2", "n1", tier, 0, 3*step)
			r.expect("max 2.5/4 7/7 - mean 1.25/2 7/7 - sum 2.5/4 7/7 -", Cluster, tier, 0, 2*step)
			r.restart()
		}
	}
}

// Whatever the clock does and whenever the head restarts, each point is that of its samples.
func TestAgainstAModel(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		r, at, samples := open(rt, t.TempDir()), time.Duration(0), map[time.Duration][]float64{}
		defer func() { r.check(r.Close()) }()
		jumps := rapid.SampledFrom([]time.Duration{5 * time.Second, 5 * time.Second, time.Minute, time.Hour, -time.Minute, -time.Hour, 9 * day, -9 * day})
		for range rapid.IntRange(1, 30).Draw(rt, "steps") {
			if at += jumps.Draw(rt, "jump"); rapid.IntRange(0, 5).Draw(rt, "restart") == 0 {
				r.restart()
			}
			values := rapid.SliceOfN(rapid.Float64Range(50, 100), 0, 1).Draw(rt, "value")
			r.load(at, values...)
			samples[at] = append(samples[at], values...)
		}
		span, points := time.Duration(rapid.Int64Range(1, int64(Longest)).Draw(rt, "span")), rapid.IntRange(2, 300).Draw(rt, "points")
		all, err := r.Query(start.Add(at), Query{Node: "n1", From: start.Add(at - span), To: start.Add(at), Points: points})
		if r.check(err); len(all) == 0 && len(samples[at]) > 0 || len(all) > 0 && len(all[0].Points) > points {
			rt.Fatal("got", all)
		}
		for _, s := range all {
			step := time.Duration(s.Step) * time.Second
			for i, p := range s.Points {
				from, sum, within := s.Start.Sub(start)+time.Duration(i)*step, 0.0, []float64(nil)
				for when, values := range samples {
					for _, value := range values {
						if when >= from && when < from+step {
							sum, within = sum+value, append(within, value)
						}
					}
				}
				if (p == nil) != (within == nil) || p != nil && (math.Abs(p.Mean-sum/float64(len(within))) > 1.5 || math.Abs(p.Max-slices.Max(within)) > 0.1) {
					rt.Fatal("point", i, "is", p, "for", within)
				}
			}
		}
	})
}

func TestAKillLosesOnlyTheLastSamples(t *testing.T) {
	r := open(t, t.TempDir())
	for at := time.Duration(0); at <= 90*time.Second; at += 5 * time.Second {
		r.load(at, 1)
	}
	r.kill()
	r.expect(strings.Repeat("1/1 ", 9)+"-", "n1", 0, 0, 90*time.Second)
	for tier := 1; tier < len(tiers); tier++ {
		r.expect("1/1", "n1", tier, 0, 0)
	}
	r.load(2*time.Minute, 15)
	r.expect("2/15", "n1", coarsest, 0, 0) // 13 samples were kept
}

func TestADamagedRowIsAGap(t *testing.T) {
	r := open(t, t.TempDir())
	for i := range 3 {
		r.load(time.Duration(i)*Finest, 5)
	}
	_, err := r.sheets[0].file.WriteAt([]byte("torn"), 2*rowSize+headSize)
	r.check(err)
	for range 2 {
		r.expect("5/5 - 5/5", "n1", 0, 0, 2*Finest)
		r.restart()
	}
}

func TestACellWithNoNumberIsAGap(t *testing.T) {
	found := row(bytes.Repeat([]byte{0xff}, rowSize))
	if got := found.tally(&column{}); got != (tally{}) {
		t.Error(got)
	}
}

func TestAClockThatIsFarOffCostsNoHistory(t *testing.T) {
	r := open(t, t.TempDir())
	r.load(0, 1)
	r.load(3*Longest, 2)
	r.load(-60*Longest, 3)
	r.kill()
	r.load(Finest, 1)
	for tier := range tiers {
		r.expect("- 1/1", "n1", tier, -tiers[tier].step, 0)
	}
}

func TestSpaceIsBoundedAsNodesAndItemsComeAndGo(t *testing.T) {
	const year = 32 * day // which is quicker
	tiers[coarsest].span = year
	defer func() { tiers[coarsest].span = Longest }()
	r, step := open(t, t.TempDir()), tiers[coarsest].step
	steps := time.Duration(len(r.rings[coarsest].marks))
	for i := range steps + 5 {
		nodes := map[string]gauges.Set{"n1": gauges.SetOf(gauges.Gauge{Name: "load", Value: 1})}
		if i < 2*mostItems {
			nodes["n2"] = gauges.SetOf(gauges.Gauge{Name: "disk_used", Item: fmt.Sprint("/", int(i)), Value: float64(i)})
		}
		if i == 0 {
			nodes["gone"] = nodes["n1"]
		}
		r.check(r.Record(start.Add(i*step), nodes))
		if i == 2*mostItems {
			r.restart()
			r.expect("", "n2", coarsest, 0, (mostItems-1)*step) // no item shows the past of the one that it replaced
			r.expect("/63 63/63", "n2", coarsest, 63*step, 63*step)
			r.expect("1/1 -", "gone", coarsest, 0, step)
		}
	}
	if len(r.nodes["n2"]) != mostItems || r.nodes["gone"] != nil {
		t.Fatalf("n2 has %d columns, and the node that is gone has %d", len(r.nodes["n2"]), len(r.nodes["gone"]))
	}
	now := (steps + 4) * step
	r.expect(strings.TrimSpace(strings.Repeat("1/1 ", int(year/step)+1)), "n1", coarsest, now-year, now)
	if info, err := r.sheets[0].file.Stat(); err != nil || len(r.sheets) != 1 || info.Size() != int64(r.rings[coarsest].first+int(steps))*rowSize {
		t.Fatal("the store has outgrown its rings", err)
	}
}

func TestManyNodesKeepTheirOwnValues(t *testing.T) {
	r, values := open(t, t.TempDir()), make([]float64, width+100)
	for i := range values {
		values[i] = float64(i + 1)
	}
	r.load(0, values...)
	r.restart()
	r.load(Finest)
	for _, value := range values {
		r.expect(fmt.Sprintf("%v/%[1]v -", value), fmt.Sprint("n", value), 0, 0, Finest)
	}
}

func TestAFailedWriteLeavesTheStoreGood(t *testing.T) {
	r := open(t, t.TempDir())
	obstacle := filepath.Join(r.folder, "0000.json")
	r.check(os.MkdirAll(obstacle+"/in-the-way", 0o700))
	r.load(0, 1)
	if r.Record(start.Add(Finest), nil) == nil {
		t.Fatal("the failure is not told")
	}
	r.check(os.RemoveAll(obstacle))
	r.load(2*Finest, 3)
	r.restart()
	r.expect("- - 3/3", "n1", 0, 0, 2*Finest)
	r.expect("2/3", "n1", 1, 0, 0)
}

func TestOtherFormatsAreRefused(t *testing.T) {
	for legend, want := range map[string]string{`{"Version":2,"Columns":"new"}`: "version 2 of the format", `{"Vers`: "damaged"} {
		folder := t.TempDir()
		if err := os.WriteFile(folder+"/0000.json", []byte(legend), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(folder); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", legend, err)
		}
	}
}

func TestARangeOfAgesIsAnswered(t *testing.T) {
	r := open(t, t.TempDir())
	r.load(0, 1)
	for _, points := range []int{2, 3, MostPoints} {
		all, err := r.Query(start, Query{Node: "n1", From: start, To: time.Unix(1<<60, 0), Points: points})
		if err != nil || len(all) != 1 || len(all[0].Points) > points || *all[0].Points[0] != (Point{1, 1}) {
			t.Error(points, all, err)
		}
	}
}

func TestTheLegendKeepsItsFormat(t *testing.T) {
	const legend = `{"Version":1,"Epoch":2,"Columns":[{"Node":"n1","Name":"load","Epoch":1,"Idle":3},{"Name":"load","Item":"sum","Epoch":2},{}`
	folder := t.TempDir()
	if err := os.WriteFile(folder+"/0000.json", []byte(legend+"]}"), 0o600); err != nil {
		t.Fatal(err)
	}
	r := open(t, folder)
	r.check(r.sheets[0].save())
	if saved, _ := os.ReadFile(folder + "/0000.json"); !strings.HasPrefix(string(saved), legend) || len(r.nodes["n1"]) != 1 || len(r.nodes[Cluster]) != 1 {
		t.Errorf("%.200s", saved)
	}
}

// Whatever the files hold, the store refuses them, or goes on recording and answers in JSON.
func FuzzFiles(f *testing.F) {
	const legend = `{"Version":1,"Epoch":1,"Columns":[{"Node":"n1","Name":"load","Epoch":1}]}`
	f.Add([]byte(legend), []byte{1, 0, 0, 0, 1}, start.Unix(), []byte{1, 0, 0, 0, 255, 0, 0x80, 0x3f, 0xf8, 3}, uint8(1))
	f.Fuzz(func(t *testing.T, legend, numbers []byte, stamp int64, cells []byte, place uint8) {
		folder, found := t.TempDir(), make(row, rowSize)
		copy(found[4:16], numbers)
		order.PutUint64(found[16:], uint64(stamp))
		copy(found[24:], cells)
		order.PutUint32(found, found.checksum())
		if err := errors.Join(os.WriteFile(folder+"/0000.json", legend, 0o600),
			os.WriteFile(folder+"/0000.rows", append(make([]byte, int(place%4)*rowSize), found...), 0o600)); err != nil {
			t.Fatal(err)
		}
		store, err := Open(folder)
		if err != nil {
			return
		}
		r := &rig{store, t}
		defer r.closeSheets()
		r.load(0, 1)
		all, err := r.Query(start, Query{Node: "n1", From: start.Add(-time.Hour), To: start, Points: 100})
		r.check(err)
		_, err = json.Marshal(all)
		r.check(err)
	})
}

// BenchmarkRecord has 1,000 nodes of 256 mounts, of which it keeps 32.
func BenchmarkRecord(b *testing.B) {
	var all []gauges.Gauge
	for _, name := range []string{"disk_used", "inodes_used", "mount_hung"} {
		for i := range 256 {
			all = append(all, gauges.Gauge{Name: name, Item: fmt.Sprint("/home/", i)})
		}
	}
	r, nodes := open(b, b.TempDir()), map[string]gauges.Set{}
	defer r.closeSheets()
	for i := range 1000 {
		nodes[fmt.Sprint("n", i)] = gauges.SetOf(all...)
	}
	r.check(r.Record(start, nodes))
	for b.Loop() {
		r.check(r.Record(start, nodes))
	}
}
