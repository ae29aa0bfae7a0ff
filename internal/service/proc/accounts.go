package proc

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/passwd"
)

const (
	// lookupLimit is how long a directory server may take.
	lookupLimit = 3 * time.Second
	// namesLast spares that server a question for each sample of each node.
	namesLast = time.Minute
)

// accounts turns uids into names.
type accounts struct {
	mu    sync.Mutex
	names map[int64]string
	since time.Time
}

// name fills in the processes' users.
func (a *accounts) name(processes []Process) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.since) > namesLast {
		a.names, a.since = map[int64]string{-1: "?"}, time.Now()
	}
	var unknown []string
	for _, p := range processes {
		if a.names[p.UID] == "" {
			a.names[p.UID] = strconv.FormatInt(p.UID, 10)
			unknown = append(unknown, a.names[p.UID])
		}
	}
	found, _ := lookUp(unknown) // the number will do
	for _, account := range found {
		a.names[int64(account.UID)] = account.Name
	}
	for i := range processes {
		processes[i].User = a.names[processes[i].UID]
	}
}

// uidsOf takes names, and numbers that need no account.
func uidsOf(users []string) (uids []int64, err error) {
	for _, user := range users {
		if uid, err := strconv.ParseUint(user, 10, 32); err == nil {
			uids = append(uids, int64(uid))
			continue
		}
		found, err := lookUp([]string{user})
		switch {
		case err != nil:
			return nil, err
		case len(found) == 0:
			return nil, fmt.Errorf("there is no user %q", user)
		}
		uids = append(uids, int64(found[0].UID))
	}
	return uids, nil
}

func lookUp(keys []string) ([]passwd.User, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupLimit)
	defer cancel()
	return passwd.Find(ctx, keys...)
}
