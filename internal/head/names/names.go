// Package names is the boot network's DNS. It is the authority for the cluster's domain
// and for the reverse names of the boot network, and passes other questions on. It answers
// nobody outside the boot network.
package names

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/listen"
)

// Port is DNS's.
const Port = 53

const (
	connectionsEach = 16
	// forwardsEach and mostForwards bound the questions that wait for a resolver.
	forwardsEach, mostForwards = 64, 2048
	// patience lets a second resolver answer before a node's libc has given up.
	patience = 2 * time.Second
	// shunned is how long a resolver that did not answer is asked last.
	shunned = 30 * time.Second
)

// A Server answers from the configuration of the moment.
type Server struct {
	Served func() *config.Cluster
	// ResolvConf names the resolvers where the configuration does not.
	ResolvConf string

	mu       sync.Mutex
	zone     *zone
	quota    listen.Quota
	forwards atomic.Int32
	// silent has the time at which each resolver last failed to answer.
	silent sync.Map
}

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context, datagrams *net.UDPConn, streams net.Listener) error {
	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { datagrams.Close(); streams.Close() })
	group.Go((&dns.Server{PacketConn: datagrams, Handler: s, UDPSize: dns.DefaultMsgSize}).ActivateAndServe)
	group.Go((&dns.Server{Listener: listen.Limited(streams, s.Served().Head.Address, connectionsEach), Handler: s,
		ReadTimeout: 30 * time.Second}).ActivateAndServe)
	return group.Wait()
}

func (s *Server) currentZone() *zone {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.Served(); s.zone == nil || s.zone.cluster != c {
		s.zone = newZone(c)
	}
	return s.zone
}

// ServeDNS answers one question.
func (s *Server) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	z, from, network := s.currentZone(), listen.Peer(w.RemoteAddr().String()), w.RemoteAddr().Network()
	if !z.cluster.Head.Address.Contains(from) || len(query.Question) != 1 {
		return
	}
	answer := z.answer(query)
	if answer == nil {
		answer = s.forward(query, from, network, z.cluster.Head)
	}
	size, offer := dns.MinMsgSize, query.IsEdns0()
	if offer != nil {
		if size = int(offer.UDPSize()); answer.IsEdns0() == nil {
			answer.SetEdns0(dns.DefaultMsgSize, false)
		}
	}
	if network == "tcp" {
		size = dns.MaxMsgSize
	}
	answer.RecursionAvailable = true
	answer.Truncate(size)
	_ = w.WriteMsg(answer) // the node asks again
}

func (s *Server) forward(query *dns.Msg, from netip.Addr, network string, head config.Head) *dns.Msg {
	failure := new(dns.Msg).SetRcode(query, dns.RcodeServerFailure)
	release := s.quota.Take(from, forwardsEach)
	if release == nil {
		return failure
	}
	defer release()
	defer s.forwards.Add(-1)
	if s.forwards.Add(1) > mostForwards {
		return failure
	}
	ours := query.Copy()
	ours.Id = dns.Id()
	for _, resolver := range s.liveFirst(s.resolvers(head)) {
		if resolver == netip.AddrPortFrom(head.Address.Addr(), Port) {
			continue // that is this server
		}
		answer, _, err := (&dns.Client{Net: network, Timeout: patience}).Exchange(ours, resolver.String())
		if err != nil {
			s.silent.Store(resolver, time.Now())
		} else if answer.Rcode != dns.RcodeServerFailure && answer.Rcode != dns.RcodeRefused {
			answer.Id, answer.Authoritative = query.Id, false
			return answer
		}
	}
	return failure
}

// liveFirst keeps a resolver that is down from slowing every question.
func (s *Server) liveFirst(resolvers []netip.AddrPort) []netip.AddrPort {
	var live, down []netip.AddrPort
	for _, resolver := range resolvers {
		if at, failed := s.silent.Load(resolver); failed && time.Since(at.(time.Time)) < shunned {
			down = append(down, resolver)
		} else {
			live = append(live, resolver)
		}
	}
	return append(live, down...)
}

// resolvers reads the file each time, since the head's own DHCP client may rewrite it.
func (s *Server) resolvers(head config.Head) (resolvers []netip.AddrPort) {
	if len(head.Resolvers) > 0 {
		return head.Resolvers
	}
	if own, err := dns.ClientConfigFromFile(s.ResolvConf); err == nil {
		for _, server := range own.Servers {
			if address, err := netip.ParseAddr(server); err == nil {
				resolvers = append(resolvers, netip.AddrPortFrom(address, Port))
			}
		}
	}
	return resolvers
}
