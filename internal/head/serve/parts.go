package serve

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/clock"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/gateway"
	"github.com/huddle-hpc/huddle/internal/head/homes"
	"github.com/huddle-hpc/huddle/internal/head/listen"
	"github.com/huddle-hpc/huddle/internal/head/names"
	"github.com/huddle-hpc/huddle/internal/head/netboot"
	"github.com/huddle-hpc/huddle/internal/head/nodelog"
	"github.com/huddle-hpc/huddle/internal/sntp"
)

// The parts that have no switch of the usual sort.
const (
	admission config.Part = "admission"
	routing   config.Part = "gateway"
)

// sockets are a part's own. It has those that it asked for.
type sockets struct {
	udp *net.UDPConn
	tcp net.Listener
}

func (s sockets) close() {
	if s.udp != nil {
		s.udp.Close()
	}
	if s.tcp != nil {
		s.tcp.Close()
	}
}

// A part works until its context ends.
type part struct {
	name     config.Part
	udp, tcp uint16
	// uses is whatever else it reads only when it starts.
	uses string
	idle bool
	run  func(context.Context, sockets) error
}

type running struct {
	// key changes when the part must be started again.
	key   string
	stop  func()
	ended chan struct{}
	// idle is set for a part that serves nobody.
	idle bool
}

// parts returns those that a configuration wants.
func (s *server) parts(c *config.Cluster) []part {
	if c.Head.Interface == "" {
		return nil
	}
	clients := homes.Clients(c)
	parts := []part{
		{name: admission, tcp: boot.AdmitPort, run: func(ctx context.Context, at sockets) error { return s.admit.Serve(ctx, at.tcp) }},
		{name: config.HTTP, tcp: boot.HTTPPort, run: func(ctx context.Context, at sockets) error { return s.boot.ServeWeb(ctx, at.tcp) }},
		{name: config.TFTP, udp: netboot.TFTPPort, run: func(ctx context.Context, at sockets) error { return s.boot.ServeTFTP(ctx, at.udp) }},
		{name: config.DNS, udp: names.Port, tcp: names.Port, run: func(ctx context.Context, at sockets) error {
			return (&names.Server{Served: s.cluster, ResolvConf: "/etc/resolv.conf"}).Serve(ctx, at.udp, at.tcp)
		}},
		{name: config.Time, udp: sntp.Port, run: func(ctx context.Context, at sockets) error { return clock.Serve(ctx, at.udp, c.Head.Address) }},
		{name: config.Log, udp: boot.LogPort, tcp: boot.LogPort, run: func(ctx context.Context, at sockets) error {
			return (&nodelog.Keeper{Folder: s.Paths.Logs, Served: s.cluster, Log: s.Log}).Serve(ctx, at.udp, at.tcp)
		}},
		{name: config.DHCP, udp: netboot.DHCPPort, run: func(ctx context.Context, at sockets) error { return s.boot.ServeDHCP(ctx, at.udp) }},
		// These two run even when they are off, to take back what an earlier serve left.
		{name: config.NFS, uses: fmt.Sprint(c.Head.Homes, clients), idle: clients == nil,
			run: func(ctx context.Context, _ sockets) error { return homes.Serve(ctx, s.Paths, c, s.Log) }},
		{name: routing, uses: fmt.Sprint(c.Head.Gateway), idle: !c.Head.Gateway,
			run: func(ctx context.Context, _ sockets) error { return gateway.Serve(ctx, c, s.Log) }},
	}
	return slices.DeleteFunc(parts, func(p part) bool { return c.Head.Off[p.name] && !p.idle })
}

func (p part) open(head config.Head) (at sockets, err error) {
	port := p.udp
	if p.name == config.DHCP {
		at.udp, err = listen.Broadcasts(head, port)
	} else if port != 0 {
		at.udp, err = listen.UDP(head, port)
	}
	if err == nil && p.tcp != 0 {
		port = p.tcp
		at.tcp, err = listen.TCP(head, port)
	}
	if err == nil {
		return at, nil
	}
	at.close()
	advice := ""
	switch {
	case errors.Is(err, syscall.EADDRINUSE) && p.name != admission:
		advice = fmt.Sprintf("; stop the program that has it, or leave this part to it with \"off: [%s]\" under head in cluster.yaml", p.name)
	case errors.Is(err, syscall.EACCES), errors.Is(err, syscall.EPERM):
		advice = "; serve needs root"
	}
	var errno syscall.Errno
	if errors.As(err, &errno) {
		err = errno
	}
	return sockets{}, fmt.Errorf("%s cannot have port %d on %s: %w%s", p.name, port, head.Interface, err, advice)
}

// arrange makes the parts that run those that are wanted. It leaves alone any that is right.
func (s *server) arrange(ctx context.Context) error {
	s.arranging.Lock()
	defer s.arranging.Unlock()
	c := s.cluster()
	wanted := s.parts(c)
	card, err := s.prepareInterface(c.Head)
	if s.card = card; err != nil {
		return err // and what runs goes on, which is better than nothing
	}
	key := func(p part) string { return fmt.Sprint(card, c.Head.Address, p.uses) }
	for name, r := range s.running {
		if r.hasEnded() || !slices.ContainsFunc(wanted, func(p part) bool { return p.name == name && key(p) == r.key }) {
			r.stop()
			delete(s.running, name)
		}
	}
	for _, p := range wanted {
		if s.running[p.name] == nil && ctx.Err() == nil {
			err = errors.Join(err, s.start(ctx, p, c.Head, key(p)))
		}
	}
	return err
}

func (s *server) start(ctx context.Context, p part, head config.Head, key string) error {
	at, err := p.open(head)
	if p.name == config.Time && errors.Is(err, syscall.EADDRINUSE) {
		s.Log(fmt.Sprintf("time is left to the head's own server, which must allow %s", head.Address.Masked()))
		s.running[p.name] = &running{key: key, stop: func() {}, idle: true}
		return nil
	} else if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	r := &running{key: key, idle: p.idle, ended: make(chan struct{})}
	r.stop = func() { cancel(); <-r.ended }
	s.running[p.name] = r
	go func() {
		defer close(r.ended)
		defer at.close()
		if err := p.run(ctx, at); err != nil && ctx.Err() == nil {
			s.Log(fmt.Sprintf("%s is not served: %v", p.name, err))
		}
	}()
	return nil
}

func (r *running) hasEnded() bool {
	select {
	case <-r.ended:
		return true
	default:
		return false
	}
}

// tend follows what a restart of the head's network does: it may make the interface anew,
// while sockets stay bound to the old one, or take the head's address away.
func (s *server) tend(ctx context.Context) {
	for tick, said := time.Tick(2*time.Second), ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		s.catchUp(ctx)
		head := s.cluster().Head
		card, err := net.InterfaceByName(head.Interface)
		s.arranging.Lock()
		changed := err == nil && (card.Index != s.card || card.Flags&net.FlagUp != 0 && !holds(card, head))
		s.arranging.Unlock()
		if !changed {
			said = ""
		} else if err := s.arrange(ctx); err != nil && err.Error() != said {
			said = err.Error()
			s.Log(said)
		}
	}
}

func (s *server) stopAll() {
	s.arranging.Lock()
	defer s.arranging.Unlock()
	for _, r := range s.running {
		r.stop()
	}
}
