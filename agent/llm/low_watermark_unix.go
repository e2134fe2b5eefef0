//go:build unix

package llm

import (
	"net"
	"syscall"
)

// setLowWatermark makes the socket readable only once byteCount bytes arrive.
func (c *pacedConn) setLowWatermark(byteCount int) {
	if rawConn, err := c.Conn.(*net.TCPConn).SyscallConn(); err == nil {
		// This fails on a closed socket; the next Read reports that error.
		_ = rawConn.Control(func(fd uintptr) {
			_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, byteCount)
		})
	}
}
