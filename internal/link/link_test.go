package link

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const silence = 15 * time.Second

// pair joins two links. wire may stand between the lower end and its pipe.
func pair(t *testing.T, handle func(*Stream), wire func(io.Writer) io.Writer) *Link {
	downR, downW := io.Pipe()
	upR, upW := io.Pipe()
	var up io.Writer = upW
	if wire != nil {
		up = wire(upW)
	}
	lower := New(downR, up, silence, func(s *Stream) { go handle(s) })
	upper := New(upR, downW, silence, nil)
	t.Cleanup(func() {
		upper.Close(ErrClosed)
		lower.Close(ErrClosed)
		upR.Close()
		downR.Close()
		time.Sleep(time.Hour) // for slow wires
	})
	return upper
}

func open(t *testing.T, l *Link, header string) *Stream {
	t.Helper()
	s, err := l.Open([]byte(header))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func echo(s *Stream) { s.Close(forward(s, s)) }

func TestStreamsKeepOrderThroughARelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		far := pair(t, echo, nil)
		near := pair(t, func(s *Stream) { Splice(s, open(t, far, "")) }, nil)
		var streams sync.WaitGroup
		for seed := range byte(20) {
			next := func() func() Message {
				source := rand.NewChaCha8([32]byte{seed})
				return func() Message {
					m := Message{Kind(source.Uint64()), make([]byte, MaxMessage>>(source.Uint64()%20))}
					_, _ = source.Read(m.Data)
					return m
				}
			}
			s, sent, expected := open(t, near, ""), next(), next()
			streams.Go(func() {
				for range 50 {
					if m := sent(); s.Send(m.Kind, m.Data) != nil {
						t.Error("could not send")
					}
				}
			})
			streams.Go(func() {
				for i := range 50 {
					got, err := s.Recv()
					if want := expected(); err != nil || got.Kind != want.Kind || !bytes.Equal(got.Data, want.Data) {
						t.Errorf("stream %d, message %d is wrong: %v", seed, i, err)
					}
				}
			})
		}
		streams.Wait()
	})
}

func TestAStalledStreamStallsOnlyItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent atomic.Int64
		l := pair(t, func(s *Stream) {
			for string(s.Header) == "flood" && s.Send(0, make([]byte, 1000)) == nil {
				sent.Add(1000)
			}
			echo(s)
		}, nil)
		open(t, l, "flood")
		time.Sleep(time.Hour)
		other := open(t, l, "")
		var answer string
		if err := errors.Join(other.SendJSON(1, "hello"), other.RecvJSON(1, &answer)); err != nil || answer != "hello" || sent.Load() > window {
			t.Errorf("%q, %v; the flood sent %d bytes", answer, err, sent.Load())
		}
	})
}

func TestCloseComesAfterTheMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, pair(t, func(s *Stream) { s.Close(errors.Join(s.Send(0, []byte("last")), errors.New("disk full"))) }, nil), "")
		<-s.Context().Done()
		m, _ := s.Recv()
		if _, err := s.Recv(); string(m.Data) != "last" || err == nil || err.Error() != "disk full" {
			t.Errorf("%q, %v", m.Data, err)
		}
	})
}

func TestWhenReadyTellsOfEachMessageAndOfTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, pair(t, func(s *Stream) {
			err := errors.Join(s.Send(0, []byte("a")), s.Send(0, []byte("b")))
			time.Sleep(time.Minute)
			err = errors.Join(err, s.Send(0, []byte("c")))
			time.Sleep(time.Minute)
			s.Close(err)
		}, nil), "")
		var got []byte
		for ready := make(chan struct{}); ; {
			s.WhenReady(func() { ready <- struct{}{} })
			<-ready
			called := time.Now()
			m, err := s.Recv()
			if got = append(got, m.Data...); err != nil || time.Since(called) > 0 {
				if string(got) != "abc" || !errors.Is(err, io.EOF) || time.Since(called) > 0 {
					t.Errorf("%q, %v after %v", got, err, time.Since(called))
				}
				return
			}
		}
	})
}

type trickle struct{ io.Writer }

func (w trickle) Write(p []byte) (int, error) {
	for i := range p {
		time.Sleep(5 * time.Second)
		if _, err := w.Writer.Write(p[i : i+1]); err != nil {
			return i, err
		}
	}
	return len(p), nil
}

func TestSlowIsNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := pair(t, func(s *Stream) { s.Close(s.Send(0, make([]byte, 1000))) }, func(w io.Writer) io.Writer { return trickle{w} })
		if m, err := open(t, l, "").Recv(); err != nil || len(m.Data) != 1000 {
			t.Error(err)
		}
	})
}

func TestSilenceIsFoundInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		_, err := open(t, pair(t, echo, func(io.Writer) io.Writer { return io.Discard }), "").Recv()
		if took := time.Since(began); !errors.Is(err, ErrSilent) || took > silence || took < silence*2/3 {
			t.Errorf("%v after %v", err, took)
		}
	})
}

func TestSilenceIsFoundWhileAWriteHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer far.Close()
		l := New(near, near, silence, nil)
		if <-l.Context().Done(); !errors.Is(context.Cause(l.Context()), ErrSilent) {
			t.Error(context.Cause(l.Context()))
		}
	})
}

func TestBadInputEndsTheLink(t *testing.T) {
	full := frame{frameMessage, 1, Message{Data: make([]byte, MaxMessage)}}.appendTo(nil)
	for name, input := range map[string][]byte{
		"text":             []byte("Welcome to this machine\n"),
		"a huge frame":     {byte(frameMessage), 0, 0, 0, 0, 1, 255, 255, 255, 255},
		"beyond credit":    bytes.Repeat(full, 2),
		"opening a stream": frame{typ: frameOpen, stream: 9}.appendTo(nil),
		"a short credit":   frame{typ: frameCredit, stream: 1}.appendTo(nil),
	} {
		r, w := io.Pipe()
		l := New(r, io.Discard, silence, nil)
		open(t, l, "")
		go func() { _, _ = w.Write(input) }()
		<-l.Context().Done()
		r.Close()
		if err := context.Cause(l.Context()); !errors.Is(err, ErrProtocol) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
