package gauge

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/service/gauge"
)

// A Flow is one direction of one pair. If there is an Error, the figures are zero.
type Flow struct {
	Round   int     `json:"round"`
	From    string  `json:"from"`
	To      string  `json:"to"`
	Rate    float64 `json:"rate"`
	Latency float64 `json:"latency"`
	Error   string  `json:"error,omitempty"`
}

// A Sweep is the time of messages of every size between two nodes.
type Sweep struct {
	Between [2]string `json:"between"`
	Points  []Point   `json:"points"`
}

// A Point is one size of a Sweep.
type Point = gauge.Point

func (r *Run) measureNet(ctx context.Context, c *cluster.Cluster, o Options) {
	o.Progress("reaching the nodes")
	r.Setting = c.Network()
	r.withCrew(ctx, c, func(crew []*member) {
		members := map[string]*member{}
		for i, m := range crew {
			members[r.Nodes[i].Name] = m
		}
		well := func() []string {
			return slices.DeleteFunc(c.Nodes(), func(name string) bool { return !members[name].well() || ctx.Err() != nil })
		}
		r.search(well, func(round int, pairs []pair) []Flow {
			o.Progress(fmt.Sprintf("round %d, pairs: %d", round, len(pairs)))
			var group errgroup.Group
			group.SetLimit(cmp.Or(o.Fanout/2, -1))
			flows := make([][]Flow, len(pairs))
			for i, p := range pairs {
				group.Go(func() error {
					for _, way := range []pair{p, {p[1], p[0]}} {
						flow := Flow{Round: round, From: way[0], To: way[1]}
						if flow.measure(ctx, members[flow.From], members[flow.To], o) {
							flows[i] = append(flows[i], flow)
						}
					}
					return nil
				})
			}
			_ = group.Wait()
			return slices.Concat(flows...)
		})
		if p, found := r.weigh(well()).typical(); found {
			o.Progress(fmt.Sprintf("sweeping sizes between %s and %s", p[0], p[1]))
			r.sweep(p, exchange(ctx, members[p[1]], members[p[0]], gauge.Request{Action: gauge.Sweep}))
		}
	})
	r.judgeNet()
}

// exchange has one node measure another. Trouble may mean that the other has died, in
// which case it is known to be lost when this returns.
func exchange(ctx context.Context, peer, caller *member, request gauge.Request) (reply gauge.Reply) {
	if request.Peer = peer.address; peer.well() {
		reply = caller.ask(ctx, request)
	}
	if reply.Trouble != "" {
		peer.ask(ctx, gauge.Request{Action: gauge.Survey})
	}
	return reply
}

// measure reports false if the flow says nothing about the link, since a node was lost.
func (f *Flow) measure(ctx context.Context, from, to *member, o Options) bool {
	reply := exchange(ctx, from, to, gauge.Request{Action: gauge.Pull, Time: o.Time})
	if rate, latency := reply.Values["rate"], reply.Values["latency"]; plausible(rate) && plausible(latency) {
		f.Rate, f.Latency = rate, latency
	} else {
		f.Error = cmp.Or(clip(reply.Trouble), errImplausible.Error())
	}
	return from.well() && to.well()
}

func (r *Run) sweep(between pair, reply gauge.Reply) {
	s := &Sweep{Between: between, Points: reply.Points}
	if len(s.Points) > 0 && s.valid() {
		r.Sweep = s
	}
	switch {
	case reply.Trouble != "":
		r.find("the sweep between %s and %s failed: %s", between[0], between[1], clip(reply.Trouble))
	case r.Sweep != nil && len(s.Points) <= gauge.MaxPower:
		r.note("the sweep stops at %s, since longer messages would take too long", Quantity(float64(s.Points[len(s.Points)-1].Bytes), "B"))
	}
}

func (s *Sweep) valid() bool {
	for power, point := range s.Points {
		if power > gauge.MaxPower || point.Bytes != 1<<power || !plausible(point.Seconds) {
			return false
		}
	}
	return true
}
