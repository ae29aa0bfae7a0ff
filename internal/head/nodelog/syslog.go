package nodelog

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/huddle-hpc/huddle/internal/head/listen"
)

const (
	longestMessage  = 8 << 10
	connectionsEach = 8
)

// Serve receives until ctx ends.
func (k *Keeper) Serve(ctx context.Context, datagrams *net.UDPConn, streams net.Listener) error {
	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { streams.Close() })
	group.Go(func() error {
		return listen.Datagrams(ctx, datagrams, func(message []byte, from netip.AddrPort) { k.keep(from.Addr(), message) })
	})
	group.Go(func() error {
		for limited := listen.Limited(streams, k.Served().Head.Address, connectionsEach); ; {
			conn, err := limited.Accept()
			if err != nil {
				return err
			}
			group.Go(func() error {
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { conn.Close() })()
				from := listen.Peer(conn.RemoteAddr().String())
				split(conn, func(message []byte) { k.keep(from, message) })
				return nil
			})
		}
	})
	return group.Wait()
}

// split takes both framings of RFC 6587: a count before each message, or a line end after it.
// The end of a message that is too long is dropped.
func split(stream io.Reader, take func(message []byte)) {
	in := bufio.NewReaderSize(stream, longestMessage)
	for err := error(nil); err == nil; {
		var message []byte
		if count, counted := readCount(in); counted {
			message, _ = in.Peek(min(count, longestMessage))
			take(message)
			_, err = in.Discard(count)
			continue
		}
		message, err = in.ReadSlice('\n')
		take(message)
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = in.ReadSlice('\n')
		}
	}
}

// readCount consumes "123 " if a priority follows it.
func readCount(in *bufio.Reader) (count int, counted bool) {
	for digits := range 8 {
		next, err := in.Peek(digits + 1)
		if err != nil {
			break
		}
		if c := next[digits]; '0' <= c && c <= '9' {
			count = count*10 + int(c-'0')
			continue
		} else if c != ' ' || count == 0 {
			break
		}
		if next, _ = in.Peek(digits + 2); bytes.HasSuffix(next, []byte(" <")) {
			_, _ = in.Discard(digits + 1)
			return count, true
		}
		break
	}
	return 0, false
}

var (
	// RFC 5424: priority, version, time, host, program, process, type, structured data.
	newHeader = regexp.MustCompile(`^<\d{1,3}>1 \S+ \S+ (\S+) (\S+) \S+ (?:-|(?:\[(?:[^\]\\]|\\.)*\])+) ?\x{feff}?`)
	// RFC 3164: priority, then perhaps the time, which rsyslog may give in full, then perhaps the host before the program.
	oldHeader = regexp.MustCompile(`^<\d{1,3}>(?:(?:\w{3} [ \d]\d \d\d:\d\d:\d\d|\d{4}-\d\d-\d\dT\S+) (?:[^\s:]+ ([^\s:]+: ))?)?`)
)

// readable returns "program[process]: text" on one line.
func readable(message []byte) string {
	text := string(message)
	if m := newHeader.FindStringSubmatch(text); m != nil {
		text = strings.TrimPrefix(strings.TrimSuffix(m[1]+"["+m[2]+"]", "[-]")+": ", "-: ") + text[len(m[0]):]
	} else if m := oldHeader.FindStringSubmatch(text); m != nil {
		text = m[1] + text[len(m[0]):]
	}
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if piece := text[:size]; r == '\t' || strconv.IsGraphic(r) && utf8.ValidString(piece) {
			out.WriteString(piece)
		} else {
			out.WriteString(strings.Trim(strconv.Quote(piece), `"`))
		}
		text = text[size:]
	}
	return out.String()
}
