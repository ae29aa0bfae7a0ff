package metrics

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"unicode/utf8"
	"weak"

	"github.com/huddle-hpc/huddle/internal/link"
)

// On the wire a series is twice the number of its labels, plus one for a counter, and
// then its name and its labels' names and values. A text is twice its length and its
// bytes the first time, and from then on twice its number plus one.
func encodeSeries(all []Series) (out []byte) {
	numbers := map[string]uint64{}
	text := func(s string) {
		if number, known := numbers[s]; known {
			out = binary.AppendUvarint(out, 2*number+1)
			return
		}
		numbers[s] = uint64(len(numbers))
		out = append(binary.AppendUvarint(out, 2*uint64(len(s))), s...)
	}
	for _, s := range all {
		out = append(out, byte(2*len(s.Labels))+byte(oneIf(s.Counter)))
		text(s.Name)
		for _, label := range s.Labels {
			text(label.Name)
			text(label.Value)
		}
	}
	return out
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// A table is the series of all the nodes that sent the same ones.
type table struct{ series []Series }

type labelSet = [maxLabels]Label

// Labels are shared on their own too, since two large nodes may differ by one mount.
var (
	tables    Pool[[sha256.Size]byte, table]
	labelSets Pool[labelSet, labelSet]
)

func sharedTable(data []byte) (*table, error) {
	key := sha256.Sum256(data)
	if t := tables.Find(key); t != nil {
		return t, nil
	}
	series, err := decodeSeries(data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", link.ErrProtocol, err)
	}
	return tables.Share(key, table{series}), nil
}

// A textReader reads the texts of encodeSeries. After a fault it gives empty ones.
type textReader struct {
	data   []byte
	known  []string
	faulty bool
}

func (r *textReader) next() string {
	code, size := binary.Uvarint(r.data)
	r.data = r.data[max(size, 0):]
	switch n := code / 2; {
	case size <= 0:
	case code%2 == 1 && n < uint64(len(r.known)):
		return r.known[n]
	case code%2 == 0 && n <= uint64(len(r.data)):
		if text := string(r.data[:n]); isText(text) {
			r.data, r.known = r.data[n:], append(r.known, text)
			return text
		}
	}
	r.data, r.faulty = nil, true
	return ""
}

func decodeSeries(data []byte) ([]Series, error) {
	type identity struct {
		name   string
		labels *labelSet
	}
	var all []Series
	seen, counters := map[identity]bool{}, map[string]bool{}
	for r := (textReader{data: data}); len(r.data) > 0; {
		count, counter := int(r.data[0]/2), r.data[0]%2 == 1
		if count > maxLabels || len(all) == MaxSeries {
			return nil, fmt.Errorf("over %d series, or %d labels on one", MaxSeries, maxLabels)
		}
		r.data = r.data[1:]
		name := r.next()
		valid := isName(name)
		var labels labelSet
		for i := range count {
			labels[i] = Label{r.next(), r.next()}
			valid = valid && isName(labels[i].Name) && (i == 0 || labels[i-1].Name < labels[i].Name)
		}
		if !valid || r.faulty {
			return nil, fmt.Errorf("the series %q is malformed", name)
		}
		id := identity{name, labelSets.Share(labels, labels)}
		if was, known := counters[name]; seen[id] || known && was != counter {
			return nil, fmt.Errorf("the series %s occurs twice", name)
		}
		seen[id], counters[name] = true, counter
		all = append(all, Series{name, id.labels[:count:count], counter})
	}
	return append(make([]Series, 0, len(all)), all...), nil
}

func isText(s string) bool { return len(s) <= maxText && utf8.ValidString(s) }

// isName tells whether Prometheus takes this as the name of a metric and of a label.
func isName(s string) bool {
	return s != "" && s[0] > '9' && !strings.HasPrefix(s, "__") && !strings.ContainsFunc(s, func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
}

// A Pool has one copy of each value, for as long as something else refers to it.
type Pool[Key comparable, Value any] struct {
	mu     sync.Mutex
	values map[Key]weak.Pointer[Value]
}

// Find returns nil if the pool has no such value.
func (p *Pool[Key, Value]) Find(key Key) *Value {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.values[key].Value()
}

// Share returns the pool's copy.
func (p *Pool[Key, Value]) Share(key Key, value Value) *Value {
	p.mu.Lock()
	defer p.mu.Unlock()
	if shared := p.values[key].Value(); shared != nil {
		return shared
	}
	if p.values == nil {
		p.values = map[Key]weak.Pointer[Value]{}
	}
	shared := new(value)
	p.values[key] = weak.Make(shared)
	runtime.AddCleanup(shared, p.forget, key)
	return shared
}

func (p *Pool[Key, Value]) forget(key Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.values[key].Value() == nil {
		delete(p.values, key)
	}
}
