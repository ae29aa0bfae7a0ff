package deploy

import (
	"crypto/rand"
	"net/netip"
	"time"
)

const (
	// A fetch that stands still for doubtAfter no longer makes other nodes wait, and after
	// giveUpAfter it is stopped. Both are longer for a holder that is slow to answer.
	doubtAfter, giveUpAfter = 400 * time.Millisecond, 2 * time.Second
	// A fetch crawls if it would take crawlFactor times the usual time, and crawlSlack more.
	crawlFactor, crawlSlack = 4, 3 * time.Second
)

// A loan is the root's side of one Offer.
type loan struct {
	*Holder
	claim     *Claim
	limit     time.Duration
	successes int // of the stock, when it began

	doubted, delivered bool
}

func (s *stock) lend(h *Holder, c *Claim) *loan {
	delete(s.idle, h)
	h.busy = true
	s.working++
	return &loan{Holder: h, claim: c, limit: crawlFactor*s.usualTime() + crawlSlack, successes: s.successes}
}

// begin has the holder listen. It returns nil if the loan has ended before that.
func (l *loan) begin() *Offer {
	listening, verdicts, over := make(chan netip.AddrPort), make(chan Verdict), make(chan struct{})
	offer := &Offer{Token: rand.Text(), Over: over, Settle: func(verdict Verdict) {
		select {
		case verdicts <- verdict:
			<-over
		case <-over:
		}
	}}
	go func() {
		defer close(over)
		verdict := l.watch(offer.Token, listening, verdicts)
		l.stock.change(func() { l.conclude(verdict) })
	}()
	select {
	case offer.From = <-listening:
		return offer
	case <-over:
		return nil
	}
}

// watch follows the holder's reports until the node gives its verdict or time is up.
func (l *loan) watch(token string, listening chan<- netip.AddrPort, verdicts <-chan Verdict) Verdict {
	began := time.Now()
	reports, stop := l.ask(token)
	defer stop()
	var first report
	select {
	case first = <-reports:
	case <-time.After(giveUpAfter):
	}
	// The address goes into a script, and the node will call it.
	if addr := first.From.Addr(); addr.Zone() != "" || !addr.IsGlobalUnicast() && !addr.IsLoopback() {
		return missed
	}
	listening <- first.From
	lag := 2 * time.Since(began)

	began = time.Now()
	sent, moved := int64(0), began
	ticker := time.NewTicker(reportEvery)
	defer ticker.Stop()
	for !l.delivered {
		select {
		case verdict := <-verdicts:
			return verdict
		case <-ticker.C:
		case r, open := <-reports:
			if !open {
				reports = nil // the node may yet say that the fault was its own
			} else if r.Sent > sent || r.Done {
				sent, moved = r.Sent, time.Now()
			}
			if r.Done {
				l.stock.change(func() { l.deliver(time.Since(began)) })
				continue
			}
		}
		still, spent := time.Since(moved)-lag, time.Since(began)-lag
		due := float64(l.stock.size) * spent.Seconds() / l.limit.Seconds()
		if still > giveUpAfter || spent > giveUpAfter && float64(min(sent, l.stock.size)) < due {
			return missed
		}
		if doubted := still > doubtAfter; doubted != l.doubted {
			l.stock.change(func() { l.doubt(doubted) })
		}
	}
	select {
	case verdict := <-verdicts:
		return verdict
	case <-time.After(l.limit + lag): // for the hash
		return missed
	}
}

// ask gives the holder its terms. The reports end when it fails or is done.
func (l *loan) ask(token string) (_ <-chan report, stop func()) {
	reports, stopped := make(chan report), make(chan struct{})
	stream, err := l.open()
	if err != nil {
		close(reports)
		return reports, func() {}
	}
	go func() {
		defer close(reports)
		for err := stream.SendJSON(kindTerms, terms{l.stock.zone.Network, token}); err == nil; {
			var r report
			if err = stream.RecvJSON(kindReport, &r); err == nil {
				select {
				case reports <- r:
				case <-stopped:
				}
			}
		}
	}()
	return reports, func() {
		close(stopped)
		stream.Close(nil)
	}
}

// What follows runs under the zone's lock.

func (l *loan) doubt(doubted bool) {
	s := l.stock
	switch {
	case doubted && !l.doubted:
		if s.working--; l.successes == s.successes {
			s.doubts[l], s.lastDoubt = true, time.Now()
		}
	case l.doubted && !doubted:
		s.working++
		delete(s.doubts, l)
	}
	l.doubted = doubted
}

// deliver frees the holder for its next node, while this one checks the hash.
func (l *loan) deliver(took time.Duration) {
	l.doubt(false)
	l.delivered = true
	l.stock.timed(took)
	l.free()
}

func (l *loan) conclude(verdict Verdict) {
	s := l.stock
	if l.doubt(verdict == missed); l.doubted {
		// Either end may be at fault, but holders are plenty.
		l.claim.misses++
		l.retire()
	} else {
		s.working--
	}
	if verdict == whole {
		s.successes++
		clear(s.doubts)
	}
	if !l.delivered {
		l.free()
	}
}
