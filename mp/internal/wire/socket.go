package wire

import (
	"errors"
	"fmt"
	"syscall"
	"time"
	"unsafe"
)

const (
	// silence is how long a node may leave packets unanswered. Its kernel answers them, so
	// a rank that is slow, or stopped in a debugger, is not lost.
	silence = 8 * time.Second
	// maxTransfer keeps a system call short, since Go's scheduler is not told of it.
	maxTransfer = 1 << 20
	noWait      = syscall.MSG_DONTWAIT | syscall.MSG_NOSIGNAL
)

var errClosed = errors.New("its connection closed")

type socket struct {
	fd     int
	err    error
	poller *Poller
	id     int32 // by which the poller names it
}

// detach takes a connection's descriptor away from Go's poller, which would wake a thread for every packet.
func detach(conn syscall.Conn) (fd int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return -1, err
	}
	closed := raw.Control(func(old uintptr) {
		fd, err = result(syscall.Syscall(syscall.SYS_FCNTL, old, syscall.F_DUPFD_CLOEXEC, 0))
	})
	return fd, errors.Join(closed, err)
}

func (s *socket) transfer(call uintptr, bytes []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(call, uintptr(s.fd), uintptr(unsafe.Pointer(&bytes[0])), uintptr(min(len(bytes), maxTransfer)), noWait, 0, 0)
	return int(n), errno
}

func (s *socket) receive(room []byte) []byte {
	n, errno := s.transfer(sys.recvFrom, room)
	switch {
	case errno == 0 && n > 0:
		return room[:n]
	case errno == 0 || errno == syscall.ECONNRESET:
		s.err = errClosed
	case errno != syscall.EAGAIN && errno != syscall.EINTR:
		s.err = errno
	}
	return nil
}

func (s *socket) Err() error    { return s.err }
func (s *socket) base() *socket { return s }

func (s *socket) Close() {
	if s.poller != nil { // a child between fork and exec would keep it in the set
		_ = s.poller.control(syscall.EPOLL_CTL_DEL, s, 0)
	}
	syscall.Close(s.fd)
}

// A stream is a Link over TCP.
type stream struct {
	socket
	writing bool      // the poller waits for room
	content time.Time // when Check last found nothing unanswered
	parts   [2]syscall.Iovec
	joined  [2048]byte
}

func (s *stream) Write(head, body []byte) int {
	var n int
	var errno syscall.Errno
	switch {
	case len(head) == 0:
		n, errno = s.transfer(sys.sendTo, body)
	case len(head)+len(body) <= len(s.joined): // cheaper than having the kernel gather them
		n, errno = s.transfer(sys.sendTo, append(append(s.joined[:0], head...), body...))
	default:
		s.parts[0].Base, s.parts[1].Base = &head[0], &body[0]
		s.parts[0].SetLen(len(head))
		s.parts[1].SetLen(min(len(body), maxTransfer))
		message := syscall.Msghdr{Iov: &s.parts[0], Iovlen: 2}
		sent, _, failure := syscall.RawSyscall(sys.sendMsg, uintptr(s.fd), uintptr(unsafe.Pointer(&message)), noWait)
		n, errno, s.parts[1].Base = int(sent), failure, nil
	}
	if errno != 0 {
		return 0 // if the connection has failed, Read finds that out after the peer's last words
	}
	return n
}

func (s *stream) Read(room []byte) []byte { return s.receive(room) }
func (s *stream) Release()                {}
func (s *stream) Heed()                   {}
func (s *stream) Shared() bool            { return false }
func (s *stream) Rouse()                  { s.Doze(false) }

func (s *stream) Doze(writing bool) {
	if writing == s.writing {
		return
	}
	events := uint32(syscall.EPOLLIN)
	if s.writing = writing; writing {
		events |= syscall.EPOLLOUT
	}
	if err := s.poller.control(syscall.EPOLL_CTL_MOD, &s.socket, events); err != nil {
		s.err = err
	}
}

// Check covers what keep-alives do not: a connection with data in flight. TCP_USER_TIMEOUT
// would too, but it also gives up on a live peer that has stopped reading.
func (s *stream) Check() {
	if info, ok := tcpInfo(s.fd); ok {
		s.judge(&info, time.Now())
	}
}

// judge does not count as silence the time in which the node was asked nothing.
func (s *stream) judge(info *syscall.TCPInfo, now time.Time) {
	tries, quiet := max(info.Retransmits, info.Probes), time.Duration(info.Last_ack_recv)*time.Millisecond
	if tries == 0 {
		s.content = now
	} else if tries > 3 && min(quiet, now.Sub(s.content)) > silence {
		s.err = fmt.Errorf("its node has been silent for %v", silence)
	}
}
