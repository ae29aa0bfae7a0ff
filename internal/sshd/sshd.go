// Package sshd is the ssh server of the minimal image.
//
// It lets in root and people, by key alone, and runs root's commands as whoever started it.
// It forwards nothing and has no subsystems. The authorized keys are read at each login, and
// a line with options lets nobody in, since they would not be enforced. As with OpenSSH,
// a command outlives its connection unless it has a terminal.
package sshd

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"
)

// Argument makes huddle the server. The files of the host key and its certificate follow.
const Argument = "minimal-sshd"

// KeysFolder has a file of authorized keys for a user, beside that user's own.
const KeysFolder = "/etc/ssh/authorized_keys.d"

const (
	loginTime    = time.Minute
	loginsAtOnce = 64
)

// A Server names its files.
type Server struct {
	HostKey, HostCert string
	// AuthorizedKeys and Home are root's.
	AuthorizedKeys []string
	Home           string
	// Root holds the etc/passwd and etc/group of the others.
	Root string
}

// Run serves port 22 for good.
func Run(hostKey, hostCert string) error {
	listener, err := net.Listen("tcp", ":22")
	if err != nil {
		return err
	}
	return Server{hostKey, hostCert, []string{KeysFolder + "/root", "/root/.ssh/authorized_keys"}, "/root", "/"}.Serve(listener)
}

// Serve answers until the listener is closed.
func (s Server) Serve(listener net.Listener) error {
	config := &ssh.ServerConfig{PublicKeyCallback: s.authorize, ServerVersion: "SSH-2.0-Huddle"}
	if err := s.addHostKeys(config); err != nil {
		return err
	}
	var strangers lobby
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil { // out of descriptors or memory, for now
			time.Sleep(100 * time.Millisecond)
			continue
		}
		strangers.enter(conn)
		go s.answer(conn, config, func() { strangers.leave(conn) })
	}
}

func (s Server) addHostKeys(config *ssh.ServerConfig) error {
	private, keyErr := os.ReadFile(s.HostKey)
	signed, certErr := os.ReadFile(s.HostCert)
	if err := errors.Join(keyErr, certErr); err != nil {
		return err
	}
	key, err := ssh.ParsePrivateKey(private)
	if err != nil {
		return fmt.Errorf("%s: %w", s.HostKey, err)
	}
	public, _, _, _, _ := ssh.ParseAuthorizedKey(signed)
	cert, isCert := public.(*ssh.Certificate)
	if !isCert {
		return fmt.Errorf("%s is not a certificate", s.HostCert)
	}
	certified, err := ssh.NewCertSigner(cert, key)
	if err != nil {
		return fmt.Errorf("%s: %w", s.HostCert, err)
	}
	config.AddHostKey(certified)
	config.AddHostKey(key)
	return nil
}

func (s Server) authorize(conn ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
	a, err := s.account(conn.User())
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(s.keys(a)) {
		key, _, options, _, err := ssh.ParseAuthorizedKey(line)
		if err == nil && len(options) == 0 && bytes.Equal(key.Marshal(), offered.Marshal()) {
			return nil, nil
		}
	}
	return nil, errNotAuthorized
}

func (s Server) answer(conn net.Conn, config *ssh.ServerConfig, known func()) {
	defer conn.Close()
	late := time.AfterFunc(loginTime, func() { conn.Close() })
	login, channels, requests, err := ssh.NewServerConn(conn, config)
	late.Stop()
	if known(); err != nil {
		return
	}
	a, err := s.account(login.User())
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	env := []string{
		"HOME=" + a.home, "USER=" + a.name, "LOGNAME=" + a.name, "SHELL=" + a.shell,
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"SSH_CONNECTION=" + endpoint(conn.RemoteAddr()) + " " + endpoint(conn.LocalAddr()),
	}
	for asked := range channels {
		if asked.ChannelType() != "session" {
			_ = asked.Reject(ssh.Prohibited, "the minimal image's ssh server forwards nothing") // or the client has gone
		} else if channel, requests, err := asked.Accept(); err == nil {
			go (&session{channel: channel, account: a, env: slices.Clone(env)}).serve(requests)
		}
	}
}

func endpoint(address net.Addr) string {
	host, port, _ := net.SplitHostPort(address.String())
	return host + " " + port
}
