package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// TavilyEndpoint is the URL of Tavily's search API.
const TavilyEndpoint = "https://api.tavily.com/search"

// TavilyClient is a client for the Tavily search API.
type TavilyClient struct{ APIKey, Endpoint string }

// SearchResult is one page that matches a query.
type SearchResult struct {
	Title   string `json:"title"`
	URL     string `json:"url"`
	Content string `json:"content"`
}

// Search returns the top-ranked pages for query.
func (c TavilyClient) Search(ctx context.Context, query string) ([]SearchResult, error) {
	ctx, cancel := withRequestTimeout(ctx)
	defer cancel()
	requestBody, _ := json.Marshal(struct {
		Query      string `json:"query"`
		MaxResults int    `json:"max_results"`
	}{query, 8})
	header := http.Header{"Authorization": {"Bearer " + c.APIKey}, "Content-Type": {"application/json"}}
	resp, err := sendRequest(ctx, http.MethodPost, c.Endpoint, header, bytes.NewReader(requestBody))
	switch {
	case err != nil:
		return nil, err
	case resp.StatusCode == http.StatusUnauthorized:
		return nil, fmt.Errorf("the API returned %s; the user must check TAVILY_API_KEY", resp.Status)
	case resp.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("the API returned %s: %.300s", resp.Status, strings.ReplaceAll(string(resp.content), c.APIKey, "[key]"))
	}
	var payload struct {
		Results []SearchResult `json:"results"`
	}
	if err := json.Unmarshal(resp.content, &payload); err != nil {
		return nil, fmt.Errorf("invalid search API response: %w", err)
	}
	return payload.Results, nil
}
