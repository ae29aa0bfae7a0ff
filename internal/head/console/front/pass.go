package front

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

var errNoAnswer = api.Errorf(http.StatusBadGateway, "the head did not finish answering; it may be restarting, so try again")

type passer struct {
	Settings
	// sockets takes a URL's host for the name of one.
	sockets *http.Transport
	buffers buffers
}

func newPasser(s Settings) *passer {
	return &passer{Settings: s, sockets: &http.Transport{MaxIdleConnsPerHost: 128, IdleConnTimeout: time.Minute,
		DisableCompression: true, MaxResponseHeaderBytes: 64 << 10,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", strings.TrimSuffix(address, ":80"))
		}}}
}

type buffers struct{ pool sync.Pool }

type buffer = [64 << 10]byte

func (b *buffers) Put(used []byte) { b.pool.Put((*buffer)(used)) }

func (b *buffers) Get() []byte {
	if free, found := b.pool.Get().(*buffer); found {
		return free[:]
	}
	return new(buffer)[:]
}

// proxy passes a request to a socket, through filters for the headers each way if they are given.
func (p *passer) proxy(socket string, request, answer func(http.Header)) http.Handler {
	return &httputil.ReverseProxy{Transport: p.sockets, BufferPool: &p.buffers, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", socket
			p.describeClient(r)
			// The server closes the body when the answer begins, and a late look for its end would cut that off.
			if r.Out.ContentLength > 0 {
				r.Out.Body = io.NopCloser(io.LimitReader(r.Out.Body, r.Out.ContentLength))
			}
			if request != nil {
				request(r.Out.Header)
			}
		},
		ModifyResponse: func(r *http.Response) error {
			if answer != nil {
				answer(r.Header)
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { api.Fail(w, errNoAnswer) },
	}
}

// describeClient believes only a proxy on this machine, and only where one is expected.
func (p *passer) describeClient(r *httputil.ProxyRequest) {
	r.SetXForwarded()
	hops := strings.Split(strings.Join(r.In.Header["X-Forwarded-For"], ","), ",")
	if last := net.ParseIP(strings.TrimSpace(hops[len(hops)-1])); last != nil && p.URL != "" && net.ParseIP(r.Out.Header.Get("X-Forwarded-For")).IsLoopback() {
		r.Out.Header.Set("X-Forwarded-For", last.String())
	}
	if strings.HasPrefix(p.URL, "https:") {
		r.Out.Header.Set("X-Forwarded-Proto", "https")
	}
}

func (p *passer) toDesk(w http.ResponseWriter, r *http.Request, request, answer func(http.Header)) error {
	socket, err := p.deskOf(r.Context(), DeskPath, r.Header)
	if err != nil {
		return err
	}
	api.While(w, r, p.proxy(socket, request, answer), func(ctx context.Context) bool {
		still, _ := p.deskOf(ctx, AgainPath, r.Header)
		return still == socket
	})
	return nil
}

func (p *passer) deskOf(ctx context.Context, path string, credentials http.Header) (socket string, _ error) {
	question, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+HeadSocket+path, nil)
	if err != nil {
		return "", err
	}
	question.Header = credentials.Clone()
	for _, name := range []string{"Connection", "Upgrade", "Expect"} {
		question.Header.Del(name)
	}
	answer, err := p.sockets.RoundTrip(question)
	if err != nil {
		return "", errNoAnswer
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	var refusal api.Failure
	switch {
	case err == nil && answer.StatusCode == http.StatusOK:
		err = json.Unmarshal(body, &socket)
		return socket, err
	case json.Unmarshal(body, &refusal) == nil:
		return "", api.Errorf(answer.StatusCode, "%s", refusal.Error)
	}
	return "", errNoAnswer
}
