package mp

import (
	"fmt"
	"log"
	"runtime"
	"slices"
	"strings"
)

// While rank 0 is stuck, it calls the roll once a second, down the tree and up again. If all are
// stuck in several calls, and have heard all the frames that they sent and no more since, only a
// time.AfterFunc could free them. Go does not tell of those, so the job is not ended.

const (
	// sameRolls is one more than the proof needs, which gives a timer of the program's some time.
	sameRolls = 3
	// maxWaitsNamed is how many ranks the report speaks of.
	maxWaitsNamed = 4
)

// A count is of frames, but for those of the roll. Its numbers may wrap.
type count struct{ sent, heard uint64 }

// A roll is what an engine knows for finding a deadlock.
type roll struct {
	frames     count
	goroutines int             // the engine's own
	forEver    <-chan struct{} // the program's context, if only a failure can end that

	// These are of the call under way, for this rank and those below it.
	awaited int
	sum     count
	stuck   bool
	waits   []string

	last    count // on rank 0
	repeats int
}

func (k kind) ofRoll() bool { return k == rollFrame || k == presentFrame }

// isStuck reports whether only a frame can set the rank going: its process has no goroutine but those that
// sleep in a call, and none of their contexts can end.
func (e *engine) isStuck() bool {
	return runtime.NumGoroutine() == e.roll.goroutines+len(e.sleepers) &&
		!slices.ContainsFunc(e.sleepers, func(t *transfer) bool { return !t.endless })
}

func (e *engine) checkDeadlock() {
	if e.rank == 0 && e.roll.awaited == 0 && e.isStuck() {
		e.callRoll()
	}
}

func (e *engine) callRoll() {
	r := &e.roll
	r.awaited, r.sum, r.stuck, r.waits = 1, count{}, true, nil
	for _, p := range e.known {
		if p.rank > e.rank && e.Watches(p.rank) {
			r.awaited++
			e.tell(p, header{kind: rollFrame}, nil)
		}
	}
	e.present(r.frames, e.isStuck(), e.describeWait())
}

func (e *engine) heardPresent(t *transfer) {
	e.present(count{t.extra, t.comm}, t.tag == 1, strings.FieldsFunc(string(t.buf), func(r rune) bool { return r == '\n' }))
}

// present takes one answer, and passes on the sum of all.
func (e *engine) present(frames count, stuck bool, waits []string) {
	r := &e.roll
	r.sum = count{r.sum.sent + frames.sent, r.sum.heard + frames.heard}
	r.stuck, r.waits = r.stuck && stuck, append(r.waits, waits[:min(len(waits), maxWaitsNamed-len(r.waits))]...)
	if r.awaited--; r.awaited != 0 {
		return
	}
	if e.rank > 0 {
		h := header{kind: presentFrame, extra: r.sum.sent, comm: r.sum.heard}
		if r.stuck {
			h.tag = 1
		}
		e.tell(e.peer(e.rank&(e.rank-1)), h, clip(strings.Join(r.waits, "\n")))
		return
	}
	if r.sum != r.last {
		r.last, r.repeats = r.sum, 0
	}
	if r.repeats++; !r.stuck || r.sum.sent != r.sum.heard {
		r.repeats = 0
	} else if r.repeats == sameRolls {
		log.Print("mp: all ranks wait for each other: ", strings.Join(r.waits, "; "))
	}
}

// describeWait returns nothing for a rank whose function has returned.
func (e *engine) describeWait() []string {
	i := slices.IndexFunc(e.sleepers, func(t *transfer) bool { return !t.patient })
	if i < 0 || e.returned {
		return nil
	}
	var what string
	switch t := e.sleepers[i]; {
	case t.call != 0:
		what = "in " + t.describeCall()
	case t.lasting:
		what = "for a handler, lock, semaphore or queue"
	case t.peer == nil:
		what = "to receive from any rank"
	case t.stage == posted:
		what = fmt.Sprint("to receive from rank ", t.peer.rank)
	default:
		what = fmt.Sprint("to send to rank ", t.peer.rank)
	}
	return []string{fmt.Sprintf("rank %d waits %s", e.rank, what)}
}
