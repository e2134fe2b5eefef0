package pdftext

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/ledongthuc/pdf"
)

const (
	maxTextBytes = 32 << 20
	// maxNestingDepth bounds the depth of the page tree and of form XObjects, either of which may be cyclic.
	maxNestingDepth = 32
)

type document struct {
	pageCount  int // the page count that the file declares
	pageNumber int
	fonts      map[string]*font // cache keyed by the text of the font dictionary
	text       strings.Builder
	hasText    bool
	firstErr   error // error of the first incomplete page
}

func extractDocument(data []byte) (text string, err error) {
	defer recoverError(&err)
	if len(data) > MaxDocumentBytes {
		return "", fmt.Errorf("the PDF is larger than %d MB", MaxDocumentBytes>>20)
	}
	reader, err := openDocument(data)
	if err != nil && bytes.Contains(data, []byte("/Encrypt")) {
		return "", errors.New("the PDF is encrypted, with a password or an unsupported cipher")
	} else if err != nil {
		return "", fmt.Errorf("the PDF is corrupt or unsupported (%.200w)", err)
	}
	d := &document{pageCount: reader.NumPage(), fonts: map[string]*font{}}
	if err := d.writePages(reader.Trailer().Key("Root").Key("Pages"), pdf.Value{}, 0); err != nil {
		return "", err
	}
	if !d.hasText {
		return "", cmp.Or(d.firstErr, errors.New("the PDF has no extractable text; it may consist of scanned images"))
	}
	if d.pageNumber < d.pageCount {
		fmt.Fprintf(&d.text, "[Only %d of %d pages could be found.]\n", d.pageNumber, d.pageCount)
	}
	return d.text.String(), nil
}

// openDocument parses data, rewriting its version and trimming bytes after
// %%EOF because the parser rejects PDF 2.0 and such padding.
func openDocument(data []byte) (*pdf.Reader, error) {
	copy(data, "%PDF-1.7\n")
	if endOffset := bytes.LastIndex(data, []byte("%%EOF")); endOffset >= 0 {
		data = data[:endOffset+len("%%EOF")]
	}
	return pdf.NewReader(bytes.NewReader(data), int64(len(data)))
}

// recoverError converts the parser's panic on malformed input to an error.
func recoverError(err *error) {
	if panicValue := recover(); panicValue != nil {
		*err = fmt.Errorf("the PDF is corrupt or unsupported (%.200s)", fmt.Sprint(panicValue))
	}
}

func (d *document) writePages(node, resources pdf.Value, depth int) error {
	switch {
	case depth > maxNestingDepth:
		return fmt.Errorf("the page tree of the PDF is more than %d levels deep", maxNestingDepth)
	case d.text.Len() > maxTextBytes:
		return fmt.Errorf("the PDF has more than %d MB of text", maxTextBytes>>20)
	}
	resources = getResources(node, resources)
	if node.Key("Type").Name() == "Page" {
		d.writePage(node, resources)
	}
	for _, child := range getElements(node.Key("Kids")) {
		if err := d.writePages(child, resources, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func getResources(node, inheritedResources pdf.Value) pdf.Value {
	if resources := node.Key("Resources"); !resources.IsNull() {
		return resources
	}
	return inheritedResources
}

func (d *document) writePage(page, resources pdf.Value) {
	d.pageNumber++
	fmt.Fprintf(&d.text, "--- page %d of %d ---\n", d.pageNumber, d.pageCount)
	content := newInterpreter(d.fonts)
	err := content.runContent(page.Key("Contents"), resources, 0)
	annotations, annotationErr := formatAnnotations(page.Key("Annots"))
	text := strings.TrimSpace(content.text.String() + "\n" + annotations)
	d.hasText = d.hasText || strings.Trim(text, "\uFFFD \n") != ""
	if text != "" {
		d.text.WriteString(text + "\n")
	}
	switch err := cmp.Or(err, annotationErr); {
	case err != nil:
		d.firstErr = cmp.Or(d.firstErr, err)
		fmt.Fprintf(&d.text, "[This page is incomplete: %v.]\n", err)
	case text == "":
		d.text.WriteString("[This page has no text. It may be a scanned image.]\n")
	case strings.Contains(text, "\uFFFD"):
		d.text.WriteString("[\uFFFD stands for a glyph that has no Unicode mapping.]\n")
	}
}

// formatAnnotations lists comments and the values of form fields, which are not part of a page's content.
func formatAnnotations(annotations pdf.Value) (text string, err error) {
	defer recoverError(&err)
	for i := range annotations.Len() {
		annotation := annotations.Index(i)
		switch annotation.Key("Subtype").Name() {
		case "Link", "Popup":
		case "Widget":
			if annotation.Key("T").IsNull() {
				annotation = annotation.Key("Parent")
			}
			if value := cmp.Or(annotation.Key("V").Text(), annotation.Key("V").Name()); value != "" {
				text += fmt.Sprintf("[field %q: %s]\n", annotation.Key("T").Text(), value)
			}
		default:
			if comment := annotation.Key("Contents").Text(); comment != "" {
				text += "[comment: " + comment + "]\n"
			}
		}
	}
	return text, nil
}

func getElements(array pdf.Value) []pdf.Value {
	elements := make([]pdf.Value, array.Len())
	for i := range elements {
		elements[i] = array.Index(i)
	}
	return elements
}

// readStreams concatenates a stream or an array of them. On error, data is partial.
func readStreams(streams pdf.Value) (data []byte, err error) {
	defer recoverError(&err)
	for _, stream := range append(getElements(streams), streams) {
		if stream.Kind() != pdf.Stream {
			continue
		}
		part, err := io.ReadAll(stream.Reader())
		data = append(append(data, part...), '\n')
		if err != nil {
			return data, fmt.Errorf("a stream of the PDF is corrupt (%w)", err)
		}
	}
	return data, nil
}
