package initrd

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// From linux/nbd-netlink.h and linux/nbd.h.
const (
	nbdConnect         = 1
	nbdAttrIndex       = 1
	nbdAttrSize        = 2
	nbdAttrBlockSize   = 3
	nbdAttrServerFlags = 5
	nbdAttrSockets     = 7
	nbdSocketItem      = 1
	nbdSocketFD        = 1
	nbdHasFlags        = 1 << 0
	nbdReadOnly        = 1 << 1

	nbdRequestMagic = 0x25609513
	nbdReplyMagic   = 0x67446698
	nbdRequestSize  = 28
	nbdReplySize    = 16
	nbdRead         = 0
	nbdDisconnect   = 2
)

const (
	nbdBlock = 1024
	// nbdReaders is how many reads are under way at once. Each holds a buffer.
	nbdReaders = 4
	// nbdMaxRead is what the kernel allows itself.
	nbdMaxRead = 32 * mebibyte
)

// connectNBD gives the kernel its end of the socket. It does so by netlink, because a
// device made by ioctl ends with the first signal, and systemd stops all processes for a
// moment when it shuts down. With no time-out named, a read waits for ever.
func connectNBD(socket int, size int64) (device string, _ error) {
	family, err := netlink.GenlFamilyGet("nbd")
	if err != nil {
		return "", fmt.Errorf("finding the kernel's nbd: %w", err)
	}
	sockets := nl.NewRtAttr(nbdAttrSockets|unix.NLA_F_NESTED, nil)
	sockets.AddRtAttr(nbdSocketItem|unix.NLA_F_NESTED, nil).AddRtAttr(nbdSocketFD, nl.Uint32Attr(uint32(socket)))
	request := nl.NewNetlinkRequest(int(family.ID), 0)
	request.AddData(&nl.Genlmsg{Command: nbdConnect, Version: 1})
	request.AddData(nl.NewRtAttr(nbdAttrIndex, nl.Uint32Attr(0)))
	request.AddData(nl.NewRtAttr(nbdAttrSize, nl.Uint64Attr(uint64(size+nbdBlock-1)/nbdBlock*nbdBlock)))
	request.AddData(nl.NewRtAttr(nbdAttrBlockSize, nl.Uint64Attr(nbdBlock)))
	request.AddData(nl.NewRtAttr(nbdAttrServerFlags, nl.Uint64Attr(nbdHasFlags|nbdReadOnly)))
	request.AddData(sockets)
	if _, err := request.Execute(unix.NETLINK_GENERIC, 0); err != nil {
		return "", os.NewSyscallError("connecting /dev/nbd0", err)
	}
	return "/dev/nbd0", nil
}

// serveNBD answers reads until the connection fails. A read that fails is an I/O error
// to whoever made it, and the others go on.
func serveNBD(conn io.ReadWriter, image io.ReaderAt, complain func(error)) error {
	s := nbdServer{conn: conn, image: image, complain: complain}
	ended := make(chan error, nbdReaders)
	for range nbdReaders {
		go func() { ended <- s.answer() }()
	}
	return <-ended
}

type nbdServer struct {
	conn             io.ReadWriter
	image            io.ReaderAt
	complain         func(error)
	reading, writing sync.Mutex
}

func (s *nbdServer) answer() error {
	order := binary.BigEndian
	request := make([]byte, nbdRequestSize)
	var reply []byte
	for {
		s.reading.Lock()
		_, err := io.ReadFull(s.conn, request)
		s.reading.Unlock()
		command, handle := order.Uint16(request[6:]), request[8:16]
		offset, length := int64(order.Uint64(request[16:])), int(order.Uint32(request[24:]))
		switch {
		case err != nil:
			return err
		case command == nbdDisconnect:
			return errors.New("it was disconnected")
		case order.Uint32(request) != nbdRequestMagic || command != nbdRead || length > nbdMaxRead:
			return fmt.Errorf("the request %x is not a read", request)
		}
		reply = slices.Grow(reply[:0], nbdReplySize+length)[:nbdReplySize+length]
		var failure unix.Errno
		if n, err := s.image.ReadAt(reply[nbdReplySize:], offset); err == nil || err == io.EOF { //nolint:errorlint // a wrapped one is a lost connection
			clear(reply[nbdReplySize+n:]) // the last block may reach past the image
		} else {
			s.complain(err)
			failure, reply = unix.EIO, reply[:nbdReplySize]
		}
		order.PutUint32(reply, nbdReplyMagic)
		order.PutUint32(reply[4:], uint32(failure))
		copy(reply[8:], handle)
		s.writing.Lock()
		_, err = s.conn.Write(reply)
		s.writing.Unlock()
		if err != nil {
			return err
		}
	}
}
