// Package front is the only process of the console that the network reaches. It has no
// rights and no accounts: it ends TLS, serves the page, refuses other sites, and passes each
// request to serve or, on serve's word, to the caller's desk. Both are sockets in one folder.
package front

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Command is the word by which huddle-head is told to be the front.
const Command = "console-front"

const (
	// HeadSocket is serve's name in the folder.
	HeadSocket = "head"
	// DeskPath is where serve says, for a request's credentials, the name of the caller's desk.
	DeskPath = "/desk"
	// AgainPath says the same for a request that was let in earlier.
	AgainPath = "/desk/again"
)

// The descriptors that the process is started with.
const (
	consoleListener = 3 + iota
	appsListener
	socketFolder
)

// Settings are the first thing on its input. It ends when that does.
type Settings struct {
	// Certificate has the chain and the key, in PEM. Without it there is no TLS.
	Certificate []byte
	// URL and AppsURL are the two origins, if they are not what requests say.
	URL, AppsURL string
	// Cookie is the name of the sign-in's.
	Cookie string
}

// Main is the process.
func Main() error {
	var s Settings
	if err := json.NewDecoder(os.Stdin).Decode(&s); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	// The way to the folder is closed to this user.
	if err := unix.Fchdir(socketFolder); err != nil {
		return err
	}
	ended := make(chan error, 3)
	pass := newPasser(s)
	connections, requests := newCrowd(s.URL != ""), newCrowd(s.URL != "")
	for descriptor, handler := range map[uintptr]http.Handler{consoleListener: pass.console(), appsListener: pass.apps()} {
		go func() { ended <- serve(descriptor, s.Certificate, connections, requests.limitRequests(handler)) }()
	}
	go func() { _, err := io.Copy(io.Discard, os.Stdin); ended <- err }()
	return <-ended
}

func serve(descriptor uintptr, certificate []byte, connections *crowd, handler http.Handler) error {
	listener, err := net.FileListener(os.NewFile(descriptor, "listener"))
	if err != nil {
		return err
	}
	listener = limitedListener{listener, connections}
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0),
		MaxHeaderBytes: 64 << 10, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	if certificate == nil {
		return server.Serve(listener)
	}
	pair, err := tls.X509KeyPair(certificate, certificate)
	if err != nil {
		return err
	}
	server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{pair}}
	return server.ServeTLS(listener, "", "")
}
