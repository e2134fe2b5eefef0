package tools

import (
	"bytes"
	"fmt"
	"image"
	_ "image/gif" // registers the format for image.DecodeConfig
	_ "image/jpeg"
	_ "image/png"
	"net/http"
	"os"
	"slices"

	_ "golang.org/x/image/webp"

	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
)

// The image limits of the strictest provider. An image remains in the
// conversation, so one that is rejected would fail every later request.
const (
	// maxImageBytes is the largest size in bytes whose base64 encoding fits in 5 MB.
	maxImageBytes     = 5 << 20 / 4 * 3
	maxImageDimension = 8000 // maximum width and height, in pixels
)

func (e *Env) readImage(file *os.File, byteCount int64) (result toolcall.Result, err error) {
	data := make([]byte, min(byteCount, maxImageBytes+1))
	if _, err = file.ReadAt(data, 0); err == nil {
		result, err = NewImageResult(data, byteCount)
	}
	if err != nil {
		return toolcall.Result{}, e.wrapFileError("read", file.Name(), err)
	}
	return result, nil
}

// NewImageResult returns the result for an image of byteCount bytes, or an error if it is
// unsupported. data may be a prefix if byteCount exceeds maxImageBytes.
func NewImageResult(data []byte, byteCount int64) (toolcall.Result, error) {
	mediaType := http.DetectContentType(data)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType) {
		return toolcall.Result{}, fmt.Errorf("the content is binary (%s, %s), not text or an image; inspect it with a command", mediaType, textfmt.FormatSize(byteCount))
	}
	if byteCount > maxImageBytes {
		return toolcall.Result{}, fmt.Errorf("the image has %s and the limit is %s; make a smaller copy", textfmt.FormatSize(byteCount), textfmt.FormatSize(maxImageBytes))
	}
	if config, _, err := image.DecodeConfig(bytes.NewReader(data)); err == nil && max(config.Width, config.Height) > maxImageDimension {
		return toolcall.Result{}, fmt.Errorf("the image has %d by %d pixels and the limit is %d per side; downscale or split the image", config.Width, config.Height, maxImageDimension)
	}
	summary := mediaType + ", " + textfmt.FormatSize(byteCount)
	return toolcall.Result{Text: "[" + summary + "]", Summary: summary, Images: []toolcall.Image{{MediaType: mediaType, Data: data}}}, nil
}
