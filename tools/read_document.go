package tools

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"strings"

	"gantry/tools/notebook"
	"gantry/tools/pdftext"
	"gantry/tools/textfile"
)

// document is the decoded text of a file. read_file and search_files both use
// it, so that their line numbers agree.
type document struct {
	textfile.Reader
	isConverted bool           // the text was extracted from a PDF or rendered from a notebook
	view        *notebook.View // nil unless the file is a notebook
}

// openDocument returns the text of the file at path, or textfile.ErrBinary. A
// PDF is treated as binary unless shouldExtractPDF is set.
func (e *Env) openDocument(ctx context.Context, path string, source *bufio.Reader, shouldExtractPDF bool) (document, error) {
	header, _ := source.Peek(8)
	switch {
	case pdftext.IsPDF(header) && !shouldExtractPDF:
		return document{}, textfile.ErrBinary
	case pdftext.IsPDF(header):
		text, err := pdftext.ExtractText(ctx, source)
		return newConvertedDocument(text), err
	case notebook.IsPath(path):
		rawContent, err := io.ReadAll(io.LimitReader(source, maxNotebookBytes))
		if err != nil {
			return document{}, err
		}
		text, _ := textfile.Decode(rawContent)
		if parsedNotebook, err := notebook.Parse(text); err == nil {
			view := parsedNotebook.RenderView(e.Redactor.RedactString)
			convertedDocument := newConvertedDocument(view.Text)
			convertedDocument.view = &view
			return convertedDocument, nil
		}
		// Return invalid JSON, such as a merge conflict, as text so that it can be fixed.
		source = bufio.NewReaderSize(io.MultiReader(bytes.NewReader(rawContent), source), readBufferSize)
	}
	reader, err := textfile.NewReader(source)
	return document{Reader: reader}, err
}

// maxNotebookBytes is the size in bytes above which a notebook is presented as JSON.
const maxNotebookBytes = 128 << 20

func newConvertedDocument(text string) document {
	return document{Reader: textfile.Reader{Reader: bufio.NewReaderSize(strings.NewReader(text), readBufferSize)}, isConverted: true}
}

// isLossless reports whether the file could be rewritten from the text without losing content.
func (d document) isLossless() bool { return !d.isConverted || d.view != nil && d.view.IsLossless }
