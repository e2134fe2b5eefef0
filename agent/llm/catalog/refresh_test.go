package catalog

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"gantry/agent/modelinfo"
)

func assertErrorContains(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("the error is %v, expected one with %q", err, expected)
	}
}

func TestRefreshCountsChanges(t *testing.T) {
	cacheDir := t.TempDir()
	assertChanges := func(expected modelinfo.CatalogChanges, models ...string) {
		t.Helper()
		changes, err := storeDocument(formatDocument("xai", models...), cacheDir, getTestTime())
		assertEqual(t, "error", err, nil)
		expected.Date, expected.ModelCount = "2099-01-01", len(models)
		assertEqual(t, "changes", changes, expected)
	}
	modelA, modelB := formatUpstreamModel("a", 1), formatUpstreamModel("b", 1)
	assertChanges(modelinfo.CatalogChanges{AddedCount: 2}, modelA, modelB)
	assertChanges(modelinfo.CatalogChanges{}, modelA, modelB)
	assertChanges(modelinfo.CatalogChanges{RepricedCount: 1, UpdatedCount: 1}, formatUpstreamModel("a", 2), strings.Replace(modelB, "8000", "9000", 1))
	assertEqual(t, "price", describeInputPrice(Open(cacheDir), "xai/a"), "2")
}

func TestInvalidDownloadKeepsStoredCatalog(t *testing.T) {
	cacheDir := t.TempDir()
	_, err := storeDocument(formatDocument("xai", formatUpstreamModel("a", 1)), cacheDir, getTestTime())
	assertEqual(t, "error", err, nil)
	document := string(formatDocument("xai", formatUpstreamModel("a", 2)))
	for text, expectedError := range map[string]string{
		"<html>Sign in</html>":     "not a complete JSON object",
		document[:len(document)-1]: "not a complete JSON object",
		"null":                     "0 of 0",
		`{"openai":{"models":{}}}`: "0 of 0",
		strings.Replace(document, "cost", "pricing", 1): "0 of 1",
		strings.Replace(document, "2099", "2020", 1):    "data of 2020-01-01 is older than the built-in data",
	} {
		_, err := storeDocument([]byte(text), cacheDir, getTestTime())
		assertErrorContains(t, err, expectedError)
		assertEqual(t, "price after "+text, describeInputPrice(Open(cacheDir), "xai/a"), "1")
	}
}

func TestDownloadErrorsOmitCredentials(t *testing.T) {
	otherServer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer otherServer.Close()
	mux := http.NewServeMux()
	mux.Handle("/redirect", http.RedirectHandler(otherServer.URL, http.StatusFound))
	mux.HandleFunc("/large", func(w http.ResponseWriter, _ *http.Request) {
		chunk := make([]byte, 1<<20)
		for range maxDownloadBytes>>20 + 1 {
			_, _ = w.Write(chunk)
		}
	})
	mux.HandleFunc("/truncated", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "{}")
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	for sourceURL, expectedError := range map[string]string{
		server.URL + "/missing":   "HTTP status 404",
		server.URL + "/redirect":  "redirects to " + otherServer.URL,
		server.URL + "/large":     "exceeds 64 MiB",
		server.URL + "/truncated": "unexpected EOF",
		"api.json":                "must start with http://",
	} {
		_, err := Download(t.Context(), sourceURL+"?token=mirror-secret")
		assertErrorContains(t, err, expectedError)
		if err != nil && strings.Contains(err.Error(), "mirror-secret") {
			t.Errorf("the error contains the token: %v", err)
		}
	}
}

// stalledTransport never responds.
type stalledTransport struct{}

func (stalledTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	<-request.Context().Done()
	return nil, request.Context().Err()
}

func TestDownloadTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := downloadWithTransport(t.Context(), "http://127.0.0.1/api.json", stalledTransport{})
		assertErrorContains(t, err, "did not finish in 60 seconds")
	})
}
