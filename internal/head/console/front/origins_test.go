package front

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestWhatADeskSendsIsNeverAPage(t *testing.T) {
	behind := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("hint") {
			w.WriteHeader(http.StatusEarlyHints)
		}
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, `"desk1"`) // which is also serve's answer
	}))
	defer behind.Close()
	p := newPasser(Settings{})
	p.sockets.DialContext = func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("tcp", behind.Listener.Addr().String())
	}
	front := httptest.NewServer(p.console())
	defer front.Close()
	for query, status := range map[string]int{"": http.StatusOK, "hint": http.StatusOK, "path=a;b": http.StatusBadRequest, "path=100%": http.StatusBadRequest} {
		answer, err := front.Client().Get(front.URL + "/api/my/file?" + query)
		if err != nil {
			t.Fatal(err)
		}
		answer.Body.Close()
		if h := answer.Header; answer.StatusCode != status || !strings.HasPrefix(h.Get("Content-Security-Policy"), "sandbox") || h.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%q: %s, %v", query, answer.Status, h)
		}
	}
}
