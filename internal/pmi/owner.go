package pmi

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// The kernel reports a closed socket as root's, so only this state names an owner.
const established = 1

// ownedBy asks the kernel whose socket is at the far end of a loopback connection.
func ownedBy(conn net.Conn, uid int) bool {
	from, to := conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr)
	owner, ok := ownerByNetlink(from, to)
	if !ok {
		owner, ok = ownerByProc(from, to)
	}
	return ok && owner == uid
}

// ownerByNetlink looks up the one socket, but needs the kernel's module tcp_diag.
func ownerByNetlink(from, to *net.TCPAddr) (uid int, ok bool) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, false
	}
	defer unix.Close(fd)
	// A netlink header and struct inet_diag_req_v2.
	var request [unix.NLMSG_HDRLEN + 56]byte
	binary.NativeEndian.PutUint32(request[0:], uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST)
	query := request[unix.NLMSG_HDRLEN:]
	query[0], query[1] = unix.AF_INET, unix.IPPROTO_TCP
	binary.BigEndian.PutUint16(query[8:], uint16(from.Port))
	binary.BigEndian.PutUint16(query[10:], uint16(to.Port))
	copy(query[12:], from.IP.To4())
	copy(query[28:], to.IP.To4())
	binary.NativeEndian.PutUint64(query[48:], 1<<64-1) // no cookie
	if unix.Sendto(fd, request[:], 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}) != nil {
		return 0, false
	}
	// The answer, a header and struct inet_diag_msg, is queued before Sendto returns.
	var answer [unix.NLMSG_HDRLEN + 72]byte
	n, _, err := unix.Recvfrom(fd, answer[:], unix.MSG_DONTWAIT)
	if err != nil || n < len(answer) || binary.NativeEndian.Uint16(answer[4:]) != unix.SOCK_DIAG_BY_FAMILY {
		return 0, false
	}
	socket := answer[unix.NLMSG_HDRLEN:]
	return int(binary.NativeEndian.Uint32(socket[64:])), socket[1] == established
}

// ownerByProc works on every kernel, but reads through all of the machine's sockets.
func ownerByProc(from, to *net.TCPAddr) (uid int, ok bool) {
	table, err := os.Open("/proc/net/tcp")
	if err != nil {
		return 0, false
	}
	defer table.Close()
	wanted := fmt.Sprintf(": %08X:%04X %08X:%04X %02X ",
		binary.NativeEndian.Uint32(from.IP.To4()), from.Port, binary.NativeEndian.Uint32(to.IP.To4()), to.Port, established)
	for lines := bufio.NewScanner(table); lines.Scan(); {
		if _, rest, found := strings.Cut(lines.Text(), wanted); found {
			if columns := strings.Fields(rest); len(columns) > 3 {
				uid, err := strconv.Atoi(columns[3])
				return uid, err == nil
			}
		}
	}
	return 0, false
}
