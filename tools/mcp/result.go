package mcp

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gantry/tools"
	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
)

const maxImages = 8

func convertResult(env *tools.Env, response *sdk.CallToolResult) toolcall.Result {
	result := toolcall.Result{IsFailure: response.IsError}
	var parts []string
	for _, content := range response.Content {
		parts = append(parts, convertContent(content, &result))
	}
	// The protocol requires any text content to duplicate the structured content.
	hasText := slices.ContainsFunc(response.Content, func(c sdk.Content) bool { _, ok := c.(*sdk.TextContent); return ok })
	if response.StructuredContent != nil && !hasText {
		parts = append(parts, string(encodeJSON(response.StructuredContent)))
	}
	text := env.Redactor.RedactString(cmp.Or(strings.Join(parts, "\n"), "[no content]")) // redact first, since truncation could split a secret
	result.Text = env.TruncateResult(text)
	firstLine, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	result.Summary = textfmt.TruncateWithEllipsis(firstLine, 60)
	if !result.IsFailure && result.Summary != strings.TrimSpace(text) {
		result.Summary = fmt.Sprintf("%d bytes", len(text))
	}
	return result
}

// convertContent returns the text of content, and adds its image to result.
func convertContent(content sdk.Content, result *toolcall.Result) string {
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ImageContent:
		return attachData(c.Data, result)
	case *sdk.AudioContent:
		return attachData(c.Data, result)
	case *sdk.ResourceLink:
		return strings.TrimSpace(fmt.Sprintf("[resource %s: %s] %s", c.URI, c.Name, c.Description))
	case *sdk.EmbeddedResource:
		if r := c.Resource; r != nil && r.Blob != nil {
			return fmt.Sprintf("[resource %s]\n%s", r.URI, attachData(r.Blob, result))
		} else if r != nil {
			return fmt.Sprintf("[resource %s]\n%s", r.URI, r.Text)
		}
	}
	return "[unknown content type, omitted]"
}

// attachData returns text for data, and adds an image to result. It detects the
// media type, since a provider rejects a request with a mislabeled image.
func attachData(data []byte, result *toolcall.Result) string {
	switch contentType := http.DetectContentType(data); {
	case strings.HasPrefix(contentType, "text/"):
		return strings.ToValidUTF8(string(data), "\uFFFD")
	case !strings.HasPrefix(contentType, "image/"), len(result.Images) == maxImages:
		return fmt.Sprintf("[%s of %d bytes, omitted]", contentType, len(data))
	}
	imageResult, err := tools.NewImageResult(data, int64(len(data)))
	if err != nil {
		return fmt.Sprintf("[Omitted: %v]", err)
	}
	result.Images = append(result.Images, imageResult.Images...)
	return imageResult.Text
}
