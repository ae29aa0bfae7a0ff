package console

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"reflect"
	"strconv"
	"syscall"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/front"
)

// frontID is the front's uid and gid. No distribution gives it out, and unlike nobody's it is not shared.
const frontID = 65520

// A plan is all that makes one front differ from the next.
type plan struct {
	front.Settings
	listen, appsListen netip.AddrPort
}

// An opening is a running front. It never changes.
type opening struct {
	plan
	front          *child
	port, appsPort uint16
	// proxySecret is the sign-on proxy's, if there is one.
	proxySecret []byte
}

// follow serves the console as the configuration and the files that it names say. While
// one of those cannot be read, what runs goes on.
func (c *Console) follow() error {
	if c.isOff() {
		c.close()
		return nil
	}
	settings, old := c.head.Served().Console, c.open.Load()
	secret, secretErr := readProxySecret(settings.SignOn.SecretFile)
	wanted, err := c.plan(settings)
	if old != nil && !old.front.hasEnded() && (err != nil || reflect.DeepEqual(old.plan, wanted)) {
		next := *old
		next.proxySecret = secret
		c.open.Store(&next)
		return errors.Join(err, secretErr)
	}
	if c.close(); old != nil && old.front.failure != nil {
		return fmt.Errorf("the front has stopped, and is started again: %w", old.front.failure)
	} else if err != nil {
		return err
	}
	next := &opening{plan: wanted, proxySecret: secret}
	if err := next.start(c.sockets); err != nil {
		return err
	}
	c.open.Store(next)
	return errors.Join(c.announce(next), secretErr)
}

func (c *Console) plan(settings config.Console) (p plan, err error) {
	p = plan{listen: settings.Listen, appsListen: settings.AppsListen}
	p.URL, p.AppsURL = settings.URL, settings.AppsURL
	// Cookies know no ports, and one browser may reach several heads through tunnels.
	machine, _ := os.Hostname()
	p.Cookie = "huddle-" + shortHash(machine+c.head.Paths.State)
	if settings.TLS {
		p.Certificate, err = c.certificate(settings)
	}
	return p, err
}

func readProxySecret(path string) ([]byte, error) {
	const least = 32
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	info, statErr := os.Stat(path)
	switch text = bytes.TrimSpace(text); {
	case err != nil || statErr != nil:
		return nil, fmt.Errorf("sign-on is off: %w", cmp.Or(err, statErr))
	case info.Mode()&0o007 != 0:
		return nil, fmt.Errorf("sign-on is off, since every user can open %s: chmod it to 600, and put a new secret in it", path)
	case len(text) < least:
		return nil, fmt.Errorf("sign-on is off, since the secret in %s has under %d characters", path, least)
	}
	return text, nil
}

func (o *opening) start(sockets socketFolder) error {
	console, err := listen(o.listen, &o.port, "listen")
	if err != nil {
		return err
	}
	defer console.Close()
	apps, err := listen(o.appsListen, &o.appsPort, "apps_listen")
	if err != nil {
		return err
	}
	defer apps.Close()
	var as *syscall.Credential
	if os.Geteuid() == 0 {
		as = &syscall.Credential{Uid: frontID, Gid: frontID}
	}
	o.front, err = startChild(front.Command, as, []string{}, []*os.File{console, apps, sockets.File}, o.Settings)
	return err
}

func listen(at netip.AddrPort, port *uint16, key string) (*os.File, error) {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(at))
	if errno, found := errors.AsType[syscall.Errno](err); found {
		err = errno
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; it is tried again, and console.%s in cluster.yaml moves it", at, err, key)
	}
	defer listener.Close()
	*port = listener.Addr().(*net.TCPAddr).AddrPort().Port()
	return listener.File()
}

func (c *Console) close() {
	if old := c.open.Swap(nil); old != nil {
		old.front.stop()
	}
}

// origin is where a browser finds a port of the front, given its name for the head, if that is known.
func (o *opening) origin(host string, port uint16) string {
	if host == "" && o.listen.Addr().IsUnspecified() {
		host, _ = os.Hostname()
	}
	scheme := "https://"
	if o.Certificate == nil {
		scheme = "http://"
	}
	return scheme + net.JoinHostPort(cmp.Or(host, o.listen.Addr().String()), strconv.Itoa(int(port)))
}

func (o *opening) url(host string) string { return cmp.Or(o.URL, o.origin(host, o.port)) }

// link keeps the secret in the fragment, which reaches no proxy's log.
func (o *opening) link(host, secret string) string { return o.url(host) + "/link#" + secret }

func (c *Console) announce(o *opening) error {
	if c.head.Demo {
		secret, err := c.admitDemo()
		if err == nil {
			c.head.Log("open the console at " + o.link("", secret))
		}
		return err
	}
	line := "the console is at " + o.url("")
	if o.URL == "" && o.listen.Addr().IsLoopback() {
		line += ", for this machine only until console.listen in cluster.yaml says otherwise"
	} else if o.Certificate != nil {
		line += ", with the certificate " + fingerprint(o.Certificate)
	}
	if c.head.Log(line); c.lacksAdmin() {
		c.head.Log("make its first admin at " + o.link("", c.firstLink))
	}
	return nil
}
