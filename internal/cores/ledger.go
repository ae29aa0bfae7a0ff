package cores

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// maxSharers is how many jobs on one CPU are told apart.
const maxSharers = 8

// A ledger records who holds which CPU, as abstract socket names with this prefix.
// Taking a name is atomic, works across users, and leaves nothing behind after a
// crash. The sockets never listen, and whoever squats on them only sways the choice.
type ledger string

// take returns up to count different seats, in their order, and what holds them.
func (l ledger) take(seats []machine, count int) (taken []machine, held []int) {
	chosen := make([]bool, len(seats))
	for sharers := 0; sharers <= maxSharers; sharers++ {
		for i := 0; i < len(seats) && count > 0; i++ {
			if chosen[i] {
				continue
			}
			if names, free := l.hold(seats[i], sharers); free || sharers == maxSharers {
				chosen[i], held, count = true, append(held, names...), count-1
			}
		}
	}
	for i, seat := range seats {
		if chosen[i] {
			taken = append(taken, seat)
		}
	}
	return taken, held
}

// hold takes all of a seat's CPUs as the job after that many sharers, or none.
func (l ledger) hold(seat machine, sharers int) (held []int, ok bool) {
	for _, c := range seat {
		fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err == nil {
			held = append(held, fd)
			err = unix.Bind(fd, &unix.SockaddrUnix{Name: fmt.Sprintf("@%s-%d-%d", l, c.number, sharers)})
		}
		if err != nil {
			release(held)
			return nil, false
		}
	}
	return held, true
}

func release(held []int) {
	for _, fd := range held {
		unix.Close(fd)
	}
}
