package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"gantry/tools/outputstore"
	"gantry/tools/pdftext"
	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
	"gantry/tools/web"
)

type downloadParams struct {
	URL string `json:"url"`
}

// NewDownloadURLTool returns the tool that fetches a web page.
func NewDownloadURLTool() Tool {
	metadata := toolcall.Metadata{
		Name: "download_url", Effect: toolcall.EffectWeb, RuleFamily: toolcall.FamilyWeb,
		Verb: "Fetch", ProgressVerb: "Fetching", ApprovalSubject: "this download", IsParallel: true,
	}
	return Define(metadata, "Fetch an http(s) URL. Returns HTML as Markdown.", prepareDownload)
}

func prepareDownload(_ context.Context, env *Env, params downloadParams) (*Action, error) {
	pageURL, err := url.Parse(strings.TrimSpace(params.URL))
	if err != nil || pageURL.Scheme != "http" && pageURL.Scheme != "https" || pageURL.Hostname() == "" {
		return nil, fmt.Errorf("%.200q is not an absolute URL that starts with http:// or https://", params.URL)
	}
	return &Action{
		Intent: toolcall.Intent{Target: pageURL.String(), URL: pageURL.String()},
		Run: func(ctx context.Context, _ RunOptions) (toolcall.Result, error) {
			return env.downloadPage(ctx, pageURL.String())
		},
	}, nil
}

func (e *Env) downloadPage(ctx context.Context, pageURL string) (toolcall.Result, error) {
	page, err := web.FetchPage(ctx, pageURL)
	if redirectErr, ok := errors.AsType[*web.RedirectError](err); ok {
		return toolcall.Result{
			Text:    fmt.Sprintf("Redirected to another host. To follow, call download_url with %s", textfmt.TruncateWithEllipsis(redirectErr.TargetURL, e.getContentBudget())),
			Summary: "redirect",
		}, nil
	}
	switch {
	case err != nil:
		return toolcall.Result{}, fmt.Errorf("cannot download: %w", err)
	case !page.IsSuccess:
		text := "The server returned " + page.Status + ".\n" + textfmt.TruncateWithEllipsis(e.Redactor.RedactString(page.Text), min(e.getContentBudget(), 2000))
		return toolcall.Result{Text: text, Summary: page.Status, IsFailure: true}, nil
	case pdftext.IsPDF(page.BinaryBody):
		page.Text, err = pdftext.ExtractText(ctx, bytes.NewReader(page.BinaryBody))
		if err != nil {
			return toolcall.Result{}, err
		}
	case page.BinaryBody != nil:
		return NewImageResult(page.BinaryBody, int64(len(page.BinaryBody)))
	case strings.TrimSpace(page.Text) == "":
		return toolcall.Result{Text: "[The page has no text. It may need JavaScript.]", Summary: "empty"}, nil
	}
	return toolcall.Result{Text: e.truncatePage(e.Redactor.RedactString(page.Text)), Summary: textfmt.FormatSize(int64(len(page.Text)))}, nil
}

// truncatePage returns the start and end of text if it exceeds the result
// limit, and saves the full text for read_file.
func (e *Env) truncatePage(text string) string {
	if len(text) <= e.getMaxResultBytes() {
		return text
	}
	text = textfmt.BreakLongLines(text, max(e.getContentBudget()/8, 16))
	head, tail := text[:e.getContentBudget()*3/4], text[len(text)-e.getContentBudget()/4:]
	head = head[:strings.LastIndexByte(head, '\n')+1]
	_, tail, _ = strings.Cut(tail, "\n")
	omittedSizeText := textfmt.FormatSize(int64(len(text) - len(head) - len(tail)))
	path, err := outputstore.SaveText(e.OutputDir, text)
	if err != nil {
		return fmt.Sprintf("%s[%s omitted, and could not be saved: %v]\n%s", head, omittedSizeText, err, tail)
	}
	return fmt.Sprintf("%s[%s omitted. The full page is in %s; continue with read_file and startLine=%d.]\n%s",
		head, omittedSizeText, path, strings.Count(head, "\n")+1, tail)
}
