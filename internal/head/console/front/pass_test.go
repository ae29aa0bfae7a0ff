package front

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAStreamedAnswerOutlivesItsRequestsBody(t *testing.T) {
	t.Chdir(t.TempDir())
	listener, err := net.Listen("unix", "desk")
	if err != nil {
		t.Fatal(err)
	}
	const body, lines = `{"clean": true}`, 1000
	desk := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked, _ := io.ReadAll(r.Body)
		for range lines {
			_, _ = w.Write(asked)
			_ = http.NewResponseController(w).Flush()
		}
	})}
	go func() { _ = desk.Serve(listener) }()
	defer desk.Close()

	// A server's body is like this once the answer has begun.
	request := httptest.NewRequest("POST", "/api/my/build", io.MultiReader(strings.NewReader(body), iotest.ErrReader(http.ErrBodyReadAfterClose)))
	request.ContentLength = int64(len(body))
	answer := httptest.NewRecorder()
	newPasser(Settings{}).proxy("desk", nil, nil).ServeHTTP(answer, request)
	if got := strings.Count(answer.Body.String(), body); got != lines {
		t.Errorf("status %d, and %d of %d pieces", answer.Code, got, lines)
	}
}
