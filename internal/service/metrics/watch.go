package metrics

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/huddle-hpc/huddle/internal/link"
)

// WatchName is the name of the service that pushes readings.
const WatchName = "metrics-watch"

const (
	kindEvery  link.Kind = iota // from the root: the rhythm
	kindSeries                  // if they are wanted
	kindNotes                   // when they change
	kindValues                  // ends a reading
	// The digest of the series, when they change; the values then start from zero. The root
	// seldom wants them, and ssh would keep a buffer of their size for as long as the login.
	kindDigest
	kindWanted // from the root, for each digest: whether it lacks those series
)

const (
	minEvery = 10 * time.Millisecond
	// The squads are spread over a third of the interval, or of this.
	spreadOf = 5 * time.Second
	// The root takes this many messages at once, and then this many in each interval.
	burst, perInterval = 64, 5
)

// A rhythm says how often a node takes a reading, and how long it holds each before sending it.
type rhythm struct{ Every, Lag time.Duration }

// All nodes read at once, which disturbs a parallel job least. Beyond the first squad they
// send a little later, since thousands of readings at once would hold up the root's other work.
const squadSize, squads = 64, 32

var following atomic.Int64

// notes are the parts of a reading that are text.
type notes struct {
	Boot     string
	Troubles []string
}

// Follow has a node send a reading at once and then at each interval, until ctx or the stream
// ends. It returns at once, and holds no goroutine between readings. It calls take one at a
// time, and at last closes the stream and tells ended why.
//
// take may keep a reading, but must change no part of it. Its names are valid for Prometheus,
// its texts are UTF-8, its values are finite, and no series occurs twice.
func Follow(ctx context.Context, stream *link.Stream, every time.Duration, take func(*Reading), ended func(error)) {
	every = max(every, minEvery)
	f := &follower{stream: stream, take: take, pace: pacer{step: every / perInterval}}
	unlink := context.AfterFunc(ctx, func() { stream.Close(context.Cause(ctx)) })
	var next func()
	after := func(err error) {
		if err = cmp.Or(context.Cause(ctx), err); err == nil {
			stream.WhenReady(next)
			return
		}
		unlink()
		following.Add(-1)
		stream.Close(err)
		ended(err)
	}
	next = func() { after(f.receive()) }
	squad := (following.Add(1) - 1) / squadSize % squads
	after(stream.SendJSON(kindEvery, rhythm{every, time.Duration(squad) * min(every, spreadOf) / (3 * squads)}))
}

type follower struct {
	decoder
	stream *link.Stream
	take   func(*Reading)
	pace   pacer
}

func (f *follower) receive() error {
	m, err := f.stream.Recv()
	if err != nil {
		return err
	}
	reading, err := f.decode(m)
	switch {
	case err != nil:
		return err
	case reading != nil:
		m.Recycle()
		f.take(reading)
	case m.Kind == kindDigest:
		// A stream that has ended may still have messages, and says so after them.
		_ = f.stream.SendJSON(kindWanted, f.table == nil)
	}
	f.pace.wait(f.stream.Context())
	return nil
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
	case m.Kind == kindDigest && len(m.Data) == sha256.Size:
		d.table, d.values = tables.Find([sha256.Size]byte(m.Data)), nil
		return nil, nil
	case m.Kind == kindSeries && d.table == nil:
		d.table, err = sharedTable(m.Data)
		return nil, err
	case m.Kind == kindNotes && len(m.Data) <= 6*maxText*(maxTroubles+2): // JSON takes up to 6 for a byte
		d.notes = notes{}
		err = m.Decode(&d.notes)
		if n := d.notes; len(n.Troubles) > maxTroubles || !isText(n.Boot) || slices.ContainsFunc(n.Troubles, func(t string) bool { return !isText(t) }) {
			err = fmt.Errorf("%w: the troubles are too long", link.ErrProtocol)
		}
		return nil, err
	case m.Kind == kindValues && d.table != nil:
		if d.values == nil {
			d.values = make([]float64, len(d.table.series))
		}
		r := &Reading{Boot: d.notes.Boot, Series: d.table.series, Troubles: d.notes.Troubles}
		if r.Uptime, r.Values, err = decodeValues(m.Data, d.values); err != nil {
			return nil, err
		}
		d.values = r.Values
		return r, nil
	}
	return nil, m.Unexpected()
}

// Push is the node's side of Follow. It is done with each reading before it asks for the
// next, so read may use one again, except that changed Series must be a new slice.
func Push(stream *link.Stream, read func() *Reading) error {
	var r rhythm
	if err := stream.RecvJSON(kindEvery, &r); err != nil {
		return err
	}
	var e encoder
	tick := time.NewTimer(0)
	defer tick.Stop()
	wait := func(length time.Duration) bool {
		tick.Reset(length)
		select {
		case <-tick.C:
			return true
		case <-stream.Context().Done():
			return false
		}
	}
	for lag := time.Duration(0); ; lag = r.Lag {
		reading := read()
		if lag > 0 && !wait(lag) {
			break
		} else if err := e.send(stream, reading); err != nil {
			return err
		} else if !wait(link.UntilTick(max(r.Every, minEvery))) {
			break
		}
	}
	return context.Cause(stream.Context())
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
		if err := offerSeries(stream, encodeSeries(r.Series)); err != nil {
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

func offerSeries(stream *link.Stream, data []byte) error {
	digest, wanted := sha256.Sum256(data), false
	if err := stream.Send(kindDigest, digest[:]); err != nil {
		return err
	}
	if err := stream.RecvJSON(kindWanted, &wanted); err != nil || !wanted {
		return err
	}
	return stream.Send(kindSeries, data)
}
