package metrics

import (
	"context"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/huddle-hpc/huddle/internal/link"
)

func TestManyNodesReadTogetherAndSendInSquads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const every, nodes = 5 * time.Second, 3 * squadSize
		var mu sync.Mutex
		read, taken := map[time.Duration]int{}, map[time.Duration]int{}
		count := func(moments map[time.Duration]int) {
			mu.Lock()
			defer mu.Unlock()
			moments[time.Since(time.Now().Truncate(every))]++
		}
		ctx, cancel := context.WithTimeout(t.Context(), every*3/2)
		defer cancel()
		var watching sync.WaitGroup
		for range nodes {
			near, far := net.Pipe()
			defer near.Close()
			link.New(far, far, time.Hour, func(s *link.Stream) {
				go func() { s.Close(Push(s, func() *Reading { count(read); return &Reading{} })) }()
			})
			stream, err := link.New(near, near, time.Hour, nil).Open(nil)
			if err != nil {
				t.Fatal(err)
			}
			watching.Go(func() { _ = followToTheEnd(ctx, stream, every, func(*Reading) { count(taken) }) })
		}
		watching.Wait()
		mu.Lock()
		defer mu.Unlock()
		if read[0] != 2*nodes || len(taken) < 3 {
			t.Errorf("read at %v, and taken at %v", read, taken)
		}
	})
}
