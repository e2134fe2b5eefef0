package tools

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
)

func TestWebSearchFormatsResultsAndRedactsAPIKey(t *testing.T) {
	fixture := newToolFixture(t)
	endpoint := fixture.startServer(func(w http.ResponseWriter, r *http.Request) {
		var body webSearchParams
		_ = json.NewDecoder(r.Body).Decode(&body)
		switch authorization := r.Header.Get("Authorization"); {
		case authorization != "Bearer good-key" || r.Method != http.MethodPost:
			w.WriteHeader(http.StatusUnauthorized)
		case body.Query == "more":
			http.Error(w, authorization+" is over its limit", http.StatusTooManyRequests)
		default:
			fmt.Fprintf(w, `{"results":[{"title":"T","url":"https://example.com","content":%q,"score":1}]}`, body.Query)
		}
	})
	fixture.assertEqual(fixture.mustCall(NewWebSearchTool("good-key", endpoint), webSearchParams{"q"}).Text, "T\nhttps://example.com\nq")
	fixture.assertCallFails(NewWebSearchTool("bad-key", endpoint), webSearchParams{"q"}, "TAVILY_API_KEY")
	fixture.assertCallFails(NewWebSearchTool("good-key", endpoint), webSearchParams{"more"}, "429", "Bearer [key] is over")
}
