package mp

import (
	"cmp"
	"context"
	"slices"
)

// A Request is a send or a receive that goes on while the program does something else.
// It is for one goroutine at a time. Only Wait tells whether it failed.
type Request struct {
	comm     *Comm
	transfer *transfer // nil once it has been waited for
	status   Status
	err      error
}

// StartSend begins a [Send].
func StartSend[T Number](c *Comm, data []T, to, tag int) *Request {
	return sendFor(&Request{comm: c}, data, to, tag, false)
}

// StartSendSync begins a [SendSync].
func StartSendSync[T Number](c *Comm, data []T, to, tag int) *Request {
	return sendFor(&Request{comm: c}, data, to, tag, true)
}

// StartRecv begins a [Recv].
func StartRecv[T Number](c *Comm, buf []T, from, tag int) *Request {
	return recvFor(&Request{comm: c}, buf, from, tag)
}

// sendFor and recvFor are apart so that their callers are inlined, and a Request can stay on the stack.
func sendFor[T Number](r *Request, data []T, to, tag int, sync bool) *Request {
	r.comm.engine.enter()
	defer r.comm.engine.mu.Unlock()
	r.transfer, r.err = r.comm.startSend(context.Background(), elementOf[T](), bytesOf(data), to, tag, sync)
	return r
}

func recvFor[T Number](r *Request, buf []T, from, tag int) *Request {
	r.comm.engine.enter()
	defer r.comm.engine.mu.Unlock()
	r.transfer, r.err = r.comm.startRecv(context.Background(), elementOf[T](), bytesOf(buf), from, tag)
	return r
}

// Wait waits for the request to end, and cancels it if ctx ends first. Either way its slice
// is then the program's again. The Status is for receives. Later calls return the same.
func (r *Request) Wait(ctx context.Context) (Status, error) {
	if r.transfer != nil {
		r.comm.engine.enter()
		defer r.comm.engine.mu.Unlock()
		r.status, r.err = r.comm.await(ctx, r.transfer)
		r.transfer = nil
	}
	return r.status, r.err
}

// Done reports whether Wait would return at once.
func (r *Request) Done() bool {
	if r.transfer == nil {
		return true
	}
	e := r.comm.engine
	e.enter()
	defer e.mu.Unlock()
	if r.transfer.stage != done {
		e.look()
	}
	return r.transfer.stage == done || e.hopeless(r.transfer) != nil
}

// WaitAll waits for each request in turn. After an error it cancels the rest, and returns that error.
func WaitAll(ctx context.Context, requests ...*Request) (first error) {
	if i := slices.IndexFunc(requests, func(r *Request) bool { return r.err != nil }); i >= 0 {
		first, ctx = requests[i].err, cancelled // those before it may wait for what it should have sent
	}
	for _, r := range requests {
		_, err := r.Wait(ctx)
		if first = cmp.Or(first, err); err != nil {
			ctx = cancelled
		}
	}
	return first
}

var cancelled = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()
