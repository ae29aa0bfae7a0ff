package front

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/page"
)

var errCrossSite = api.Errorf(http.StatusForbidden, "this request came from another site; if a proxy stands before the console, give its address as console.url in cluster.yaml")

// sameOrigin returns a test that holds for reading and sockets too, which the library lets through.
func sameOrigin(trusted string) func(*http.Request) bool {
	protection := http.NewCrossOriginProtection()
	_ = protection.AddTrustedOrigin(trusted) // it may be empty
	return func(r *http.Request) bool {
		return protection.Check(&http.Request{Method: http.MethodPost, URL: r.URL, Host: r.Host, Header: r.Header}) == nil
	}
}

func (p *passer) console() http.Handler {
	mux, isOurs := http.NewServeMux(), sameOrigin(p.URL)
	guarded := func(next api.Handler) http.Handler {
		return inert(api.Handler(func(w http.ResponseWriter, r *http.Request) error {
			if !isOurs(r) {
				return errCrossSite
			} else if _, err := url.ParseQuery(r.URL.RawQuery); err != nil { // or that part would be left out unsaid
				return api.Errorf(http.StatusBadRequest, "%w: in a query, write ; as %%3B and %% as %%25", err)
			}
			return next(w, r)
		}))
	}
	toHead := p.proxy(HeadSocket, nil, nil)
	packed := gzhttp.GzipHandler(toHead)
	mux.Handle("/api/", guarded(func(w http.ResponseWriter, r *http.Request) error {
		if r.ContentLength != 0 { // only an upload may take long
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Minute))
		}
		if r.Method == http.MethodGet && strings.HasPrefix(r.URL.Path, "/api/admin/") { // lists of nodes have megabytes, and are polled
			packed.ServeHTTP(w, r)
		} else {
			toHead.ServeHTTP(w, r)
		}
		return nil
	}))
	mux.Handle("/api/my/", guarded(func(w http.ResponseWriter, r *http.Request) error { return p.toDesk(w, r, plainRequest, plainAnswer) }))
	mux.Handle("/", page.Handler())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		mux.ServeHTTP(w, r)
	})
}

func (p *passer) apps() http.Handler {
	isOurs := sameOrigin(p.AppsURL)
	return api.Handler(func(w http.ResponseWriter, r *http.Request) error {
		opened := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
		if !strings.HasPrefix(r.URL.Path, "/app/") {
			return api.Errorf(http.StatusNotFound, "this address is for applications: open one from its job in the console")
		} else if !opened && !isOurs(r) {
			return errCrossSite
		}
		return p.toDesk(w, r, p.appRequest, p.appAnswer)
	})
}
