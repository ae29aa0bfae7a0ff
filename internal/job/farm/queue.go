package farm

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"
)

const (
	// The list is read this far ahead, so that its length is known and an endless one does no harm.
	maxWaiting, maxWaitingBytes = 4 << 20, 256 << 20

	pageSize = 64 << 10
)

// A queue holds the tasks that no node has. It is safe for concurrent use.
type queue struct {
	ready    chan struct{} // closed when no more can be read for now
	finished func()        // called when all tasks have ended

	mu           sync.Mutex
	work, room   sync.Cond
	pages        [][]byte // packed, since there may be millions
	returned     []Task
	count, bytes int // waiting; bytes are those in pages
	out          int // taken, and neither ended nor returned
	listed       bool
	markReady    func()
}

func newQueue(finished func()) *queue {
	q := &queue{ready: make(chan struct{}), finished: finished}
	q.work.L, q.room.L, q.markReady = &q.mu, &q.mu, sync.OnceFunc(func() { close(q.ready) })
	return q
}

// wake must be called when a context ends that add or take was given.
func (q *queue) wake() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.work.Broadcast()
	q.room.Broadcast()
}

func (q *queue) add(ctx context.Context, task Task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for (q.count >= maxWaiting || q.bytes >= maxWaitingBytes) && ctx.Err() == nil {
		q.markReady()
		q.room.Wait()
	}
	last := len(q.pages) - 1
	if size := len(task.Text) + 3*binary.MaxVarintLen64; last < 0 || cap(q.pages[last])-len(q.pages[last]) < size {
		q.pages, last = append(q.pages, make([]byte, 0, max(pageSize, size))), last+1
	}
	for _, number := range []int{task.Number, task.repeat, len(task.Text)} {
		q.pages[last] = binary.AppendUvarint(q.pages[last], uint64(number))
	}
	q.pages[last] = append(q.pages[last], task.Text...)
	q.count, q.bytes = q.count+1, q.bytes+len(task.Text)
	q.work.Signal()
}

func (q *queue) unpack() Task {
	for len(q.pages[0]) == 0 {
		q.pages[0], q.pages = nil, q.pages[1:]
	}
	next := func() int {
		number, size := binary.Uvarint(q.pages[0])
		q.pages[0] = q.pages[0][size:]
		return int(number)
	}
	number, repeat, size := next(), next(), next()
	task := Task{Number: number, repeat: repeat, Text: string(q.pages[0][:size])}
	q.pages[0], q.bytes = q.pages[0][size:], q.bytes-size
	return task
}

// take waits for a task, which must be passed to giveBack or followed by end.
func (q *queue) take(ctx context.Context) (task Task, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.count == 0 && ctx.Err() == nil {
		q.work.Wait()
	}
	switch {
	case ctx.Err() != nil:
		return task, false
	case len(q.returned) > 0:
		task, q.returned = q.returned[0], q.returned[1:]
	default:
		task = q.unpack()
	}
	q.count, q.out = q.count-1, q.out+1
	q.room.Signal()
	return task, true
}

func (q *queue) giveBack(task Task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.returned, q.count, q.out = append(q.returned, task), q.count+1, q.out-1
	q.work.Signal()
}

func (q *queue) end() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.out--
	q.checkFinished()
}

// endList says that nothing more will be added.
func (q *queue) endList() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.listed = true
	q.checkFinished()
	q.markReady()
}

func (q *queue) checkFinished() {
	if q.listed && q.count == 0 && q.out == 0 {
		q.finished()
	}
}

func (q *queue) waiting() (count int, listed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.count, q.listed
}

// takeRetries takes the waiting tasks that have been started before.
func (q *queue) takeRetries() (retries []Task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.returned = slices.DeleteFunc(q.returned, func(task Task) bool {
		if task.lost != nil {
			retries = append(retries, task)
		}
		return task.lost != nil
	})
	q.count, q.out = q.count-len(retries), q.out+len(retries)
	return retries
}
