package wire

import (
	"errors"
	"os"
	"syscall"
	"time"
	"unsafe"
)

// A Poller watches links. They are in one epoll set, and that is in a second, which Go's
// poller watches. The second is armed only during Sleep, so at other times traffic wakes no thread.
type Poller struct {
	links, outer int
	file         *os.File // of outer
	raw          syscall.RawConn
	armed        bool
	woken        func(uintptr) bool // made once, so that sleeping allocates nothing
	events       [64]syscall.EpollEvent
}

// NewPoller returns a Poller without links.
func NewPoller() (*Poller, error) {
	links, err := syscall.EpollCreate1(syscall.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	outer, err := syscall.EpollCreate1(syscall.EPOLL_CLOEXEC)
	if err != nil {
		syscall.Close(links)
		return nil, err
	}
	err = errors.Join(syscall.SetNonblock(outer, true), syscall.EpollCtl(outer, syscall.EPOLL_CTL_ADD, links, &syscall.EpollEvent{Events: syscall.EPOLLONESHOT}))
	p := &Poller{links: links, outer: outer, file: os.NewFile(uintptr(outer), "epoll")}
	p.woken = func(uintptr) bool {
		if p.armed {
			return true
		}
		p.armed = true
		return p.arm(syscall.EPOLLIN) != nil
	}
	if err == nil {
		p.raw, err = p.file.SyscallConn()
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Add watches a link until it is closed.
func (p *Poller) Add(l Link, id int) error {
	s := l.base()
	s.poller, s.id = p, int32(id)
	return p.control(syscall.EPOLL_CTL_ADD, s, syscall.EPOLLIN)
}

func (p *Poller) control(change int, s *socket, events uint32) error {
	return syscall.EpollCtl(p.links, change, s.fd, &syscall.EpollEvent{Events: events, Fd: s.id})
}

// Ready lists links that need attention now. The field Fd has the id.
func (p *Poller) Ready() []syscall.EpollEvent {
	n, _, errno := syscall.RawSyscall6(syscall.SYS_EPOLL_PWAIT, uintptr(p.links), uintptr(unsafe.Pointer(&p.events)), uintptr(len(p.events)), 0, 0, 0)
	if errno != 0 {
		return nil
	}
	return p.events[:n]
}

// Limit sets when the present or next Sleep ends at the latest.
func (p *Poller) Limit(t time.Time) { _ = p.file.SetReadDeadline(t) }

// Sleep waits for a link to need attention.
func (p *Poller) Sleep() {
	p.armed = false
	_ = p.raw.Read(p.woken)
	_ = p.arm(0)
}

func (p *Poller) arm(events uint32) error {
	return syscall.EpollCtl(p.outer, syscall.EPOLL_CTL_MOD, p.links, &syscall.EpollEvent{Events: events | syscall.EPOLLONESHOT})
}

// Close must come after the last Sleep.
func (p *Poller) Close() {
	p.file.Close()
	syscall.Close(p.links)
}
