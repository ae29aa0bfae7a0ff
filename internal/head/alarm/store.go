package alarm

import (
	"github.com/huddle-hpc/huddle/internal/head/alarm/quiet"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/stored"
)

const (
	fileName    = "alarms.json"
	format      = 1
	mostHistory = 500
	mostGivenUp = 100
)

// state is what outlives serve.
type state struct {
	Format    int
	LastAlarm int
	// WereUp outlasts the board's word, which a failing boot overwrites.
	WereUp map[string]bool
	// Faults are by rule. They are stored as Fired.
	Faults map[string]map[place]*fault `json:"-"`
	Fired  map[string][]*fault
	// Held has, by rule, the nodes that may be drained for it.
	Held    map[string]map[string]bool
	Outbox  []*delivery
	GivenUp []Failure
	History []Alarm
}

func newState() state {
	return state{Format: format, WereUp: map[string]bool{}, Faults: map[string]map[place]*fault{}, Held: map[string]map[string]bool{}}
}

func load(p paths.Paths) (state, error) {
	s := newState()
	err := quiet.Load(p.InState(fileName), format, &s, "the alarms, and leaves the nodes that they drained to you")
	if err != nil {
		return s, err
	}
	for rule, faults := range s.Fired {
		s.Faults[rule] = map[place]*fault{}
		for _, f := range faults {
			s.Faults[rule][f.place] = f
		}
	}
	return s, nil
}

// store goes on after a failure, since a head with a full disk must still raise alarms.
func (k *Keeper) store() {
	if !k.changed {
		return
	}
	k.Fired = map[string][]*fault{}
	for rule, faults := range k.Faults {
		k.Fired[rule] = pick(faults, func(f *fault) bool { return f.Alarm != 0 })
	}
	err := stored.Write(k.Paths.InState(fileName), k.state)
	k.changed = err != nil
	k.note(trouble{action: "storing " + fileName}, err)
}

func keepLast[T any](items []T, most int) []T { return items[max(0, len(items)-most):] }
