package front

import (
	"maps"
	"net/http"
	"slices"
	"strings"
)

// SecretHeader carries a sign-on proxy's secret.
const SecretHeader = "X-Huddle-Secret"

// A desk runs as its user, who can make it do anything. So it sees no credentials, and on the
// console's origin it says nothing to the browser but what it is sending.
var (
	requestHeaders = []string{"Accept", "Accept-Encoding", "Content-Type", "Range", "If-Range", "If-Match", "If-None-Match",
		"If-Modified-Since", "Last-Event-Id", "X-Forwarded-Proto"}
	answerHeaders = []string{"Content-Type", "Content-Length", "Content-Range", "Content-Disposition", "Content-Encoding",
		"Accept-Ranges", "Etag", "Last-Modified", "Vary"}
)

func keep(header http.Header, names []string) {
	maps.DeleteFunc(header, func(name string, _ []string) bool {
		return !slices.Contains(names, name) && name != "Connection" && name != "Upgrade" && !strings.HasPrefix(name, "Sec-Websocket-")
	})
}

func plainRequest(header http.Header) { keep(header, requestHeaders) }

func plainAnswer(header http.Header) {
	keep(header, answerHeaders)
	// With nosniff, this keeps a user's file from being loaded as a script of the page.
	if kind := strings.ToLower(strings.Join(header["Content-Type"], ",")); strings.Contains(kind, "script") || kind == "" {
		header.Set("Content-Type", "application/octet-stream")
	}
}

// inert keeps all that the API sends from acting as a page, a user's file above all.
func inert(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(inertWriter{w}, r) })
}

// An inertWriter sets its headers last, since the proxy forgets all that were set before a 1xx answer.
type inertWriter struct{ http.ResponseWriter }

func (w inertWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w inertWriter) WriteHeader(status int) {
	if status < http.StatusOK {
		return // its headers have passed no filter
	}
	w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
	w.Header().Set("Cache-Control", "private, no-cache")
	w.ResponseWriter.WriteHeader(status)
}

// appRequest leaves an application its own cookies and headers.
func (p *passer) appRequest(header http.Header) {
	cookies := strings.Split(strings.Join(header["Cookie"], ";"), ";")
	if cookies = slices.DeleteFunc(cookies, p.isSignIn); len(cookies) > 0 {
		header.Set("Cookie", strings.TrimSpace(strings.Join(cookies, ";")))
	} else {
		header.Del("Cookie")
	}
	header.Del(SecretHeader)
	header.Del("Authorization")
}

// appAnswer keeps an application from signing the browser in as somebody else: cookies know no ports.
func (p *passer) appAnswer(header http.Header) {
	header["Set-Cookie"] = slices.DeleteFunc(header["Set-Cookie"], p.isSignIn)
}

func (p *passer) isSignIn(cookie string) bool {
	return strings.Contains(cookie, p.Cookie) // a browser sends a nameless one as its value alone
}
