package sshlogin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/words"
)

var (
	errClosed = errors.New("the connection was closed")
	errHungUp = errors.New("the server closed the connection")
)

// A verdict carries one of our own errors through the ssh library.
type verdict struct{ error }

func verdictOf(err error) error {
	if err == nil {
		return nil
	}
	return verdict{err}
}

func explainHandshake(err error, w *wire, auth authenticator) error {
	var ours verdict
	var disagreement *ssh.AlgorithmNegotiationError
	switch cause := context.Cause(w.ctx); {
	case errors.As(err, &ours):
		return ours.error
	case errors.As(err, &disagreement):
		return &needsSystem{"this server's choice of algorithms for " + disagreement.What}
	case strings.Contains(err.Error(), "Too many authentication failures"):
		return auth.refused(true)
	case cause == nil || disconnect().MatchString(err.Error()):
		return plain(err)
	case !errors.Is(cause, errHungUp):
		return cause
	case w.greeted.Load():
		return errors.New("the server closed the connection during the login; its log says why")
	}
	return errDropped
}

// The library has no exported type for a server's parting message.
var disconnect = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)ssh: disconnect, reason \d+: "?(.*?)"?$`) })

// plain words an error from the network or the library, without addresses.
func plain(err error) error {
	var errno syscall.Errno
	var lookup *net.DNSError
	var network *net.OpError
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return errHungUp
	case errors.Is(err, net.ErrClosed), errors.Is(err, io.ErrClosedPipe), errors.Is(err, os.ErrClosed):
		return errClosed
	case errors.As(err, &errno):
		return errno
	case errors.As(err, &lookup) && lookup.IsNotFound:
		return errors.New("unknown host name")
	case errors.As(err, &lookup):
		return errors.New("cannot look up the host name: the name server does not answer")
	case errors.As(err, &network):
		return network.Err
	}
	if parting := disconnect().FindStringSubmatch(err.Error()); parting != nil {
		return fmt.Errorf("%w: %s", errHungUp, words.Line(parting[1]))
	}
	return errors.New(words.Line(strings.NewReplacer("ssh: handshake failed: ", "", "ssh: ", "").Replace(err.Error())))
}
