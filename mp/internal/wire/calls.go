package wire

import (
	"runtime"
	"syscall"
	"unsafe"
)

// sys has the numbers of the system calls that package syscall lacks on some architecture.
// With golang.org/x/sys, a program could not be built where there is no network.
var sys, supported = map[string]struct{ memfdCreate, vmRead, vmWrite, sendTo, recvFrom, sendMsg, getSockOpt uintptr }{
	"386":     {356, 347, 348, 369, 371, 370, 365},
	"amd64":   {319, 310, 311, 44, 45, 46, 55},
	"arm":     {385, 376, 377, 290, 292, 296, 295},
	"arm64":   {279, 270, 271, 206, 207, 211, 209},
	"loong64": {279, 270, 271, 206, 207, 211, 209},
	"ppc64":   {360, 351, 352, 335, 337, 341, 340},
	"ppc64le": {360, 351, 352, 335, 337, 341, 340},
	"riscv64": {279, 270, 271, 206, 207, 211, 209},
	"s390x":   {350, 340, 341, 369, 371, 370, 365},
}[runtime.GOARCH]

func result(value, _ uintptr, errno syscall.Errno) (int, error) {
	if errno != 0 {
		return -1, errno
	}
	return int(value), nil
}

func memfdCreate() (int, error) {
	const closeOnExec = 1
	name := [...]byte{'m', 'p', 0}
	return result(syscall.Syscall(sys.memfdCreate, uintptr(unsafe.Pointer(&name)), closeOnExec, 0))
}

func affinity() (mask [128]byte) {
	_, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_GETAFFINITY, 0, uintptr(len(mask)), uintptr(unsafe.Pointer(&mask)))
	return mask
}

func tcpInfo(fd int) (info syscall.TCPInfo, ok bool) {
	size := uint32(syscall.SizeofTCPInfo)
	_, _, errno := syscall.Syscall6(sys.getSockOpt, uintptr(fd), syscall.IPPROTO_TCP, syscall.TCP_INFO, uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	return info, errno == 0
}
