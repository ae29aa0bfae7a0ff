package power

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/words"
)

const maxReply = 4 << 20

// A service is one Redfish controller. Every request carries the password, since a
// session would outlive a killed command, and controllers have few.
type service struct {
	address, user, password string
	client                  *http.Client
}

func newService(bmc config.BMC, password string, known pins) service {
	host, port := splitAddress(bmc.Address)
	address := net.JoinHostPort(host, cmp.Or(port, "443"))
	// Older controllers have only RSA key exchange, which Go does not offer unasked.
	suites := []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384, tls.TLS_RSA_WITH_AES_256_CBC_SHA}
	for _, suite := range tls.CipherSuites() {
		suites = append(suites, suite.ID)
	}
	return service{strings.TrimSuffix(address, ":443"), bmc.User, password, &http.Client{
		Transport: &http.Transport{ // with no proxy
			DialContext:        (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			IdleConnTimeout:    3 * time.Second,
			DisableCompression: true, // which would change the ETags
			TLSClientConfig: &tls.Config{CipherSuites: suites, InsecureSkipVerify: true,
				VerifyConnection: func(state tls.ConnectionState) error {
					if err := known.check(address, state.PeerCertificates); err != nil {
						return distrust{err}
					}
					return nil
				}},
		},
		CheckRedirect: follow,
	}}
}

// follow repeats a request at another path of the same controller. After 301 or 302, Go would make a GET of it.
func follow(next *http.Request, past []*http.Request) (err error) {
	first := past[0]
	if len(past) > 3 || next.URL.Scheme != "https" || strings.TrimSuffix(next.URL.Host, ":443") != first.URL.Host ||
		next.Method != first.Method && next.Response.StatusCode == http.StatusSeeOther {
		return http.ErrUseLastResponse
	}
	if first.Method != http.MethodGet {
		next.Method, next.Header, next.ContentLength = first.Method, first.Header.Clone(), first.ContentLength
		next.Body, err = first.GetBody()
	}
	return err
}

// splitAddress gives an empty port if there is none.
func splitAddress(address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return strings.Trim(address, "[]"), ""
	}
	return host, port
}

// A refusal is an answer other than success.
type refusal struct {
	status int
	cause  string
}

func (r refusal) Error() string {
	return fmt.Sprintf("its controller says: %s (HTTP %d)", cmp.Or(r.cause, http.StatusText(r.status)), r.status)
}

func statusOf(err error) int {
	var r refusal
	if errors.As(err, &r) {
		return r.status
	}
	return 0
}

// get reads a resource and returns its ETag.
func (s service) get(ctx context.Context, path string, into any) (string, error) {
	answer, err := s.call(ctx, http.MethodGet, path, "", nil)
	var odd *json.UnmarshalTypeError // a vendor's fault in one property should not hide the others
	if err == nil {
		if err := json.Unmarshal(answer.body, into); err != nil && !errors.As(err, &odd) {
			return "", errors.New("its controller's answer is not Redfish")
		}
	}
	return answer.header.Get("ETag"), err
}

// A reply is a controller's whole answer.
type reply struct {
	status int
	header http.Header
	body   []byte
}

// retryAfter takes seconds alone, since a date would be by the controller's clock.
func (r reply) retryAfter() time.Duration {
	seconds, _ := strconv.ParseUint(r.header.Get("Retry-After"), 10, 16)
	return time.Duration(seconds) * time.Second
}

func (s service) request(ctx context.Context, method, link, ifMatch string, content any) (*http.Request, error) {
	// Only the path is taken from a link, so that the password goes nowhere else.
	parsed, err := url.Parse(link)
	if err != nil || !strings.HasPrefix(parsed.Path, "/") {
		return nil, errors.New("its controller gives a link that is no path")
	}
	var body []byte
	if content != nil {
		body, _ = json.Marshal(content)
	}
	request, err := http.NewRequestWithContext(ctx, method, "https://"+s.address+parsed.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(s.user, s.password)
	request.Header.Set("Accept", "application/json")
	request.Header["OData-Version"] = []string{"4.0"}
	if content != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if ifMatch != "" {
		request.Header.Set("If-Match", ifMatch)
	}
	return request, nil
}

func (s service) call(ctx context.Context, method, link, ifMatch string, content any) (reply, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := s.request(ctx, method, link, ifMatch, content)
	if err != nil {
		return reply{}, err
	}
	if method != http.MethodGet { // some controllers hang up when a connection is used again, and only a GET can be repeated
		s.client.CloseIdleConnections()
	}
	response, err := s.client.Do(request)
	if err != nil && !connected.Load() {
		return reply{}, unsent{s.explain(err)}
	} else if err != nil {
		return reply{}, s.explain(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	if err != nil {
		return reply{}, s.explain(err)
	}
	answer := reply{response.StatusCode, response.Header, body}
	return answer, s.judge(method, answer)
}

// notReady matches what iDRAC and iLO say, with the status of a lasting fault, just after another change.
var notReady = regexp.MustCompile(`SYS518|InvalidOperationForSystemState`)

func (s service) judge(method string, answer reply) error {
	switch {
	case len(answer.body) > maxReply:
		return fmt.Errorf("its controller's answer is longer than %d MiB", maxReply>>20)
	case answer.status/100 == 2:
		return nil
	case answer.status == http.StatusUnauthorized:
		return errLogin
	}
	refused := refusal{answer.status, s.quote(causeIn(answer.body))}
	passing := []int{http.StatusConflict, http.StatusTooManyRequests, http.StatusServiceUnavailable}
	if slices.Contains(passing, answer.status) || method == http.MethodGet && answer.status/100 == 5 || notReady.Match(answer.body) {
		return busy{refused, answer.retryAfter()}
	}
	return refused
}

// explain leaves the address out, so that equal causes fold.
func (s service) explain(err error) error {
	var refused distrust
	var errno syscall.Errno
	var lookup *net.DNSError
	var network net.Error
	switch {
	case errors.As(err, &refused):
		return refused
	case errors.As(err, &lookup):
		return silence{errors.New("its controller's name cannot be resolved: " + lookup.Err)}
	case errors.As(err, &errno):
		return silence{fmt.Errorf("%w: %w", errNoAnswer.error, errno)}
	case errors.As(err, &network) && network.Timeout():
		return errNoAnswer
	}
	return silence{fmt.Errorf("%w: %s", errNoAnswer.error, s.quote(cmp.Or(errors.Unwrap(err), err).Error()))}
}

// quote bounds a controller's words, which may repeat the request.
func (s service) quote(text string) string {
	header := base64.StdEncoding.EncodeToString([]byte(s.user + ":" + s.password))
	return words.Line(strings.NewReplacer(header, "***", s.password, "***").Replace(text))
}

// causeIn finds the most telling part of a Redfish error.
func causeIn(body []byte) string {
	var failure struct {
		Error struct {
			Message string
			Details json.RawMessage `json:"@Message.ExtendedInfo"`
		}
	}
	_ = json.Unmarshal(body, &failure) // the status then stands alone
	var details []struct{ Message, MessageID string }
	if json.Unmarshal(failure.Error.Details, &details) != nil { // iDRAC may give one, and no list
		_ = json.Unmarshal(fmt.Appendf(nil, "[%s]", failure.Error.Details), &details)
	}
	var causes []string
	for _, detail := range details {
		causes = append(causes, cmp.Or(detail.Message, detail.MessageID))
	}
	return cmp.Or(strings.TrimSpace(strings.Join(causes, " ")), failure.Error.Message)
}
