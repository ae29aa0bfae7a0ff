package front

import (
	"fmt"
	"net/http"
	"testing"
)

func TestADeskNeitherSeesNorSetsCredentials(t *testing.T) {
	p := newPasser(Settings{Cookie: "huddle-1"})
	request := http.Header{"Cookie": {"a=1; huddle-1=secret", "b=2"}, "Authorization": {"Bearer x"}, SecretHeader: {"x"}, "Range": {"bytes=1-"}}
	answer := http.Header{"Set-Cookie": {"huddle-1=other; Path=/api", "=huddle-1=other", "a=1"}, "Content-Type": {"text/JavaScript"}, "Access-Control-Allow-Origin": {"*"}}
	for _, each := range []struct {
		filter func(http.Header)
		given  http.Header
		want   string
	}{
		{plainRequest, request, "map[Range:[bytes=1-]]"},
		{p.appRequest, request, "map[Cookie:[a=1;b=2] Range:[bytes=1-]]"},
		{plainAnswer, answer, "map[Content-Type:[application/octet-stream]]"},
		{p.appAnswer, answer, "map[Access-Control-Allow-Origin:[*] Content-Type:[text/JavaScript] Set-Cookie:[a=1]]"},
	} {
		got := each.given.Clone()
		if each.filter(got); fmt.Sprint(got) != each.want {
			t.Errorf("got %v, want %s", got, each.want)
		}
	}
}
