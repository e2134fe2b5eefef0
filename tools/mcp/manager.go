// Package mcp provides the tools of Model Context Protocol servers. A server
// cannot block a session: each starts in the background, every wait has a
// timeout, and a server that exits is restarted by the next call to it.
package mcp

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"gantry/config"
	"gantry/tools"
)

const (
	defaultStartupWaitTimeout = 10 * time.Second // how long ListTools waits for starting servers
	startTimeout              = 2 * time.Minute  // long, because the first start may download the server
	defaultCallTimeout        = 2 * time.Minute  // the timeout of a tool call, unless the server's settings override it
)

// Options configures a Manager.
type Options struct {
	Dir       string   // the working directory of stdio servers
	SecretEnv []string // names of environment variables that servers do not inherit
	Version   string   // the client version sent to servers
	// ReportFailure, if set, is called from any goroutine when a server fails, and
	// must not block. message may contain server output.
	ReportFailure func(message string)
}

// State is the connection state of a server.
type State string

// The states of a server.
const (
	Starting State = "starting"
	Ready    State = "ready"
	Failed   State = "failed"
)

// ServerStatus describes a server.
type ServerStatus struct {
	Name          string
	State         State
	FailureReason string   // set if State is Failed
	ToolNames     []string // the names that the model and permission rules use; do not modify the slice
}

// Manager owns the server connections. It is safe for concurrent use.
type Manager struct {
	options     Options
	servers     []*server // sorted by name
	ctx         context.Context
	cancel      context.CancelFunc
	serverGroup sync.WaitGroup

	startupWaitTimeout time.Duration
	getStartupDeadline func() time.Time // returns the time of its first call plus startupWaitTimeout
}

// StartManager returns immediately and connects to configsByName in the background.
func StartManager(configsByName map[string]config.MCPServer, options Options) *Manager {
	m := &Manager{options: options, startupWaitTimeout: defaultStartupWaitTimeout}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.getStartupDeadline = sync.OnceValue(func() time.Time { return time.Now().Add(m.startupWaitTimeout) })
	serverNames := slices.Sorted(maps.Keys(configsByName))
	for i, prefix := range buildServerPrefixes(serverNames) {
		s := newServer(m, serverNames[i], prefix, configsByName[serverNames[i]])
		m.servers = append(m.servers, s)
		m.serverGroup.Go(s.runConnectionLoop)
	}
	return m
}

// ListTools returns the available tools, sorted by server and name. It waits for
// starting servers until 10 s after the first call, and omits those that are not ready.
func (m *Manager) ListTools(ctx context.Context) (allTools []tools.Tool) {
	waitCtx, cancel := context.WithDeadline(ctx, m.getStartupDeadline())
	defer cancel()
	for _, s := range m.servers {
		select {
		case <-s.firstAttemptDone:
		case <-waitCtx.Done():
		}
		status, serverTools := s.getSnapshot()
		if status.State == Starting && serverTools == nil && ctx.Err() == nil {
			s.slowStartWarningOnce.Do(func() { m.reportFailure(s.name, "is still starting: its tools are unavailable until it responds") })
		}
		allTools = append(allTools, serverTools...)
	}
	return allTools
}

// ListStatuses returns the status of each server, sorted by name.
func (m *Manager) ListStatuses() (statuses []ServerStatus) {
	for _, s := range m.servers {
		status, _ := s.getSnapshot()
		statuses = append(statuses, status)
	}
	return statuses
}

// Close closes the connections and waits for the server processes to exit.
func (m *Manager) Close() {
	m.cancel()
	m.serverGroup.Wait()
}

func (m *Manager) reportFailure(name, message string) {
	if m.options.ReportFailure != nil && m.ctx.Err() == nil {
		m.options.ReportFailure(fmt.Sprintf("MCP server %s %s", name, message))
	}
}
