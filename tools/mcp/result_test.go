package mcp

import (
	"bytes"
	"image"
	"image/gif"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gantry/tools"
)

// An oversized image would make the provider reject every later request.
func TestOversizedImageIsOmitted(t *testing.T) {
	var gifData bytes.Buffer
	if err := gif.Encode(&gifData, image.NewGray(image.Rect(0, 0, 1, 8001)), nil); err != nil {
		t.Fatal(err)
	}
	actual := convertResult(&tools.Env{}, &sdk.CallToolResult{Content: []sdk.Content{&sdk.ImageContent{Data: gifData.Bytes()}}})
	if len(actual.Images) > 0 || !strings.Contains(actual.Text, "1 by 8001 pixels") {
		t.Errorf("got %d images and %q", len(actual.Images), actual.Text)
	}
}
