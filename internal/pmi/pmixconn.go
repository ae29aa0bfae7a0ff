package pmi

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"net"
	"os"
	"time"
)

const (
	headerSize    = 8 + bits.UintSize/8 // index, tag and length, padded to a word
	maxGreeting   = 4096
	greetingTime  = time.Minute
	maxRequest    = 4 << 20
	maxRankLinks  = 8 // a rank's children have its environment, and may connect too
	plainBuffers  = 1 // without a description of each item
	ordinaryPeer  = 0 // not a tool or a launcher
	acceptBackOff = 50 * time.Millisecond
)

var errOversize = fmt.Errorf("sent a PMIx request of over %d bytes", maxRequest)

// A pmixClient is one connection of a rank.
type pmixClient struct {
	*Server
	*member
	conn      net.Conn
	fixed     bool                    // see writer
	committed [remoteScope + 1]string // by scope
}

func (s *Server) acceptPMIx() {
	for {
		conn, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // out of descriptors, for now
			time.Sleep(acceptBackOff)
		case !ownedBy(conn, os.Geteuid()): // before a stranger can cost anything
			conn.Close()
		default:
			s.readers.Go(func() { s.servePMIx(conn) })
		}
	}
}

func (s *Server) servePMIx(conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(s.ctx, func() { conn.Close() })()
	c := &pmixClient{Server: s, conn: conn}
	in := bufio.NewReader(conn)
	_ = conn.SetReadDeadline(time.Now().Add(greetingTime))
	_, greeting, err := readMessage(in, binary.NativeEndian, maxGreeting)
	if err != nil {
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	if status := c.admit(&reader{data: greeting}); status != success {
		_, _ = conn.Write(binary.BigEndian.AppendUint32(nil, uint32(status)))
		return
	}
	defer c.countLink(-1)
	_, _ = conn.Write(binary.BigEndian.AppendUint64(nil, uint64(c.index))) // success, and its index
	for {
		tag, request, err := readMessage(in, binary.BigEndian, maxRequest)
		if errors.Is(err, errOversize) {
			s.expel(c.member, err.Error())
		}
		if err != nil {
			return
		}
		c.handle(tag, &reader{data: request, fixed: c.fixed})
	}
}

// admit finds out from its greeting which rank has connected.
func (c *pmixClient) admit(r *reader) status {
	r.cString()            // the kind of credential
	r.take(r.bigEndian(4)) // and the credential, which is only the client's word
	kind, namespace, rank := r.bigEndian(1), r.cString(), int(r.bigEndian(4))
	version, packing, buffers := r.cString(), r.cString(), r.bigEndian(1)
	if c.member = c.local[rank]; r.bad || kind != ordinaryPeer || namespace != c.job.Name || c.member == nil {
		return noPermission
	}
	// Open MPI takes a refusal to mean that it was started alone, so the job must end.
	var err error
	switch c.fixed = packing == "v3"; {
	case packing != "v3" && packing != "v4" && packing != "v41" || buffers != plainBuffers:
		err = fmt.Errorf("uses PMIx %.40q, but only 3 and later are served", version)
	case c.countLink(1) > maxRankLinks:
		c.countLink(-1)
		err = fmt.Errorf("opened more than %d PMIx connections", maxRankLinks)
	default:
		err = c.files.makeFolder()
	}
	if err != nil {
		c.expel(c.member, err.Error())
		return notSupported
	}
	c.reach(c.member, Initialized)
	return success
}

func (c *pmixClient) countLink(change int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.links += change
	return c.links
}

func readMessage(in io.Reader, order binary.ByteOrder, limit uint32) (tag uint32, body []byte, err error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return 0, nil, err
	}
	length := order.Uint32(header[8:])
	if length > limit {
		return 0, nil, errOversize
	}
	body = make([]byte, length)
	_, err = io.ReadFull(in, body)
	return order.Uint32(header[4:]), body, err
}

// send ignores failure, which the connection's reader will meet too.
func (c *pmixClient) send(tag uint32, w *writer) {
	message := make([]byte, headerSize, headerSize+len(w.data))
	binary.BigEndian.PutUint32(message[4:], tag)
	binary.BigEndian.PutUint32(message[8:], uint32(len(w.data)))
	_, _ = c.conn.Write(append(message, w.data...))
}
