package jobs

import (
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/batch"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

// viewOf has some waiting jobs of a user ann.
func viewOf(uid, first, count int) *batch.View {
	view := &batch.View{Time: time.Now()}
	for n := first; n < first+count; n++ {
		view.Known = append(view.Known, slurm.Detailed{Number: n,
			Listed: slurm.Listed{ID: strconv.Itoa(n), User: "ann", UID: uid, State: "PENDING", Submitted: time.Unix(int64(n), 0)}})
	}
	return view
}

func listFor(t testing.TB, l *ledger, uid int) Listing {
	request := api.As(httptest.NewRequest("GET", "/", nil), api.Caller{User: "ann", UID: uid}, nil)
	listing, err := l.listing(request, func(*entry) bool { return true })
	if err != nil {
		t.Fatal(err)
	}
	return listing
}

func TestALaterUserOfTheSameNameHasOtherJobs(t *testing.T) {
	l := newLedger(nil)
	l.takeView(viewOf(1000, 1, 3*mostEnded))
	if got := listFor(t, l, 1000); got.More != 3*mostEnded-usualLimit || !got.Jobs[0].Live {
		t.Errorf("%+v, and %d more", got.Jobs[0], got.More)
	}
	l.takeView(viewOf(1001, 9000, 1))
	if got := listFor(t, l, 1001); len(got.Jobs) != 1 || got.Jobs[0].ID != "9000" {
		t.Errorf("%d jobs", len(got.Jobs))
	}
	if got := listFor(t, l, 1000); got.More != mostEnded-usualLimit || got.Jobs[0].Number != 3*mostEnded || got.Jobs[0].Live {
		t.Errorf("once they are forgotten: %+v, and %d more", got.Jobs[0], got.More)
	}
}

func BenchmarkListingAfterANewView(b *testing.B) {
	l, view := newLedger(nil), viewOf(1000, 1, 50_000)
	for b.Loop() {
		l.takeView(view)
		listFor(b, l, 1000)
	}
}
