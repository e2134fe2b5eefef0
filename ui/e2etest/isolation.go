package e2etest

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
)

// BlockingProxy is an HTTP proxy on loopback that forwards no request. Go's
// HTTP client bypasses proxies for loopback, so mock servers remain reachable.
type BlockingProxy struct {
	server      *httptest.Server
	blockedHost atomic.Pointer[string] // the target of the latest request; nil if there was none
}

// StartBlockingProxy returns a running proxy, which the caller must close.
func StartBlockingProxy() *BlockingProxy {
	proxy := &BlockingProxy{}
	proxy.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		proxy.blockedHost.Store(new(r.Host))
		http.Error(w, "tests may contact only loopback", http.StatusForbidden)
	}))
	return proxy
}

// ListVariables returns the NAME=VALUE entries that route requests through p.
func (p *BlockingProxy) ListVariables() []string {
	return []string{"HTTP_PROXY=" + p.server.URL, "HTTPS_PROXY=" + p.server.URL, "NO_PROXY=", "no_proxy="}
}

// Close stops p, and returns an error if p received a request.
func (p *BlockingProxy) Close() error {
	p.server.Close()
	if host := p.blockedHost.Load(); host != nil {
		return fmt.Errorf("a test tried to contact %s; set the provider's base_url to a mock server", *host)
	}
	return nil
}

// createCloudCLIStubs creates dir with scripts that fail in place of the clouds'
// command-line tools, which use the developer's account and the network.
func createCloudCLIStubs(dir string) error {
	const script = "#!/bin/sh\necho 'tests must not run a real cloud CLI' >&2\nexit 127\n"
	err := os.Mkdir(dir, 0o700)
	for _, name := range []string{"gcloud", "az", "aws"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700))
	}
	return err
}
