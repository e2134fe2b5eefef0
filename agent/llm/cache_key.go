package llm

import (
	"context"
	"net/http"
)

type cacheKeyContextKey struct{}

// withCacheKey returns a context that carries the conversation's cache key, for
// setCacheKeyHeader.
func withCacheKey(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, cacheKeyContextKey{}, key)
}

// setCacheKeyHeader sets the header that routes a conversation's requests to the
// server that has cached its prefix. name is empty if the provider has no such header.
func setCacheKeyHeader(req *http.Request, name string) {
	if key, _ := req.Context().Value(cacheKeyContextKey{}).(string); name != "" && key != "" {
		req.Header.Set(name, key)
	}
}
