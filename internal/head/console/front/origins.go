package front

import (
	"net/http"
	"strings"
	"time"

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
	guarded := func(next api.Handler) api.Handler {
		return func(w http.ResponseWriter, r *http.Request) error {
			// Nothing that the API sends may act as a page, least of all a user's file.
			w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
			w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
			w.Header().Set("Cache-Control", "private, no-cache")
			if !isOurs(r) {
				return errCrossSite
			}
			return next(w, r)
		}
	}
	mux.Handle("/api/", guarded(func(w http.ResponseWriter, r *http.Request) error {
		if r.ContentLength != 0 { // only an upload may take long
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Minute))
		}
		p.proxy(HeadSocket, nil, nil).ServeHTTP(w, r)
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
