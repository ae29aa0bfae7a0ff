package swarm

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"math/big"
	"net"
	"sync"
)

// NewNetwork returns a network that uses TLS 1.3, in which both ends prove that they
// have the key that is derived from the token.
func NewNetwork(token Token) *Network {
	configure := sync.OnceValues(token.config)
	return newNetwork(func(ctx context.Context, raw net.Conn, dialed bool) (io.ReadWriteCloser, error) {
		config, err := configure()
		if err != nil {
			return nil, err
		}
		end, readSize := tls.Server, smallRead
		if dialed {
			end, readSize = tls.Client, 2*writeSize
		}
		w := &wire{Conn: raw, in: bufio.NewReaderSize(impatient{raw}, readSize)}
		conn := secured{end(w, config), w}
		return conn, conn.HandshakeContext(ctx)
	})
}

func (t Token) config() (*tls.Config, error) {
	key := ed25519.NewKeyFromSeed(t[:])
	return PinnedTLS(key, func(other ed25519.PublicKey) error {
		if !other.Equal(key.Public()) {
			return errors.New("the peer is not part of this transfer")
		}
		return nil
	})
}

// PinnedTLS configures either end of a connection on which each proves that it has its
// key. Only accept judges the other's, so names, clocks and authorities have no say.
func PinnedTLS(key ed25519.PrivateKey, accept func(ed25519.PublicKey) error) (*tls.Config, error) {
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:   tls.RequireAnyClientCert, InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			other, fits := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
			if !fits {
				return errors.New("the peer's key is not Ed25519")
			}
			return accept(other)
		},
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}, err
}

// A wire lies below TLS, which would make a system call for each 16 KiB.
type wire struct {
	net.Conn
	in        *bufio.Reader
	gathering bool
	out       []byte
}

func (w *wire) Read(p []byte) (int, error) { return w.in.Read(p) }

func (w *wire) Write(p []byte) (int, error) {
	if !w.gathering {
		return w.Conn.Write(p)
	}
	w.out = append(w.out, p...)
	return len(p), nil
}

// A secured connection is read and written in turn, never at once.
type secured struct {
	*tls.Conn
	wire *wire
}

func (s secured) Write(p []byte) (int, error) {
	s.wire.gathering, s.wire.out = true, s.wire.out[:0]
	n, err := s.Conn.Write(p)
	if s.wire.gathering = false; err == nil {
		_, err = s.wire.Write(s.wire.out)
	}
	return n, err
}

// Buffered is about how much can be read without waiting.
func (s secured) Buffered() int { return s.wire.in.Buffered() }

// Close sends no farewell, which could block. The hashes tell whether data is whole.
func (s secured) Close() error { return s.wire.Close() }
