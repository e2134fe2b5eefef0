// Package web fetches pages and search results with size and time limits. It
// follows redirects only within the requested host.
package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"

	"gantry/tools/pdftext"
	"gantry/tools/textfile"
)

const (
	maxBodyBytes     = 10 << 20 // maximum response body size in bytes, after decompression
	requestTimeout   = 30 * time.Second
	maxRedirectCount = 10
)

// RedirectError reports a redirect to another host, which needs its own approval.
type RedirectError struct{ TargetURL string }

func (e *RedirectError) Error() string { return "redirected to another host, " + e.TargetURL }

func withRequestTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, requestTimeout, fmt.Errorf("timed out after %s", requestTimeout))
}

// response is an HTTP response with its Body read into content and closed.
type response struct {
	*http.Response
	content []byte
}

func sendRequest(ctx context.Context, method, requestURL string, header http.Header, requestBody io.Reader) (response, error) {
	req, err := http.NewRequestWithContext(ctx, method, requestURL, requestBody)
	if err != nil {
		return response{}, err
	}
	req.Header = header
	req.Header.Set("User-Agent", "gantry")
	client := http.Client{CheckRedirect: checkRedirect}
	resp, err := client.Do(req)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return response{}, urlErr.Err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxBodyBytes+1))
	if len(body) > maxBodyBytes {
		err = fmt.Errorf("the body exceeds %d MB; save it to a file with a command", maxBodyBytes>>20)
	}
	resp.Status = strings.TrimSpace(fmt.Sprint(resp.StatusCode, " ", http.StatusText(resp.StatusCode)))
	return response{resp, body}, err
}

// checkRedirect rejects another host or port, and a downgrade from https to http.
func checkRedirect(req *http.Request, via []*http.Request) error {
	sourceURL, targetURL := via[len(via)-1].URL, req.URL
	if !strings.EqualFold(sourceURL.Host, targetURL.Host) || targetURL.Scheme != sourceURL.Scheme && targetURL.Scheme != "https" {
		return &RedirectError{TargetURL: targetURL.String()}
	}
	if len(via) > maxRedirectCount {
		return fmt.Errorf("exceeded %d redirects", maxRedirectCount)
	}
	return nil
}

// Page is a decoded HTTP response.
type Page struct {
	IsSuccess  bool
	Status     string // the status code and standard reason phrase, such as "404 Not Found"
	Text       string // the body as UTF-8, with HTML converted to Markdown
	BinaryBody []byte // the body, if it is not text
}

// FetchPage downloads pageURL. A cross-host redirect is a *RedirectError.
func FetchPage(ctx context.Context, pageURL string) (Page, error) {
	ctx, cancel := withRequestTimeout(ctx)
	defer cancel()
	header := http.Header{"Accept": {"text/markdown, text/html;q=0.9, */*;q=0.8"}}
	resp, err := sendRequest(ctx, http.MethodGet, pageURL, header, nil)
	if err != nil {
		return Page{}, err
	}
	page := Page{IsSuccess: resp.StatusCode/100 == 2, Status: resp.Status}
	mediaType := strings.ToLower(cmp.Or(resp.Header.Get("Content-Type"), http.DetectContentType(resp.content)))
	isHTML := strings.HasPrefix(mediaType, "text/html") || strings.HasPrefix(mediaType, "application/xhtml")
	text := resp.content
	// A guess is based on only 1,024 bytes, so valid UTF-8 overrides it.
	if encoding, _, isCertain := charset.DetermineEncoding(resp.content, mediaType); isCertain || !utf8.Valid(resp.content) {
		text, _ = encoding.NewDecoder().Bytes(resp.content)
	}
	if textfile.IsBinary(text) || pdftext.IsPDF(resp.content) {
		page.BinaryBody = resp.content
		return page, nil
	}
	page.Text = strings.TrimPrefix(string(text), "\uFEFF")
	if isHTML {
		page.Text, err = convertToMarkdown(ctx, page.Text, resp.Request.URL.String())
	}
	return page, err
}

// convertToMarkdown converts the HTML in source. It runs the converter, which
// cannot be canceled, in a goroutine so that it can return when ctx is done.
func convertToMarkdown(ctx context.Context, source, pageURL string) (string, error) {
	var markdown string
	done := make(chan error, 1)
	go func() {
		defer func() {
			if panicValue := recover(); panicValue != nil {
				done <- fmt.Errorf("cannot convert the HTML: %v", panicValue)
			}
		}()
		var err error
		markdown, err = newConverter().ConvertString(source, converter.WithDomain(pageURL))
		done <- err
	}()
	select {
	case err := <-done:
		return markdown, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func newConverter() *converter.Converter {
	c := converter.NewConverter(converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(),
		strikethrough.NewStrikethroughPlugin(),
		table.NewTablePlugin(
			table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal),
			table.WithNewlineBehavior(table.NewlineBehaviorPreserve),
		),
	))
	c.Register.TagType("svg", converter.TagTypeRemove, converter.PriorityStandard)
	c.Register.RendererFor("img", converter.TagTypeInline, skipInlineImage, converter.PriorityEarly)
	return c
}

// skipInlineImage omits an image with a data URL, which would fill the result.
func skipInlineImage(_ converter.Context, _ converter.Writer, n *html.Node) converter.RenderStatus {
	isInlineSource := func(attr html.Attribute) bool { return attr.Key == "src" && strings.HasPrefix(attr.Val, "data:") }
	if slices.ContainsFunc(n.Attr, isInlineSource) {
		return converter.RenderSuccess
	}
	return converter.RenderTryNext
}
