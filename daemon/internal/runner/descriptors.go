package runner

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// The descriptors of a child, after the standard three. A task's data passes through sockets,
// which take less of the kernel's time than pipes. A program's cannot: /dev/stdout would not open.
const (
	requestFD = 3 + iota
	replyFD
	taskInFD
	taskOutFD
	descriptors
)

// taskBuffer holds several parts of a file, so that its writer is woken less often.
const taskBuffer = 1 << 20

// connect makes one of a child's descriptors, and our end of it.
func connect(fd int) (ours, theirs *os.File, err error) {
	switch fd {
	case taskInFD, taskOutFD:
		return socketPair()
	case syscall.Stdin, requestFD:
		theirs, ours, err = os.Pipe()
	default:
		ours, theirs, err = os.Pipe()
	}
	return ours, theirs, err
}

func socketPair() (ours, theirs *os.File, err error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	// Closing our end must wake whoever waits on it.
	if err := unix.SetNonblock(ends[0], true); err != nil {
		return nil, nil, errors.Join(err, unix.Close(ends[0]), unix.Close(ends[1]))
	}
	for _, end := range ends {
		_ = unix.SetsockoptInt(end, unix.SOL_SOCKET, unix.SO_SNDBUF, taskBuffer) // A narrow one is only slower.
	}
	return os.NewFile(uintptr(ends[0]), "task"), os.NewFile(uintptr(ends[1]), "task"), nil
}
