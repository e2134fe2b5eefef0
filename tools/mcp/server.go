package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gantry/config"
	"gantry/tools"
)

const maxTools = 1000 // the maximum number of tools of one server

// server is a configured server. runConnectionLoop owns its connection.
type server struct {
	manager      *Manager
	name, prefix string
	config       config.MCPServer

	firstAttemptDone     chan struct{}                // closed when the first start has succeeded or failed
	toolsChanged         chan struct{}                // signaled by a tools/list_changed notification
	connectionRequests   chan chan<- connectionResult // acquireConnection sends the channel on which it expects the connection
	slowStartWarningOnce sync.Once

	mu     sync.Mutex
	status ServerStatus
	tools  []tools.Tool // retained after the server exits, since a call restarts it
}

type connectionResult struct {
	*connection
	err error
}

func newServer(manager *Manager, name, prefix string, serverConfig config.MCPServer) *server {
	return &server{
		manager: manager, name: name, prefix: prefix, config: serverConfig, status: ServerStatus{Name: name, State: Starting},
		firstAttemptDone: make(chan struct{}), toolsChanged: make(chan struct{}, 1), connectionRequests: make(chan chan<- connectionResult),
	}
}

func (s *server) getSnapshot() (ServerStatus, []tools.Tool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status, s.tools
}

func (s *server) setState(state State, message string) {
	s.mu.Lock()
	s.status.State, s.status.FailureReason = state, message
	s.mu.Unlock()
	if message != "" {
		s.manager.reportFailure(s.name, message)
	}
}

func (s *server) runConnectionLoop() {
	conn, err := s.startConnection()
	close(s.firstAttemptDone)
	for {
		if err == nil {
			s.serveConnection(conn)
		}
		select {
		case replyChan := <-s.connectionRequests:
			conn, err = s.startConnection()
			replyChan <- connectionResult{conn, err}
		case <-s.manager.ctx.Done():
			return
		}
	}
}

func (s *server) startConnection() (*connection, error) {
	s.setState(Starting, "")
	ctx, cancel := context.WithTimeout(s.manager.ctx, startTimeout)
	defer cancel()
	conn, err := s.connectWithFallback(ctx)
	if err == nil {
		if err = s.refreshTools(ctx, conn); err != nil {
			conn.Close()
		}
	}
	if err != nil {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("no response within %v", startTimeout)
		}
		message := "did not start: " + conn.describeError(err)
		s.setState(Failed, message)
		return nil, errors.New(message)
	}
	s.setState(Ready, "")
	return conn, nil
}

// serveConnection answers connectionRequests until conn or the manager closes.
func (s *server) serveConnection(conn *connection) {
	sessionDone := make(chan error, 1)
	go func() { sessionDone <- conn.session.Wait() }()
	for {
		select {
		case replyChan := <-s.connectionRequests:
			replyChan <- connectionResult{connection: conn}
		case <-s.toolsChanged:
			ctx, cancel := context.WithTimeout(s.manager.ctx, defaultStartupWaitTimeout)
			if err := s.refreshTools(ctx, conn); err != nil {
				s.manager.reportFailure(s.name, "did not list its new tools: "+conn.describeError(err))
			}
			cancel()
		case err := <-sessionDone:
			conn.Close()
			s.setState(Failed, "disconnected: "+conn.describeError(err))
			return
		case <-s.manager.ctx.Done():
			conn.Close()
			return
		}
	}
}

func (s *server) refreshTools(ctx context.Context, conn *connection) error {
	if capabilities := conn.session.InitializeResult().Capabilities; capabilities != nil && capabilities.Tools == nil {
		return nil
	}
	toolsByName, toolCount := map[string]*sdk.Tool{}, 0
	for t, err := range conn.session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		toolCount++
		if toolCount > maxTools {
			return fmt.Errorf("it has more than %d tools", maxTools)
		}
		toolsByName[t.Name] = cmp.Or(toolsByName[t.Name], t) // of several tools with the same name, keep the first
	}
	originalNames := slices.Sorted(maps.Keys(toolsByName))
	toolNames := buildToolNames(s.prefix, originalNames)
	adaptedTools := make([]tools.Tool, len(toolNames))
	for i, name := range toolNames {
		adaptedTools[i] = s.adaptTool(name, toolsByName[originalNames[i]])
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tools, s.status.ToolNames = adaptedTools, toolNames
	return nil
}

// acquireConnection returns the connection, restarting the server if necessary.
func (s *server) acquireConnection(ctx context.Context) (*connection, error) {
	replyChan := make(chan connectionResult, 1)
	select {
	case s.connectionRequests <- replyChan:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	result := <-replyChan
	return result.connection, result.err
}
