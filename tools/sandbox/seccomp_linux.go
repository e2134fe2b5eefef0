package sandbox

import (
	"encoding/binary"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

func openSeccompFilter(hasBroker bool) (*os.File, error) {
	arch, isSupported := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !isSupported {
		return nil, fmt.Errorf("the seccomp filter supports amd64 and arm64, not %s", runtime.GOARCH)
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if err := binary.Write(w, binary.NativeEndian, buildSeccompFilter(arch, hasBroker)); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Offsets in struct seccomp_data.
const syscallOffset, archOffset, firstArgOffset, secondArgOffset, thirdArgOffset = 0, 4, 16, 24, 32

// buildSeccompFilter returns a filter for calls that namespaces and mounts do
// not restrict: Unix sockets (any visible path), vsock (the hypervisor) and
// keyctl (the user's keyring). hasBroker allows connection-oriented Unix
// sockets.
func buildSeccompFilter(arch uint32, hasBroker bool) []unix.SockFilter {
	const (
		firstX32Syscall = 1 << 30
		socketTypeMask  = 0xf

		allowAction       = unix.SECCOMP_RET_ALLOW
		denyAction        = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
		unsupportedAction = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	)
	var program bpfProgram
	// Reject other ABIs, because their system call numbers differ.
	program.loadWord(archOffset)
	program.addInstruction(unix.BPF_JMP|unix.BPF_JEQ, arch, 1, 0)
	program.returnAction(unsupportedAction)
	program.loadWord(syscallOffset)
	program.addInstruction(unix.BPF_JMP|unix.BPF_JGE, firstX32Syscall, 0, 1)
	program.returnAction(unsupportedAction)
	// Disable io_uring, which creates sockets without socket(2), and the keyring.
	program.returnIfEqual(unsupportedAction, unix.SYS_IO_URING_SETUP, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY)
	// Deny datagram sockets, which can send to any path without connect(2).
	allowOnlyStreams := func() {
		program.loadWord(secondArgOffset)
		program.addInstruction(unix.BPF_ALU|unix.BPF_AND, socketTypeMask, 0, 0)
		program.returnIfEqual(allowAction, unix.SOCK_STREAM, unix.SOCK_SEQPACKET)
		program.returnAction(denyAction)
	}
	program.addConditional(unix.SYS_SOCKETPAIR, allowOnlyStreams)
	program.addConditional(unix.SYS_SOCKET, func() {
		program.loadWord(firstArgOffset)
		program.returnIfEqual(allowAction, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK)
		if hasBroker {
			program.addConditional(unix.AF_UNIX, allowOnlyStreams)
		}
		program.returnAction(denyAction)
	})
	// Deny new seccomp listeners: a command that outlives the broker could
	// otherwise install its own and allow any connect(2).
	program.addConditional(unix.SYS_SECCOMP, func() {
		program.loadWord(secondArgOffset)
		program.addInstruction(unix.BPF_ALU|unix.BPF_AND, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, 0, 0)
		program.returnIfEqual(allowAction, 0)
		program.returnAction(denyAction)
	})
	// A hidden dotenv file is a device, so `cp -a` calls mknodat(2) for it. Fail
	// with EACCES, the same errno as opening the file.
	program.addConditional(unix.SYS_MKNODAT, func() {
		program.loadWord(thirdArgOffset)
		program.addInstruction(unix.BPF_ALU|unix.BPF_AND, unix.S_IFMT, 0, 0)
		program.returnIfEqual(unix.SECCOMP_RET_ERRNO|uint32(unix.EACCES), unix.S_IFCHR)
		program.returnAction(allowAction)
	})
	program.returnAction(allowAction)
	return program
}

// bpfProgram is a classic BPF program. It uses only the accumulator.
type bpfProgram []unix.SockFilter

func (p *bpfProgram) addInstruction(opcode uint16, operand uint32, trueJumpOffset, falseJumpOffset uint8) {
	*p = append(*p, unix.SockFilter{Code: opcode, K: operand, Jt: trueJumpOffset, Jf: falseJumpOffset})
}

func (p *bpfProgram) loadWord(byteOffset uint32) {
	p.addInstruction(unix.BPF_LD|unix.BPF_W|unix.BPF_ABS, byteOffset, 0, 0)
}
func (p *bpfProgram) returnAction(action uint32) { p.addInstruction(unix.BPF_RET, action, 0, 0) }

// addConditional runs addBody's instructions only if the accumulator is value.
func (p *bpfProgram) addConditional(value uint32, addBody func()) {
	p.addInstruction(unix.BPF_JMP|unix.BPF_JEQ, value, 0, 0)
	bodyIndex := len(*p)
	addBody()
	(*p)[bodyIndex-1].Jf = uint8(len(*p) - bodyIndex)
}

func (p *bpfProgram) returnIfEqual(action uint32, values ...uint32) {
	for _, value := range values {
		p.addConditional(value, func() { p.returnAction(action) })
	}
}
