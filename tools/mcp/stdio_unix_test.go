//go:build unix

package mcp

import (
	"io"
	"os"
	"syscall"
	"testing"
	"time"
)

func TestCloseKillsServerChildren(t *testing.T) {
	f := newManagerFixture(t, newStdioConfig("plain"))
	if err := syscall.Mkfifo(f.env.Dir+"/alive", 0o600); err != nil {
		t.Fatal(err)
	}
	f.mustCallTool("spawn", "")
	fifo, err := os.Open(f.env.Dir + "/alive")
	if err != nil {
		t.Fatal(err)
	}
	defer fifo.Close()
	f.Close()
	_ = fifo.SetReadDeadline(time.Now().Add(20 * time.Second))
	if _, err := io.ReadAll(fifo); err != nil || len(f.failures) > 0 {
		t.Errorf("the child is still running: %v", err)
	}
}
