package metrics

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/internal/link"
)

// WatchName is the name of the service that pushes readings.
const WatchName = "metrics-watch"

const (
	kindEvery  link.Kind = iota // from the root: the interval
	kindSeries                  // when they change; the values then start from zero
	kindNotes                   // when they change
	kindValues                  // ends a reading
)

const (
	minEvery = 10 * time.Millisecond
	// The root takes this many messages at once, and then this many in each interval.
	burst, perInterval = 64, 4
)

// notes are the parts of a reading that are text.
type notes struct {
	Boot     string
	Troubles []string
}

// Watch has a node send a reading at once and then at each interval, until ctx or the
// stream ends, and returns why. take may keep a reading, but must change no part of it.
// Its names are valid for Prometheus, its texts are UTF-8, its values are finite, and no
// series occurs twice. Watch closes the stream.
func Watch(ctx context.Context, stream *link.Stream, every time.Duration, take func(*Reading)) (err error) {
	defer func() { stream.Close(err) }()
	defer context.AfterFunc(ctx, func() { stream.Close(context.Cause(ctx)) })()
	every = max(every, minEvery)
	if err := stream.SendJSON(kindEvery, every); err != nil {
		return err
	}
	var d decoder
	pace := pacer{step: every / perInterval}
	for ctx.Err() == nil {
		m, err := stream.Recv()
		if err != nil {
			return err
		}
		reading, err := d.decode(m)
		if err != nil {
			return err
		}
		if reading != nil {
			take(reading)
		}
		pace.wait(stream.Context())
	}
	return context.Cause(ctx)
}

// A pacer keeps a node that sends too fast from using up the root's time.
type pacer struct {
	step  time.Duration
	spent time.Time // until when the node has used its share
}

func (p *pacer) wait(ctx context.Context) {
	now := time.Now()
	if p.spent.Before(now) {
		p.spent = now
	}
	p.spent = p.spent.Add(p.step)
	if ahead := p.spent.Sub(now) - burst*p.step; ahead > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(ahead):
		}
	}
}

// A decoder holds what the next reading builds on.
type decoder struct {
	notes  notes
	table  *table
	values []float64
}

// decode returns a reading if the message ends one.
func (d *decoder) decode(m link.Message) (_ *Reading, err error) {
	switch {
	case m.Kind == kindSeries:
		if d.table, err = sharedTable(m.Data); err == nil {
			d.values = make([]float64, len(d.table.series))
		}
		return nil, err
	case m.Kind == kindNotes && len(m.Data) <= 6*maxText*(maxTroubles+2): // JSON takes up to 6 for a byte
		d.notes = notes{}
		err = m.Decode(&d.notes)
		if n := d.notes; len(n.Troubles) > maxTroubles || !isText(n.Boot) || slices.ContainsFunc(n.Troubles, func(t string) bool { return !isText(t) }) {
			err = fmt.Errorf("%w: the troubles are too long", link.ErrProtocol)
		}
		return nil, err
	case m.Kind == kindValues && d.table != nil:
		r := &Reading{Boot: d.notes.Boot, Series: d.table.series, Troubles: d.notes.Troubles}
		if r.Uptime, r.Values, err = decodeValues(m.Data, d.values); err != nil {
			return nil, err
		}
		d.values = r.Values
		return r, nil
	}
	return nil, m.Unexpected()
}

// Push is the node's side of Watch. It is done with each reading before it asks for the
// next, so read may use one again, except that changed Series must be a new slice.
func Push(stream *link.Stream, read func() *Reading) error {
	var every time.Duration
	if err := stream.RecvJSON(kindEvery, &every); err != nil {
		return err
	}
	var e encoder
	tick := time.NewTimer(0)
	defer tick.Stop()
	for {
		if err := e.send(stream, read()); err != nil {
			return err
		}
		tick.Reset(link.UntilTick(max(every, minEvery)))
		select {
		case <-tick.C:
		case <-stream.Context().Done():
			return context.Cause(stream.Context())
		}
	}
}

// An encoder remembers what the root has.
type encoder struct {
	begun  bool
	notes  notes
	series []Series
	values []float64
	buffer []byte
}

func (e *encoder) send(stream *link.Stream, r *Reading) error {
	if !e.begun || !Same(e.series, r.Series) {
		e.begun, e.series, e.values = true, r.Series, make([]float64, len(r.Series))
		if err := stream.Send(kindSeries, encodeSeries(r.Series)); err != nil {
			return err
		}
	}
	if r.Boot != e.notes.Boot || !slices.Equal(r.Troubles, e.notes.Troubles) {
		e.notes = notes{r.Boot, slices.Clone(r.Troubles)}
		if err := stream.SendJSON(kindNotes, e.notes); err != nil {
			return err
		}
	}
	e.buffer = appendValues(e.buffer[:0], r.Uptime, e.values, r.Values)
	copy(e.values, r.Values)
	return stream.Send(kindValues, e.buffer)
}
