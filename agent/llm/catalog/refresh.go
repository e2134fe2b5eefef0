package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	"gantry/agent/modelinfo"
	"gantry/config"
)

const (
	// URLVariable is the environment variable that replaces the URL of models.dev.
	URLVariable = "GANTRY_MODELS_URL"

	defaultURL       = "https://models.dev/api.json"
	downloadTimeout  = time.Minute
	maxDownloadBytes = 64 << 20
	maxRedirectCount = 5
)

// GetSourceURL returns the URL of api.json.
func GetSourceURL(getenv func(string) string) string {
	return cmp.Or(strings.TrimSpace(getenv(URLVariable)), defaultURL)
}

// Refresh downloads api.json from sourceURL, and replaces the catalog in
// cacheDir. On error, the stored catalog is unchanged.
func Refresh(ctx context.Context, sourceURL, cacheDir string) (modelinfo.CatalogChanges, error) {
	document, err := Download(ctx, sourceURL)
	if err != nil {
		return modelinfo.CatalogChanges{}, err
	}
	return storeDocument(document, cacheDir, time.Now())
}

func storeDocument(document []byte, cacheDir string, now time.Time) (modelinfo.CatalogChanges, error) {
	downloadedSnapshot, err := convertDocument(document, now)
	if err != nil {
		return modelinfo.CatalogChanges{}, err
	}
	if embeddedDate := getEmbeddedSnapshot().date; downloadedSnapshot.date < embeddedDate {
		return modelinfo.CatalogChanges{}, fmt.Errorf("the downloaded data of %s is older than the built-in data of %s", downloadedSnapshot.date, embeddedDate)
	}
	changes := computeChanges(Open(cacheDir), downloadedSnapshot)
	if err := config.WriteFileAtomic(getCachePath(cacheDir), downloadedSnapshot.encodeSnapshot(), 0o600); err != nil {
		return modelinfo.CatalogChanges{}, err
	}
	return changes, nil
}

func computeChanges(currentCatalog Catalog, downloadedSnapshot snapshot) modelinfo.CatalogChanges {
	changes := modelinfo.CatalogChanges{Date: downloadedSnapshot.date}
	for line := range strings.Lines(downloadedSnapshot.lines) {
		provider, _, _ := strings.Cut(line, "/")
		model, _ := parseLine(line)
		changes.ModelCount++
		switch previousModel, found := currentCatalog.findExactModel(provider, model.ID); {
		case !found:
			changes.AddedCount++
		case !reflect.DeepEqual(previousModel.Price, model.Price):
			changes.RepricedCount++
		case formatLine(provider, previousModel) != line:
			changes.UpdatedCount++
		}
	}
	return changes
}

// Download returns the content at sourceURL. Its errors name only the host,
// because the rest of a mirror's URL may contain a credential.
func Download(ctx context.Context, sourceURL string) ([]byte, error) {
	return downloadWithTransport(ctx, sourceURL, &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true})
}

func downloadWithTransport(ctx context.Context, sourceURL string, transport http.RoundTripper) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, downloadTimeout, fmt.Errorf("the download did not finish in %.0f seconds", downloadTimeout.Seconds()))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, sourceURL, nil)
	if err != nil || request.URL.Hostname() == "" || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return nil, errors.New("the URL must start with http:// or https:// and have a host")
	}
	request.Header.Set("User-Agent", "gantry")
	document, err := readResponse(&http.Client{Transport: transport, CheckRedirect: checkRedirect}, request)
	if err == nil {
		return document, nil
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	return nil, fmt.Errorf("%s: %w", request.URL.Host, cmp.Or(context.Cause(ctx), err))
}

func checkRedirect(request *http.Request, previousRequests []*http.Request) error {
	if originalURL := previousRequests[0].URL; request.URL.Scheme != originalURL.Scheme || request.URL.Host != originalURL.Host || len(previousRequests) > maxRedirectCount {
		return fmt.Errorf("the server redirects to %s://%s, which gantry does not follow", request.URL.Scheme, request.URL.Host)
	}
	return nil
}

func readResponse(client *http.Client, request *http.Request) ([]byte, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server returned HTTP status %d", response.StatusCode)
	}
	document, err := io.ReadAll(io.LimitReader(response.Body, maxDownloadBytes+1))
	if len(document) > maxDownloadBytes {
		return nil, fmt.Errorf("the response exceeds %d MiB", maxDownloadBytes>>20)
	}
	return document, err
}
