package transfer

import (
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/swarm"
)

// listen takes in all that the node says, which is not trusted.
func (d *Delivery) listen() {
	defer close(d.over)
	for d.err == nil {
		var m link.Message
		if m, d.err = d.stream.Recv(); d.err == nil {
			d.err = d.handle(m)
		}
	}
	d.stream.Close(d.err)
	d.turn.end(false)
	for s, conductor := range d.put.conductors {
		if member := d.members[s].Load(); member != nil {
			member.Leave()
		} else if !d.finished {
			conductor.Skip()
		}
	}
}

func (d *Delivery) handle(m link.Message) error {
	listing, files := d.members[stageListing].Load(), d.members[stageFiles].Load()
	switch {
	case m.Kind == kindData:
		d.tunnel.deliver(m)
		return nil
	case m.Kind == kindDial:
		return d.tunnel.answer(m, d.put.holders[:]...)
	case m.Kind == kindReport:
		return decode(m, d.record)
	case d.finished:
	case m.Kind == kindHello && listing == nil:
		return decode(m, d.greet)
	case m.Kind == kindListed && listing != nil && d.turn == nil:
		listing.Finish()
		d.turn = d.put.turns.take(d.hello.Site, func(p permission) { _ = d.stream.SendJSON(kindGo, p) })
		return nil
	case m.Kind == kindWants && listing != nil && files == nil:
		return decode(m, d.supply)
	case m.Kind == kindComplaint:
		return decode(m, d.hear)
	case m.Kind == kindTally:
		return decode(m, d.finish)
	}
	return m.Unexpected()
}

func (d *Delivery) record(all reports) error {
	now, then := all[stageFiles], d.recent[0]
	if now.Left == 0 || float64(now.Wire-then.Wire) >= crawl*(now.Clock-then.Clock).Seconds() {
		d.turn.getsOn()
	}
	copy(d.recent[:], append(d.recent[1:], now))
	for s, report := range all {
		// A report may have been made before the node joined.
		if member := d.members[s].Load(); member != nil && report.Clock > 0 {
			if member.Report(report); stage(s) == stageFiles {
				d.put.Meter.advance(d.rank, report.Left)
			}
		}
	}
	return nil
}

func (d *Delivery) greet(h hello) error {
	d.hello = h
	d.join(stageListing, swarm.Progress{Left: d.put.sizes[stageListing]})
	return nil
}

func (d *Delivery) supply(wants swarm.Progress) error {
	wants.Left = min(max(wants.Left, 0), d.put.sizes[stageFiles])
	d.put.Meter.begin(d.rank, wants.Left)
	d.join(stageFiles, wants)
	return nil
}

func (d *Delivery) finish(end ending) error {
	d.finished = true
	d.turn.end(!end.Stopped && end.Refusal == "" && (end.Failures.Count == 0 || end.Written+end.Unchanged > 0))
	for s, conductor := range d.put.conductors {
		if member := d.members[s].Load(); member != nil {
			member.Finish()
		} else {
			conductor.Skip()
		}
	}
	d.ended <- end
	return nil
}
