package names

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/render"
)

// lifetime is short, so that what is applied soon holds everywhere.
const lifetime = 60

// A zone is the names of one configuration.
type zone struct {
	cluster *config.Cluster
	domain  string
	soa     dns.RR // nil without a domain
	records map[string][]dns.RR
}

func header(name string, kind uint16) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: lifetime}
}

func newZone(c *config.Cluster) *zone {
	z := &zone{cluster: c, records: map[string][]dns.RR{}}
	add := func(record dns.RR) {
		name := record.Header().Name
		z.records[name] = append(z.records[name], record)
	}
	render.EachHost(c, func(address netip.Addr, names []string) {
		for _, name := range names {
			if name = dns.CanonicalName(name); address.Is4() {
				add(&dns.A{Hdr: header(name, dns.TypeA), A: address.AsSlice()})
			} else {
				add(&dns.AAAA{Hdr: header(name, dns.TypeAAAA), AAAA: address.AsSlice()})
			}
		}
		if reverse, err := dns.ReverseAddr(address.String()); err == nil {
			add(&dns.PTR{Hdr: header(reverse, dns.TypePTR), Ptr: dns.CanonicalName(names[0])})
		}
	})
	if c.Domain != "" {
		z.domain = dns.CanonicalName(c.Domain)
		head := dns.CanonicalName(c.Head.Name + "." + c.Domain)
		z.soa = &dns.SOA{Hdr: header(z.domain, dns.TypeSOA), Ns: head, Mbox: "root." + head,
			Serial: 1, Refresh: lifetime, Retry: lifetime, Expire: lifetime, Minttl: lifetime}
		add(z.soa)
		add(&dns.NS{Hdr: header(z.domain, dns.TypeNS), Ns: head})
	}
	return z
}

// answer returns nil for a name that is not the cluster's.
func (z *zone) answer(query *dns.Msg) *dns.Msg {
	question := query.Question[0]
	if query.Opcode != dns.OpcodeQuery || question.Qclass != dns.ClassINET || question.Qtype == dns.TypeAXFR || question.Qtype == dns.TypeIXFR {
		return new(dns.Msg).SetRcode(query, dns.RcodeRefused)
	}
	if offer := query.IsEdns0(); offer != nil && offer.Version() != 0 {
		return new(dns.Msg).SetRcode(query, dns.RcodeBadVers)
	}
	name := dns.CanonicalName(question.Name)
	records, inDomain := z.records[name], z.domain != "" && dns.IsSubDomain(z.domain, name)
	if records == nil && !inDomain && !z.cluster.Head.Address.Contains(reversed(name)) {
		return nil
	}
	answer := new(dns.Msg).SetReply(query)
	if answer.Authoritative = true; records == nil {
		answer.Rcode = dns.RcodeNameError
	}
	for _, record := range records {
		if question.Qtype == record.Header().Rrtype || question.Qtype == dns.TypeANY {
			record = dns.Copy(record)
			record.Header().Name = question.Name // some resolvers check that the case is theirs
			answer.Answer = append(answer.Answer, record)
		}
	}
	if answer.Answer == nil && inDomain {
		answer.Ns = []dns.RR{dns.Copy(z.soa)}
	}
	return answer
}

// reversed returns the IPv4 address that a name stands for, if any.
func reversed(name string) netip.Addr {
	backwards, isReverse := strings.CutSuffix(name, ".in-addr.arpa.")
	if !isReverse {
		return netip.Addr{}
	}
	parts := strings.Split(backwards, ".")
	slices.Reverse(parts)
	address, _ := netip.ParseAddr(strings.Join(parts, "."))
	return address
}
