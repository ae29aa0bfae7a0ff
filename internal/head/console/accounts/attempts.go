package accounts

import (
	"maps"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

// An allowance is of so many failures at once, and then one more each so often.
type allowance struct {
	name, from string
	burst      time.Duration
	each       time.Duration
}

// The tightest limit is on one account from one address, so that a stranger cannot easily
// lock its owner out. A class may share an address.
func allowances(name, from string) []allowance {
	if address, err := netip.ParseAddr(from); err == nil {
		from = api.Network(address).String()
	}
	name = hash(Spell(name))
	return []allowance{{name, from, 5, time.Minute}, {name, "", 50, 20 * time.Second}, {"", from, 100, 2 * time.Second}}
}

// Attempts limits the guessing of passwords.
type Attempts struct {
	mu      sync.Mutex
	clearAt map[allowance]time.Time // when each is whole again
	swept   time.Time
}

// Try runs a guess if one is allowed. It counts beforehand, so that many at once gain nothing,
// and is taken back if it was right.
func (a *Attempts) Try(name, from string, guess func() bool) (right bool, _ error) {
	limits := allowances(name, from)
	if wait := a.spend(limits); wait > 0 {
		return false, api.Errorf(http.StatusTooManyRequests, "too many wrong passwords: try again in %v", wait.Round(time.Second)+time.Second)
	}
	if !guess() {
		return false, nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, limit := range limits {
		a.clearAt[limit] = a.clearAt[limit].Add(-limit.each)
	}
	return true, nil
}

func (a *Attempts) spend(limits []allowance) (wait time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	if a.clearAt == nil {
		a.clearAt = map[allowance]time.Time{}
	}
	if now.Sub(a.swept) > time.Minute {
		a.swept = now
		maps.DeleteFunc(a.clearAt, func(_ allowance, at time.Time) bool { return at.Before(now) })
	}
	owed := func(limit allowance) time.Duration { return max(0, a.clearAt[limit].Sub(now)) }
	for _, limit := range limits {
		wait = max(wait, owed(limit)-(limit.burst-1)*limit.each)
	}
	for _, limit := range limits {
		if wait == 0 {
			a.clearAt[limit] = now.Add(owed(limit) + limit.each)
		}
	}
	return wait
}
