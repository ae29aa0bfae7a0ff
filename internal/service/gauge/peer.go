package gauge

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"
)

// A Point is how long a message of some size takes one way: half of its round trip.
type Point struct {
	Bytes   int     `json:"bytes"`
	Seconds float64 `json:"seconds"`
}

// A call is a connection to a peer's port.
type call struct {
	net.Conn
	in     *bufio.Reader
	buffer []byte
}

// visit measures a peer, from the address on which this node listens.
func (p *port) visit(ctx context.Context, request Request, measure func(call, time.Duration) (Reply, error)) (reply Reply) {
	dialer := net.Dialer{Timeout: silence, LocalAddr: &net.TCPAddr{IP: p.address().Addr().AsSlice()}}
	conn, err := dialer.DialContext(ctx, "tcp", request.Peer.String())
	if err != nil {
		return Reply{Trouble: fmt.Sprintf("cannot connect to %s: %v", request.Peer.Addr(), innermost(err))}
	}
	defer tie(ctx, conn.(*net.TCPConn))()
	if _, err = conn.Write(p.token); err == nil {
		reply, err = measure(call{conn, bufio.NewReaderSize(conn, chunk), make([]byte, chunk)}, request.Time)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		reply.Trouble = "the connection stalled; the MTUs may differ"
	} else if err != nil {
		reply.Trouble = fmt.Sprint("the connection broke: ", innermost(err))
	}
	return reply
}

// innermost leaves out the ports, which differ each time.
func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// echo times messages of one size, in seconds one way.
func (c call) echo(power int) (times []float64, err error) {
	const least, most, trips = 40 * time.Millisecond, 400 * time.Millisecond, 5
	began, size := time.Now(), 1<<power
	_ = c.SetDeadline(began.Add(silence))
	c.buffer[0] = byte(power)
	for spent := time.Duration(0); spent < least || spent < most && len(times) < trips; {
		if err := write(c, c.buffer, size); err != nil {
			return nil, err
		}
		if _, err := c.in.Discard(size); err != nil {
			return nil, err
		}
		trip := time.Since(began) - spent
		times, spent = append(times, trip.Seconds()/2), spent+trip
	}
	return times, nil
}

// sweep doubles the size, and stops early on a link so slow that the next would stall.
func sweep(c call, _ time.Duration) (reply Reply, err error) {
	for power := 0; power <= MaxPower; power++ {
		times, err := c.echo(power)
		if err != nil {
			return reply, err
		}
		// A median would skip the pauses of a shaped link, and give a rate that it cannot carry.
		point := Point{1 << power, sum(times) / float64(len(times))}
		if reply.Points = append(reply.Points, point); point.Seconds > silence.Seconds()/10 {
			break
		}
	}
	return reply, nil
}

// pull has the peer send all it can. The rate is that at which bytes arrive, once TCP
// has found its pace, so that no buffer on the way counts.
func pull(c call, length time.Duration) (reply Reply, err error) {
	times, err := c.echo(0)
	if err != nil {
		return reply, err
	}
	slices.Sort(times)
	if _, err := c.Write([]byte{flood}); err != nil {
		return reply, err
	}
	var rate float64
	for _, phase := range []time.Duration{min(length/2, time.Second), length} {
		began, bytes := time.Now(), 0
		_ = c.SetDeadline(began.Add(phase + silence))
		for bytes == 0 || time.Since(began) < phase {
			n, err := c.Read(c.buffer)
			if err != nil {
				return reply, err
			}
			bytes += n
		}
		rate = float64(8*bytes) / time.Since(began).Seconds()
	}
	return Reply{Values: map[string]float64{"rate": rate, "latency": times[len(times)/2]}}, nil
}
