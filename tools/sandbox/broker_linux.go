package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// broker performs connect(2) for sandboxed commands. It receives each call as a
// seccomp notification and repeats it with copies of the socket and the address,
// which the caller can no longer modify.
type broker struct {
	hostDir, sandboxDir string // the only directory with connectable sockets, on the host and in the sandbox
	threadRequests      chan func()
	listener            *os.File
	hasHandledCall      atomic.Bool // true once emulateConnect has validated a notification
}

// maxPendingConnects limits the threads that block in connect(2).
const maxPendingConnects = 256

// startBroker installs the seccomp filter and serves its notifications. It
// requires Linux 5.19, and fails if this process already has a listener.
func startBroker(hostDir, sandboxDir string) (*broker, error) {
	b := &broker{hostDir: hostDir, sandboxDir: sandboxDir, threadRequests: make(chan func())}
	go func() {
		runtime.LockOSThread() // never unlocked: a seccomp filter cannot be removed
		for runRequest := range b.threadRequests {
			runRequest()
		}
	}()
	if err := b.runOnFilterThread(b.installFilter); err != nil {
		b.Close()
		return nil, err
	}
	go b.serveNotifications()
	return b, nil
}

// installFilter installs the filter on this thread. Child processes inherit it.
func (b *broker) installFilter() error {
	var filter bpfProgram
	filter.loadWord(syscallOffset)
	filter.returnIfEqual(unix.SECCOMP_RET_USER_NOTIF, unix.SYS_CONNECT)
	filter.returnAction(unix.SECCOMP_RET_ALLOW)
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	err := unix.SetNonblock(int(fd), true) // so that Close unblocks serveNotifications
	b.listener = os.NewFile(fd, "seccomp")
	return err
}

// runOnFilterThread calls fn on the thread that has the seccomp filter.
func (b *broker) runOnFilterThread(fn func() error) error {
	errChan := make(chan error)
	b.threadRequests <- func() { errChan <- fn() }
	return <-errChan
}

func (b *broker) Close() {
	close(b.threadRequests)
	b.listener.Close()
}

// These types mirror the kernel's seccomp_notif and seccomp_notif_resp.
type (
	seccompNotification struct {
		id                               uint64
		threadID, _, _, _                uint32
		_                                uint64
		socketFD, address, addressLength uint64
		_                                [3]uint64
	}
	seccompResponse struct {
		id, _    uint64
		errno, _ int32
	}
)

func (b *broker) serveNotifications() {
	conn, _ := b.listener.SyscallConn() // fails only for a nil file
	semaphore := make(chan struct{}, maxPendingConnects)
	for conn.Read(isReadable) == nil {
		var notification seccompNotification
		if !b.sendIoctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&notification)) {
			continue // the process that called connect(2) has exited
		}
		semaphore <- struct{}{}
		go func() {
			response := seccompResponse{id: notification.id, errno: -int32(b.emulateConnect(notification))}
			b.sendIoctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response)) // fails if the process that called connect(2) has exited
			<-semaphore
		}()
	}
}

func isReadable(fd uintptr) bool {
	pollFDs := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(pollFDs, 0); !errors.Is(err, unix.EINTR) {
			return pollFDs[0].Revents&unix.POLLIN != 0
		}
	}
}

func (b *broker) sendIoctl(request uintptr, data unsafe.Pointer) (ok bool) {
	conn, _ := b.listener.SyscallConn()
	_ = conn.Control(func(fd uintptr) { // fails after Close
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(data))
		ok = errno == 0
	})
	return ok
}

// emulateConnect performs the connect(2) of notification and returns its errno.
// It checks only Unix socket paths: the network namespace confines the rest.
func (b *broker) emulateConnect(notification seccompNotification) unix.Errno {
	socketFD, address, err := notification.copyArguments()
	if err != nil {
		return unix.EPERM
	}
	defer unix.Close(socketFD)
	// If the caller has exited, its thread ID may have been reused.
	if !b.sendIoctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&notification.id)) {
		return unix.EPERM
	}
	b.hasHandledCall.Store(true)
	if familyBytes := address[:2]; binary.NativeEndian.Uint16(familyBytes) == unix.AF_UNIX && len(address) > 2 && address[2] != 0 {
		targetFD, errno := b.openSocket(notification, unix.ByteSliceToString(address[2:]))
		if errno != 0 {
			return errno
		}
		defer unix.Close(targetFD)
		address = fmt.Appendf(familyBytes, "/proc/self/fd/%d", targetFD)
	}
	_, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(socketFD), uintptr(unsafe.Pointer(&address[0])), uintptr(len(address)))
	return errno
}

func (n seccompNotification) copyArguments() (socketFD int, address []byte, err error) {
	addressBytes := int(int32(n.addressLength))
	if addressBytes < 2 || addressBytes > 128 { // the valid range is sizeof(sa_family_t) to sizeof(sockaddr_storage)
		return 0, nil, unix.EINVAL
	}
	address = make([]byte, addressBytes)
	localIovecs := []unix.Iovec{{Base: &address[0]}}
	localIovecs[0].SetLen(addressBytes)
	if _, err := unix.ProcessVMReadv(int(n.threadID), localIovecs, []unix.RemoteIovec{{Base: uintptr(n.address), Len: addressBytes}}, 0); err != nil {
		return 0, nil, err
	}
	procStatus, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.threadID))
	_, threadGroupText, _ := strings.Cut(string(procStatus), "\nTgid:")
	var pid int
	if _, err := fmt.Sscan(threadGroupText, &pid); err != nil {
		return 0, nil, err
	}
	pidFD, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return 0, nil, err
	}
	defer unix.Close(pidFD)
	socketFD, err = unix.PidfdGetfd(pidFD, int(int32(n.socketFD)), 0)
	return socketFD, address, err
}

// openSocket opens path beneath hostDir. It resolves path on the host, so that
// the caller's symbolic links and mounts cannot redirect it.
func (b *broker) openSocket(notification seccompNotification, path string) (int, unix.Errno) {
	if !filepath.IsAbs(path) {
		dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", notification.threadID))
		path = filepath.Join(dir, path)
	}
	name, isInside := strings.CutPrefix(filepath.Clean(path), b.sandboxDir+"/")
	if !isInside {
		return 0, unix.EPERM
	}
	dir, err := os.Open(b.hostDir)
	if err != nil {
		return 0, unix.EPERM
	}
	defer dir.Close()
	targetFD, err := unix.Openat2(int(dir.Fd()), name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH})
	switch {
	case err == nil:
		return targetFD, 0
	case errors.Is(err, unix.ENOENT): // keep ENOENT, since a client may retry until its server creates the socket
		return 0, unix.ENOENT
	}
	return 0, unix.EPERM
}
