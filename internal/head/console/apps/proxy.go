package apps

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect/sshlogin"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
	"github.com/huddle-hpc/huddle/internal/stored"
)

const (
	placeFormat  = 1
	dialPatience = 10 * time.Second
)

// A door leads to the applications of a desk's user.
type door struct {
	*desk.Desk
	mu sync.Mutex
	// open is keyed by the folder of secrets, since Slurm may use a job's number again.
	open map[string]*application
}

type application struct {
	address, token string
	dialer         *tls.Dialer
	transport      *http.Transport
}

// Readiness says whether a job's application answers.
type Readiness struct {
	Ready bool `json:"ready"`
	// Path is where it is on the applications' origin, and Why what keeps it from being ready.
	Path string `json:"path"`
	Why  string `json:"why,omitempty"`
}

// Routes are those of a member's interactive applications.
func Routes(d *desk.Desk) []api.Route {
	o := &door{Desk: d, open: map[string]*application{}}
	return []api.Route{
		{Pattern: "GET /api/my/jobs/{id}/app", Role: api.Member, Handler: api.Get(o.readiness)},
		{Pattern: "/app/{id}/", Role: api.Member, Handler: o.pass},
	}
}

func (o *door) readiness(r *http.Request) (Readiness, error) {
	out := Readiness{Path: "/app/" + url.PathEscape(r.PathValue("id")) + "/"}
	var conn net.Conn
	a, err := o.find(r.Context(), r.PathValue("id"))
	if err == nil {
		conn, err = a.dialer.DialContext(r.Context(), "tcp", a.address)
	}
	if out.Ready = err == nil; out.Ready {
		conn.Close()
	} else {
		out.Why = err.Error()
	}
	return out, nil
}

// pass counts on the front to refuse other sites, which an application that is shown its token does not.
func (o *door) pass(w http.ResponseWriter, r *http.Request) error {
	a, err := o.find(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	proxy := httputil.ReverseProxy{Transport: a.transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host = "https", a.address
			p.Out.Header.Set("Authorization", "token "+a.token)
			p.Out.Header["X-Forwarded-Proto"] = r.Header["X-Forwarded-Proto"]
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) {
			err = api.Errorf(http.StatusBadGateway, "the application does not answer; it may be starting, or its job may have ended: %w", cause)
		}}
	proxy.ServeHTTP(w, r)
	return err
}

// find looks at the job's link each time, since its going is what says that the job has ended.
func (o *door) find(ctx context.Context, id string) (*application, error) {
	_, notNumber := strconv.ParseUint(id, 10, 32)
	name, err := os.Readlink(o.InState(filepath.Join("apps", id)))
	if notNumber != nil || err != nil {
		return nil, api.Errorf(http.StatusNotFound, "you have no running application in a job %.40q", id)
	}
	folder := o.InState(filepath.Join("apps", name))
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.open[folder] == nil {
		if o.open[folder], err = o.load(ctx, folder); err != nil {
			return nil, err
		}
	}
	return o.open[folder], nil
}

func (o *door) load(ctx context.Context, folder string) (*application, error) {
	var place struct {
		Node string
		Port int
	}
	if err := stored.Read(filepath.Join(folder, "place.json"), placeFormat, &place); err != nil {
		return nil, err
	}
	token, err := os.ReadFile(filepath.Join(folder, "token"))
	if err != nil {
		return nil, err
	}
	key, err := tls.LoadX509KeyPair(filepath.Join(folder, "key.pem"), filepath.Join(folder, "key.pem"))
	if err != nil {
		return nil, err
	}
	host, err := o.Settings().Slurm.Address(ctx, place.Node)
	if err != nil {
		return nil, fmt.Errorf("finding %s: %w", place.Node, err)
	}
	if _, err := net.DefaultResolver.LookupHost(ctx, host); err != nil {
		host = append(sshlogin.SystemLookup(ctx, host), host)[0]
	}
	dialer := &tls.Dialer{NetDialer: &net.Dialer{Timeout: dialPatience},
		Config: &tls.Config{ServerName: certified, RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{key}}}
	dialer.Config.RootCAs.AddCert(key.Leaf)
	return &application{net.JoinHostPort(host, strconv.Itoa(place.Port)), string(token), dialer,
		&http.Transport{DialTLSContext: dialer.DialContext, DisableCompression: true, MaxIdleConnsPerHost: 8, IdleConnTimeout: 30 * time.Second}}, nil
}
