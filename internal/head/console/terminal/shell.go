package terminal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	service "github.com/huddle-hpc/huddle/internal/service/terminal"
)

const (
	longestMessage, mostWaitingKeys = 32 << 10, 512
	// A page that is gone without a word must not hold up its shell for long.
	pingEvery = 15 * time.Second
)

// A notice is a text message to the page. Binary ones are output.
type notice struct {
	// From counts the bytes of output before those that follow. Those up to Old are not
	// news, and what they ask of the terminal must not be answered again.
	From *int64 `json:"from,omitempty"`
	Old  int64  `json:"old,omitempty"`

	Ended string `json:"ended,omitempty"`
	Taken bool   `json:"taken,omitempty"` // by another page
}

// An order is a text message from the page. Binary ones are keys.
type order struct {
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
	Drawn   int64  `json:"drawn"`
}

type shell struct {
	*service.Shell
	id, project string
	life        context.Context
	hangUp      context.CancelFunc
	screen      *screen
	keys        chan []byte // queued, so that a shell which reads none holds up no order
	gone        chan struct{}
}

func (s *shell) run() {
	defer close(s.gone)
	go func() {
		for {
			select {
			case keys := <-s.keys:
				s.Type(keys)
			case <-s.gone:
				return
			}
		}
	}()
	context.AfterFunc(s.life, func() { s.screen.end("was closed") })
	exit, byItself := s.Show(s.life, s.screen)
	if !byItself {
		return
	}
	s.EndSession()
	if exit.Signal != "" {
		s.screen.end("died of signal " + exit.Signal)
	} else {
		s.screen.end(fmt.Sprint("exited with ", exit.Code))
	}
}

func (s *shell) talk(r *http.Request, conn *websocket.Conn) error {
	from, err := strconv.ParseInt(cmp.Or(r.URL.Query().Get("from"), "0"), 10, 64)
	if err != nil {
		return errors.New("from must be a count of bytes")
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	v, hello := s.screen.attach(from)
	defer s.screen.detach(v)
	conn.SetReadLimit(longestMessage)
	go func() {
		defer cancel()
		if err := s.listen(ctx, conn, v); err != nil {
			conn.Close(websocket.StatusPolicyViolation, err.Error())
		}
	}()
	go func() {
		defer cancel()
		keepAlive(ctx, conn)
	}()
	for err = wsjson.Write(ctx, conn, hello); err == nil; {
		output, last, failed := s.screen.next(ctx, v)
		switch {
		case failed != nil:
			return failed
		case output == nil:
			err = wsjson.Write(ctx, conn, last)
			// The page closes first, or it could lose what it has yet to read.
			select {
			case <-ctx.Done():
			case <-time.After(4 * pingEvery):
			}
			return err
		}
		err = conn.Write(ctx, websocket.MessageBinary, output)
	}
	return err
}

// listen returns an error only for what the page did wrong.
func (s *shell) listen(ctx context.Context, conn *websocket.Conn, v *viewer) error {
	for {
		var o order
		switch kind, data, err := conn.Read(ctx); {
		case err != nil:
			return nil //nolint:nilerr // the page is gone
		case kind == websocket.MessageBinary:
			select {
			case s.keys <- data:
			default:
				return errors.New("the shell is not reading what was typed")
			}
		case json.Unmarshal(data, &o) != nil:
			return errors.New("a text message must be JSON, with rows and columns, or drawn")
		case o.Rows > 0 && o.Columns > 0:
			s.Resize(service.Size{Rows: o.Rows, Columns: o.Columns})
		default:
			s.screen.drawn(v, o.Drawn)
		}
	}
}

func keepAlive(ctx context.Context, conn *websocket.Conn) {
	for err := error(nil); err == nil; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pingEvery):
		}
		answer, cancel := context.WithTimeout(ctx, 2*pingEvery)
		err = conn.Ping(answer)
		cancel()
	}
}
