package proc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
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
		a.names[account.uid] = account.name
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
		uids = append(uids, found[0].uid)
	}
	return uids, nil
}

type account struct {
	name string
	uid  int64
}

// lookUp takes names or uids. What /etc/passwd lacks is left to getent, since a static
// program cannot see LDAP.
func lookUp(keys []string) (found []account, err error) {
	if len(keys) == 0 {
		return nil, nil
	}
	text, _ := os.ReadFile("/etc/passwd")
	local := parsePasswd(text)
	var others []string
	for _, key := range keys {
		if i := slices.IndexFunc(local, func(a account) bool { return a.name == key || strconv.FormatInt(a.uid, 10) == key }); i >= 0 {
			found = append(found, local[i])
		} else {
			others = append(others, key)
		}
	}
	if len(others) == 0 {
		return found, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupLimit)
	defer cancel()
	getent := exec.CommandContext(ctx, "getent", append([]string{"--", "passwd"}, others...)...)
	getent.WaitDelay = time.Second
	text, _ = getent.Output() // it fails if any key is unknown
	if ctx.Err() != nil {
		err = fmt.Errorf("getent gave no answer about %q in %v", others[0], lookupLimit)
	}
	return append(found, parsePasswd(text)...), err
}

func parsePasswd(text []byte) (all []account) {
	for line := range strings.Lines(string(text)) {
		if fields := strings.Split(line, ":"); len(fields) == 7 {
			if uid, err := strconv.ParseUint(fields[2], 10, 32); err == nil {
				all = append(all, account{fields[0], int64(uid)})
			}
		}
	}
	return all
}
