package metrics

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func followToTheEnd(ctx context.Context, stream *link.Stream, every time.Duration, take func(*Reading)) error {
	ended := make(chan error, 1)
	Follow(ctx, stream, every, take, func(err error) { ended <- err })
	return <-ended
}

// watch watches a node that runs serve, until take returns false.
func watch(t *testing.T, every time.Duration, serve func(*link.Stream) error, take func(*Reading) bool) error {
	up, down := net.Pipe()
	defer up.Close()
	root := link.NewPatient(up, up, time.Minute, nil)
	defer root.Close(link.ErrClosed)
	link.NewPatient(down, down, time.Minute, func(stream *link.Stream) {
		go func() { stream.Close(serve(stream)) }()
	})
	stream, err := root.Open(nil)
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	return followToTheEnd(ctx, stream, every, func(r *Reading) {
		if !take(r) {
			cancel()
		}
	})
}

func TestReadingsArriveAsTheyWereTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := []Series{{Name: "a"}}, []Series{{Name: "a"}, {"b_total", []Label{{"x", "\n\"é"}, {"y", "a"}}, true}}
		sent := []Reading{
			{"one", 1, nil, nil, nil}, {"one", 2, a, []float64{5}, nil}, {"one", 3, a, []float64{5}, []string{"it hangs"}},
			{"one", 4, b, []float64{0, 1e19}, []string{"it fails"}}, {"two", 5, b, []float64{0.01, 3}, nil},
		}
		var got []Reading
		next, began := 0, time.Now()
		err := watch(t, 5*time.Second, func(stream *link.Stream) error {
			return Push(stream, func() *Reading { next++; return &sent[next-1] })
		}, func(r *Reading) bool { got = append(got, *r); return len(got) < len(sent) })
		if fmt.Sprint(got) != fmt.Sprint(sent) || !errors.Is(err, context.Canceled) || time.Since(began) != 20*time.Second {
			t.Fatalf("after %v: %v, %v", time.Since(began), got, err)
		}
		if !Same(got[1].Series, got[2].Series) || Same(got[2].Series, got[3].Series) {
			t.Error("the series are not one slice for just as long as they are unchanged")
		}
	})
}

func TestALargeNodeIsCheap(t *testing.T) {
	root := madeUp(t)
	write := func(seconds int) {
		var lines []string
		for core := range 256 {
			lines = append(lines, fmt.Sprintf("cpu%d %d 0 %d %d 7 0 9 0", core, 1e7+90*seconds+core, 1e5+3*seconds, 1e8+7*seconds))
		}
		sshtest.WriteTo(t, root+"/proc/stat", lines...)
	}
	first := func() (first *Reading) {
		err := watch(t, time.Hour, collectorOf(root).ServeWatch, func(r *Reading) bool { first = r; return false })
		if first == nil {
			t.Fatal(err)
		}
		return first
	}
	write(0)
	a := first()
	write(5)
	b := first()
	if size := len(appendValues(nil, 0, a.Values, b.Values)); size > 2200 || len(a.Series) < 2048 || a.Boot != "6f1d" || a.Uptime != 5000.25 {
		t.Errorf("%d values take %d bytes; boot %q, uptime %v", len(a.Series), size, a.Boot, a.Uptime)
	}
	sshtest.WriteTo(t, root+"/proc/net/dev", "other: 1")
	if odd := first(); Same(a.Series, odd.Series) || &a.Series[1000].Labels[0] != &odd.Series[1000].Labels[0] {
		t.Error("nodes that differ a little do not share labels")
	}
}

func TestEqualSeriesAreSharedUntilNoNodeHasThem(t *testing.T) {
	data := encodeSeries([]Series{{Name: "shared", Labels: []Label{{"only", "here"}}}})
	a, err := sharedTable(data)
	check(t, err)
	if b, _ := sharedTable(slices.Clone(data)); a != b {
		t.Error("two nodes have a table each")
	}
	sshtest.Eventually(t, "the labels to be forgotten", func() bool {
		runtime.GC()
		labelSets.mu.Lock()
		defer labelSets.mu.Unlock()
		_, kept := labelSets.values[labelSet{{"only", "here"}}]
		return !kept
	})
}

func TestValuesArriveExactly(t *testing.T) {
	value := rapid.OneOf(rapid.Float64(), rapid.Just(7.0), rapid.Map(rapid.Uint64(), func(n uint64) float64 { return float64(n) }),
		rapid.Map(rapid.Int64(), func(n int64) float64 { return float64(n) / 100 }))
	rapid.Check(t, func(t *rapid.T) {
		before := rapid.SliceOf(value).Draw(t, "before")
		now := rapid.SliceOfN(value, len(before), len(before)).Draw(t, "now")
		data := appendValues(nil, 1.5, before, now)
		if uptime, got, err := decodeValues(data, before); err != nil || uptime != 1.5 || !slices.Equal(got, now) {
			t.Fatal(uptime, got, err)
		}
		if _, _, err := decodeValues(data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")], before); err == nil {
			t.Fatal("a part was taken for the whole")
		}
	})
}

