package names

import (
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

func answering(t *testing.T, handler dns.HandlerFunc) netip.AddrPort {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	go func() { _ = (&dns.Server{PacketConn: conn, Handler: handler}).ActivateAndServe() }()
	return conn.LocalAddr().(*net.UDPAddr).AddrPort()
}

func TestForwardingAndEDNS(t *testing.T) {
	var asked atomic.Int32
	broken := answering(t, func(w dns.ResponseWriter, _ *dns.Msg) {
		asked.Add(1)
		_, _ = w.Write([]byte("?"))
	})
	wordy := answering(t, func(w dns.ResponseWriter, query *dns.Msg) {
		answer := new(dns.Msg).SetReply(query)
		for range 4 {
			answer.Answer = append(answer.Answer, &dns.TXT{Hdr: header("far.test.", dns.TypeTXT), Txt: []string{strings.Repeat("x", 200)}})
		}
		if query.IsEdns0() == nil {
			answer.Truncate(dns.MinMsgSize)
		}
		_ = w.WriteMsg(answer)
	})
	c := &config.Cluster{Head: config.Head{Name: "head", Address: netip.MustParsePrefix("127.0.0.1/8"), Resolvers: []netip.AddrPort{broken, wordy}}}
	head := answering(t, (&Server{Served: func() *config.Cluster { return c }}).ServeDNS)
	ask := func(query *dns.Msg) *dns.Msg {
		answer, _, err := (&dns.Client{Timeout: 10 * patience}).Exchange(query, head.String())
		if err != nil {
			t.Fatal(err)
		}
		return answer
	}
	query := new(dns.Msg).SetQuestion("far.test.", dns.TypeTXT)
	if answer := ask(query); !answer.Truncated || answer.IsEdns0() != nil {
		t.Errorf("without EDNS: %v", answer)
	}
	if answer := ask(query.SetEdns0(1232, false)); len(answer.Answer) != 4 || answer.IsEdns0() == nil {
		t.Errorf("with EDNS: %v", answer)
	}
	if asked.Load() != 1 {
		t.Errorf("the broken resolver was asked %d times", asked.Load())
	}
	if query.IsEdns0().SetVersion(1); ask(query).Rcode != dns.RcodeBadVers {
		t.Error("a later version of EDNS was taken")
	}
}
