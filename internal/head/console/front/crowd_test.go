package front

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func TestOneAddressCannotTakeAllTheRoom(t *testing.T) {
	c := newCrowd(false)
	c.most, c.mostEach = 6, 1
	var entered []func()
	for _, step := range []struct {
		from string
		fits bool
	}{
		{"192.0.2.1:1", true}, {"[::ffff:192.0.2.1]:2", false}, {"192.0.2.2:1", true},
		{"[2001:db8::1]:1", true}, {"[2001:db8::2]:1", false}, {"[fe80::1%eth0]:1", true},
		{"127.0.0.1:1", true}, {"127.0.0.1:2", true}, {"127.0.0.1:3", false}, {"192.0.2.3:1", false},
	} {
		leave := c.enter(step.from)
		if (leave != nil) != step.fits {
			t.Fatalf("%+v", step)
		} else if step.fits {
			entered = append(entered, leave, leave) // a connection may be closed twice
		}
	}
	for _, leave := range entered {
		leave()
	}
	if c.total != 0 || len(c.from) != 0 {
		t.Errorf("%d are left: %v", c.total, c.from)
	}
}

func TestConnectionsAndTheirRequestsAreCounted(t *testing.T) {
	connections, requests := newCrowd(false), newCrowd(false)
	connections.most, requests.most = 1, 1
	server := httptest.NewUnstartedServer(requests.limitRequests(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/long" {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	})))
	server.Listener, server.EnableHTTP2 = limitedListener{server.Listener, connections}, true
	server.StartTLS()
	defer server.Close()
	first := server.Client()
	second := &http.Client{Transport: first.Transport.(*http.Transport).Clone()}
	status := func(client *http.Client) int {
		answer, err := client.Get(server.URL)
		if err != nil {
			return 0
		}
		defer answer.Body.Close()
		_, _ = io.Copy(io.Discard, answer.Body)
		return answer.StatusCode
	}
	long, err := first.Get(server.URL + "/long")
	if err != nil {
		t.Fatal(err)
	}
	if same, other := status(first), status(second); same != http.StatusTooManyRequests || other != 0 {
		t.Errorf("on the same connection: %d; on another: %d", same, other)
	}
	long.Body.Close()
	sshtest.Eventually(t, "there is room again", func() bool {
		first.CloseIdleConnections()
		return status(second) == http.StatusOK
	})
}