func TestDamagedMessagesGiveAnErrorOrAWholeReading(t *testing.T) {
	series := encodeSeries([]Series{{"a", []Label{{"b", "a"}}, true}, {"c", []Label{{"a", ""}, {"b", "c"}}, false}, {Name: "d"}})
	values := appendValues(nil, 1, make([]float64, 3), []float64{0, 0.25, math.Pi})
	for at := range len(series) + len(values) {
		for b := range 256 {
			data := slices.Concat(series, values)
			data[at] = byte(b)
			var d decoder
			if _, err := d.decode(link.Message{Kind: kindSeries, Data: data[:len(series)]}); err != nil {
				continue
			}
			r, err := d.decode(link.Message{Kind: kindValues, Data: data[len(series):]})
			if err == nil && (len(r.Values) != len(r.Series) || slices.ContainsFunc(r.Values, math.IsNaN)) {
				t.Fatalf("%q gives %v", data, r)
			}
		}
	}
}

func TestTheRootRefusesWhatNoNodeSends(t *testing.T) {
	one := func(name string, labels ...Label) Reading {
		return Reading{Series: []Series{{Name: name, Labels: labels}}, Values: []float64{1}}
	}
	many := Reading{Values: make([]float64, MaxSeries+1)}
	for i := range many.Values {
		many.Series = append(many.Series, Series{Name: fmt.Sprint("s", i)})
	}
	for name, r := range map[string]Reading{
		"a line in a name":    one("up 1\nx"),
		"no name":             one(""),
		"a reserved label":    one("a", Label{"__name__", "b"}),
		"a label twice":       one("a", Label{"b", "1"}, Label{"b", "2"}),
		"five labels":         one("a", Label{"a", ""}, Label{"b", ""}, Label{"c", ""}, Label{"d", ""}, Label{"e", ""}),
		"not UTF-8":           one("a", Label{"b", "\xff"}),
		"a long label":        one("a", Label{"b", strings.Repeat("x", maxText+1)}),
		"a series twice":      {Series: []Series{{Name: "a"}, {Name: "a"}}, Values: []float64{1, 2}},
		"two types of a name": {Series: []Series{{Name: "a"}, {"a", []Label{{"b", "c"}}, true}}, Values: []float64{1, 2}},
		"too many series":     many,
		"infinity":            {Series: []Series{{Name: "a"}}, Values: []float64{math.Inf(1)}},
		"no uptime":           {Uptime: math.NaN()},
		"too many troubles":   {Troubles: make([]string, maxTroubles+1)},
		"a long boot id":      {Boot: strings.Repeat("x", maxText+1)},
	} {
		err := watch(t, time.Hour, func(stream *link.Stream) error { return Push(stream, func() *Reading { return &r }) }, func(*Reading) bool { return false })
		if !errors.Is(err, link.ErrProtocol) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestANodeThatSendsTooFastIsSlowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, taken := time.Now(), 0
		_ = watch(t, time.Second, func(stream *link.Stream) error {
			var e encoder
			for _, _ = stream.Recv(); e.send(stream, &Reading{}) == nil; {
				continue
			}
			return io.EOF
		}, func(*Reading) bool { taken++; return time.Since(began) < time.Minute })
		if taken < 60 || taken > burst+61*perInterval {
			t.Errorf("%d readings in a minute", taken)
		}
	})
}

func TestSeriesThatTheRootHasAreNotSentAgain(t *testing.T) {
	data := encodeSeries([]Series{{Name: "sent_once"}})
	known, err := sharedTable(data)
	check(t, err)
	var got *Reading
	err = watch(t, time.Hour, func(stream *link.Stream) error {
		digest, wanted := sha256.Sum256(data), true
		_, _ = stream.Recv()
		if err := errors.Join(stream.Send(kindDigest, digest[:]), stream.RecvJSON(kindWanted, &wanted)); err != nil || wanted {
			return fmt.Errorf("wanted: %v, %w", wanted, err)
		}
		return stream.Send(kindValues, appendValues(nil, 1, []float64{0}, []float64{7}))
	}, func(r *Reading) bool { got = r; return false })
	if got == nil || !Same(got.Series, known.series) || got.Values[0] != 7 {
		t.Fatal(got, err)
	}
}
