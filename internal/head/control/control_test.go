package control

import (
	"context"
	"net"
	"syscall"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// starved has no descriptor for its first connection.
type starved struct {
	net.Listener
	fed bool
}

func (s *starved) Accept() (net.Conn, error) {
	if !s.fed {
		s.fed = true
		return nil, syscall.EMFILE
	}
	return s.Listener.Accept()
}

func TestALackOfDescriptorsDoesNotEndServe(t *testing.T) {
	p := paths.Paths{State: t.TempDir()}
	listener, err := Listen(p)
	if err != nil {
		t.Fatal(err)
	}
	calls := Calls{Reload: func(context.Context, []byte, func(any) error) error { return nil }}
	go func() { _ = calls.Serve(t.Context(), &starved{Listener: listener}) }()
	if err := Call[struct{}](t.Context(), p, Reload, nil, nil); err != nil {
		t.Error(err)
	}
}
