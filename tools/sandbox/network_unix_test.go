//go:build unix

package sandbox_test

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"syscall"
	"testing"

	"gantry/tools/shell"
)

// dialAddress connects to address, in a subprocess of the test. For the network
// "loopback", it tests the connections that must work inside the sandbox.
func dialAddress(network, address string) error {
	if network == "loopback" {
		if _, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0); err != nil {
			return err
		}
		server, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		network, address = "tcp", server.Addr().String()
	}
	if network == "pair" {
		socketFDs, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_DGRAM, 0)
		if err != nil {
			return err
		}
		return syscall.Connect(socketFDs[0], &syscall.SockaddrUnix{Name: address})
	}
	_, err := net.Dial(network, address)
	return err
}

func TestSandboxCannotConnectToHostServers(t *testing.T) {
	executablePath, _ := os.Executable()
	r := newSandboxedRunner(t, shell.Options{ReadOnlyPaths: []string{executablePath}})
	t.Chdir(r.root)
	tcpListener, tcpErr := net.Listen("tcp", "127.0.0.1:0")
	unixListener, unixErr := net.Listen("unix", "stream")
	datagramConn, datagramErr := net.ListenPacket("unixgram", "datagram")
	if tcpErr != nil || unixErr != nil || datagramErr != nil {
		t.Fatal(tcpErr, unixErr, datagramErr)
	}
	defer tcpListener.Close()
	defer unixListener.Close()
	defer datagramConn.Close()
	canConnect := func(network, address string, isSandboxed bool) bool {
		script := fmt.Sprintf("GANTRY_TEST_DIAL=%s '%s' %s", network, executablePath, address)
		return mustSucceed(t, r, shell.Command{Script: script, IsSandboxed: isSandboxed}).Stdout.Text == "<nil>"
	}
	for network, address := range map[string]string{"tcp": tcpListener.Addr().String(), "unix": "stream", "pair": "datagram"} {
		if canConnectUnsandboxed, canConnectSandboxed := canConnect(network, address, false), canConnect(network, address, true); !canConnectUnsandboxed || canConnectSandboxed {
			t.Errorf("%s connects outside: %v, inside: %v", network, canConnectUnsandboxed, canConnectSandboxed)
		}
	}
	if runtime.GOOS == "linux" && !canConnect("loopback", "127.0.0.1:0", true) {
		t.Error("socketpair or the sandbox's loopback does not work")
	}
}
