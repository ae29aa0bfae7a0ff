package swarm

import (
	"bufio"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
)

// NewPlainNetwork returns a network that does not encrypt. It serves only those who
// have the token, but whoever can listen to the wire sees the data.
func NewPlainNetwork(token Token) *Network {
	return newNetwork(func(_ context.Context, raw net.Conn, dialed bool) (io.ReadWriteCloser, error) {
		conn := Plain(raw)
		if dialed {
			_, err := conn.Write(token.Proof(raw))
			return conn, err
		}
		proof := make([]byte, sha256.Size)
		if _, err := io.ReadFull(conn, proof); err != nil {
			return nil, err
		}
		if !token.Proves(proof, raw) {
			return nil, errors.New("the peer is not part of this transfer")
		}
		return conn, nil
	})
}

// Proof shows that the dialer of a connection has the token. It holds for that pair of
// addresses alone, so one who has taken over a peer's port gains nothing by it.
func (t Token) Proof(dialed net.Conn) []byte { return t.sign(dialed.LocalAddr(), dialed.RemoteAddr()) }

// Proves checks a Proof at the other end.
func (t Token) Proves(proof []byte, accepted net.Conn) bool {
	return hmac.Equal(proof, t.sign(accepted.RemoteAddr(), accepted.LocalAddr()))
}

func (t Token) sign(from, to net.Addr) []byte {
	mac := hmac.New(sha256.New, t[:])
	fmt.Fprintln(mac, from, to)
	return mac.Sum(nil)
}

// Plain fits a connection for Fetch: a read fails when the source has long been silent.
func Plain(raw net.Conn) io.ReadWriteCloser {
	return struct {
		io.Reader
		io.WriteCloser
	}{bufio.NewReaderSize(impatient{raw}, smallRead), raw}
}
