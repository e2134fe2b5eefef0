package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
	"gantry/tools/web"
)

type webSearchParams struct {
	Query string `json:"query"`
}

// NewWebSearchTool returns the search tool. endpoint defaults to web.TavilyEndpoint.
func NewWebSearchTool(apiKey, endpoint string) Tool {
	tavilyClient := web.TavilyClient{APIKey: apiKey, Endpoint: cmp.Or(endpoint, web.TavilyEndpoint)}
	metadata := toolcall.Metadata{
		Name: "web_search", Effect: toolcall.EffectWeb,
		Verb: "Search the web", ProgressVerb: "Searching for", IsParallel: true,
	}
	tool := Define(metadata, "Search the web: titles, URLs and excerpts.",
		func(_ context.Context, env *Env, params webSearchParams) (*Action, error) {
			if strings.TrimSpace(params.Query) == "" {
				return nil, errors.New("query is empty")
			}
			return &Action{
				Intent: toolcall.Intent{Target: textfmt.TruncateToFirstLine(params.Query, toolcall.MaxTargetBytes), URL: tavilyClient.Endpoint, Detail: params.Query},
				Run: func(ctx context.Context, _ RunOptions) (toolcall.Result, error) {
					results, err := tavilyClient.Search(ctx, params.Query)
					if err != nil {
						return toolcall.Result{}, fmt.Errorf("cannot search: %w", err)
					}
					return toolcall.Result{Text: formatSearchResults(results, env.getContentBudget()), Summary: textfmt.FormatCount(len(results), "result")}, nil
				},
			}, nil
		})
	tool.Configure = func(*Tool, *Env) bool { return apiKey != "" }
	return tool
}

func formatSearchResults(results []web.SearchResult, maxBytes int) string {
	entries := make([]string, len(results))
	for i, result := range results {
		entries[i] = textfmt.TruncateWithEllipsis(result.Title+"\n"+result.URL+"\n"+result.Content, maxBytes/len(results))
	}
	return cmp.Or(strings.Join(entries, "\n\n"), "No results.")
}
