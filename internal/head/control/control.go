// Package control carries calls from huddle-head's commands to a running serve, over a
// socket in the state folder. A call is one request and any number of replies, in JSON.
// When the caller goes away, the handler's context ends.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"sync"
	"syscall"

	"github.com/huddle-hpc/huddle/internal/head/listen"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// ErrNotServing is returned by Call.
var ErrNotServing = errors.New("huddle-head serve is not running")

// Reload is the call that has serve take up what was last applied. It returns once that is served.
const Reload = "reload"

type message struct {
	Call string          `json:",omitempty"`
	Body json.RawMessage `json:",omitempty"`
	End  *string         `json:",omitempty"` // the error, or empty
}

// Calls holds the handlers by name.
type Calls map[string]func(ctx context.Context, request []byte, reply func(any) error) error

// Handle adds a handler. Its reply function is safe for concurrent use.
func Handle[Request, Reply any](calls Calls, name string, handle func(context.Context, Request, func(Reply) error) error) {
	calls[name] = func(ctx context.Context, body []byte, reply func(any) error) error {
		var request Request
		if err := json.Unmarshal(body, &request); err != nil {
			return err
		}
		return handle(ctx, request, func(r Reply) error { return reply(r) })
	}
}

// atSocket goes through a descriptor, since a socket's path may have only 107 bytes.
func atSocket[T any](p paths.Paths, use func(path string) (T, error)) (none T, _ error) {
	folder, err := os.Open(p.State)
	if err != nil {
		return none, err
	}
	defer folder.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/control.sock", folder.Fd()))
}

// Listen replaces any socket that is there, so the caller must be the only serve.
func Listen(p paths.Paths) (net.Listener, error) {
	return atSocket(p, func(path string) (net.Listener, error) {
		_ = os.Remove(path) // listening says why, if it is still there
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false)
		return listener, os.Chmod(path, 0o600)
	})
}

// Serve answers until ctx ends.
func (calls Calls) Serve(ctx context.Context, listener net.Listener) error {
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		conn, err := listen.Accept(listener)
		if err != nil {
			return errors.Join(context.Cause(ctx), err)
		}
		go calls.answer(ctx, conn)
	}
}

func (calls Calls) answer(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	var request message
	if json.NewDecoder(conn).Decode(&request) != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, conn)
	}()
	var mu sync.Mutex
	send := func(m message) error {
		mu.Lock()
		defer mu.Unlock()
		return json.NewEncoder(conn).Encode(m)
	}
	end := ""
	if handle := calls[request.Call]; handle == nil {
		end = "huddle-head serve does not know this command: restart it"
	} else if err := handle(ctx, request.Body, func(reply any) error {
		body, err := json.Marshal(reply)
		if err != nil {
			return err
		}
		return send(message{Body: body})
	}); err != nil {
		end = err.Error()
	}
	_ = send(message{End: &end}) // the caller may be gone
}

// Call makes a call and passes each reply to take, which may be nil.
func Call[Reply any](ctx context.Context, p paths.Paths, name string, request any, take func(Reply) error) error {
	conn, err := atSocket(p, func(path string) (net.Conn, error) { return net.Dial("unix", path) })
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return ErrNotServing
	} else if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	body, err := json.Marshal(request)
	if err == nil {
		err = json.NewEncoder(conn).Encode(message{Call: name, Body: body})
	}
	for replies := json.NewDecoder(conn); err == nil; {
		var m message
		var reply Reply
		switch {
		case replies.Decode(&m) != nil:
			if err = context.Cause(ctx); err == nil {
				err = errors.New("huddle-head serve stopped before it had answered")
			}
		case m.End != nil && *m.End == "":
			return nil
		case m.End != nil:
			err = errors.New(*m.End)
		case take != nil:
			if err = json.Unmarshal(m.Body, &reply); err == nil {
				err = take(reply)
			}
		}
	}
	return err
}
