package api

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/coder/websocket"
)

// MostJSON is the size of the largest request in JSON.
const MostJSON = 4 << 20

// None is a request or an answer with nothing in it.
type None struct{}

// Get makes a handler that reads no body.
func Get[Out any](answer func(*http.Request) (Out, error)) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		out, err := answer(r)
		if err != nil {
			return err
		}
		return write(w, http.StatusOK, out)
	}
}

// JSON makes a handler that reads a body and writes one.
func JSON[In, Out any](answer func(*http.Request, In) (Out, error)) Handler {
	return Get(func(r *http.Request) (out Out, _ error) {
		in, err := read[In](r)
		if err != nil {
			return out, err
		}
		return answer(r, in)
	})
}

// Lines makes a handler for long work, which answers with one object a line, each sent at
// once. An error after the first line becomes the last. send is safe for concurrent use.
func Lines[In, Out any](answer func(r *http.Request, in In, send func(Out) error) error) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		in, err := read[In](r)
		if err != nil {
			return err
		}
		var mu sync.Mutex
		begun := false
		send := func(line any) error {
			mu.Lock()
			defer mu.Unlock()
			if !begun {
				w.Header().Set("Content-Type", "application/x-ndjson")
			}
			begun = true
			return errors.Join(json.NewEncoder(w).Encode(line), http.NewResponseController(w).Flush())
		}
		if err = answer(r, in, func(out Out) error { return send(out) }); err != nil && begun {
			_ = send(Failure{err.Error()}) // the caller may be gone
			return Told{err}
		}
		return err
	}
}

// Told is an error of which the caller has heard already.
type Told struct{ error }

// Socket makes a handler for a web socket, which it closes afterwards, with any error as the reason.
func Socket(talk func(*http.Request, *websocket.Conn) error) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		// The front has refused other origins, and knows the console's own better than this end.
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
		if err != nil {
			return Told{err}
		}
		conn.SetReadLimit(MostJSON)
		if err := talk(r, conn); err != nil {
			const mostReason = 123
			conn.Close(websocket.StatusInternalError, strings.ToValidUTF8(err.Error()[:min(len(err.Error()), mostReason)], ""))
			return Told{err}
		}
		conn.Close(websocket.StatusNormalClosure, "")
		return nil
	}
}

// read takes no body for an empty object, and refuses keys that it does not know, which are typos.
func read[In any](r *http.Request) (in In, _ error) {
	body := json.NewDecoder(http.MaxBytesReader(nil, r.Body, MostJSON))
	body.DisallowUnknownFields()
	if err := body.Decode(&in); err != nil && !errors.Is(err, io.EOF) {
		return in, Errorf(http.StatusBadRequest, "the request is not the JSON that this route takes: %w", err)
	}
	return in, nil
}

func write(w http.ResponseWriter, status int, body any) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, err = w.Write(append(text, '\n'))
	return err
}
