package tree

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/huddle-hpc/huddle/internal/link"
)

// The agent relays to itself under hop 1, so a header can lead to any depth.
func FuzzAHeaderReachesOnlyTheServiceThatItNames(f *testing.F) {
	for _, header := range []string{`{"Service":"echo"}`, `{"Hops":[1,1],"Service":"echo"}`, `{"Hops":[1,2],"Service":"echo"}`, `{"Hops":[-1]}`, `{}`, `null`, ``} {
		f.Add([]byte(header))
	}
	f.Add(make([]byte, link.MaxMessage+1))
	a := Agent{Services: map[string]Service{"echo": func(stream *link.Stream) error { return stream.Send(9, nil) }}}
	r := newRelay(a)
	near, far := net.Pipe()
	upper := link.NewPatient(near, near, DefaultSilence, nil)
	link.NewPatient(far, far, DefaultSilence, func(stream *link.Stream) { go func() { stream.Close(a.handle(r, stream)) }() })
	f.Cleanup(func() { near.Close() })
	r.children.Store(uint64(1), &conn{link: upper})

	f.Fuzz(func(t *testing.T, header []byte) {
		var to address
		leads := json.Unmarshal(header, &to) == nil && to.Service == "echo"
		for _, hop := range to.Hops {
			leads = leads && hop == 1
		}
		stream, err := upper.Open(header)
		if len(header) > link.MaxMessage {
			if err == nil {
				t.Fatal("a header over the limit was sent")
			}
			return
		} else if err != nil {
			t.Fatal(err)
		}
		defer stream.Close(nil)
		if to.Service == loginService || to.Service == windowService || to.Service == lendService {
			return // they wait for more
		}
		served := false
		for m := (link.Message{}); err == nil; m, err = stream.Recv() {
			served = served || m.Kind == 9
		}
		if served != leads || errors.Is(err, io.EOF) != leads {
			t.Fatalf("served: %v; then %v", served, err)
		}
	})
}
