package notebook

import (
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"

	"gantry/tools/lazyregexp"
)

var headerPattern = lazyregexp.New(`(?m)\n?^--- cell(?: \d+)?: (code|markdown|raw) ---$\n?`)

// Sources returns the source of each cell.
func (n *Notebook) Sources() []string {
	sources := make([]string, len(n.root.Cells))
	for index, c := range n.root.Cells {
		sources[index] = c.Source.text
	}
	return sources
}

// WithSources returns the notebook's JSON with one new source for each cell. A cell
// header such as "--- cell: code ---" in a source starts a new cell after that
// one, unless the old source already contained a header.
func (n *Notebook) WithSources(sources []string) string {
	var output strings.Builder
	copiedOffset := 0
	for index, c := range n.root.Cells {
		source := sources[index]
		if source == c.Source.text {
			continue
		}
		var headerMatches [][]int
		if !headerPattern().MatchString(c.Source.text) {
			headerMatches = headerPattern().FindAllStringSubmatchIndex(source, -1)
		}
		headerMatches = append(headerMatches, []int{len(source)})
		layout := n.getLayout(c)
		output.WriteString(n.text[copiedOffset:c.Source.span.startOffset])
		output.WriteString(layout.encodeValue(splitLines(source[:headerMatches[0][0]]), layout.memberIndent))
		output.WriteString(n.text[c.Source.span.endOffset:c.span.endOffset])
		copiedOffset = c.span.endOffset
		for i, headerMatch := range headerMatches[:len(headerMatches)-1] {
			cellType, cellSource := source[headerMatch[2]:headerMatch[3]], source[headerMatch[1]:headerMatches[i+1][0]]
			output.WriteString("," + layout.newline + layout.cellIndent + layout.encodeCell(cellType, cellSource, n.newCellID(index, i)))
		}
	}
	output.WriteString(n.text[copiedOffset:])
	return output.String()
}

// newCellID derives the ID of a new cell. It returns "" before nbformat 4.5.
func (n *Notebook) newCellID(cellIndex, headerIndex int) string {
	if n.root.MinorVersion < 5 {
		return ""
	}
	return fmt.Sprintf("%.4x", sha256.Sum256(fmt.Append(nil, cellIndex, headerIndex, n.text)))
}

// layout is the whitespace of a cell's JSON. newline is empty in compact JSON.
type layout struct{ newline, cellIndent, memberIndent string }

func (n *Notebook) getLayout(c cell) layout {
	separator, body, _ := strings.Cut(n.text[c.span.startOffset:], "{")
	whitespace := body[:len(body)-len(strings.TrimLeft(body, " \t\r\n"))]
	newline := strings.TrimRight(whitespace, " \t")
	return layout{newline, separator[len(strings.TrimRight(separator, " \t")):], whitespace[len(newline):]}
}

// encodeValue encodes value for a position on a line that is indented by prefix.
func (l layout) encodeValue(value any, prefix string) string {
	options := []json.Options{jsontext.AllowInvalidUTF8(true), jsontext.SpaceAfterColon(true)}
	if l.newline != "" {
		indent := l.memberIndent[min(len(l.cellIndent), len(l.memberIndent)):]
		options = append(options, jsontext.WithIndentPrefix(prefix), jsontext.WithIndent(indent))
	}
	data, _ := json.Marshal(value, options...) // cannot fail: invalid UTF-8 becomes U+FFFD
	return strings.ReplaceAll(string(data), "\n", l.newline)
}

// encodeCell encodes a new cell with its members in Jupyter's order.
func (l layout) encodeCell(cellType, source, id string) string {
	newCell := struct {
		Type           string         `json:"cell_type"`
		ExecutionCount jsontext.Value `json:"execution_count,omitzero"`
		ID             string         `json:"id,omitzero"`
		Metadata       struct{}       `json:"metadata"`
		Outputs        []output       `json:"outputs,omitzero"`
		Source         []string       `json:"source"`
	}{Type: cellType, ID: id, Source: splitLines(source)}
	if cellType == "code" {
		newCell.ExecutionCount, newCell.Outputs = jsontext.Value("null"), []output{}
	}
	return l.encodeValue(newCell, l.cellIndent)
}

func splitLines(text string) []string { return slices.Collect(strings.Lines(text)) }
