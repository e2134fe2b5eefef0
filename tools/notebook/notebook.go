// Package notebook renders a Jupyter notebook as text, and replaces cell
// sources while preserving every other byte of its JSON.
package notebook

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"path/filepath"
	"slices"
	"strings"
)

// Notebook is a parsed notebook of nbformat 4.
type Notebook struct {
	text string
	root rootObject
}

type rootObject struct {
	Cells        []cell         `json:"cells"`
	Metadata     jsontext.Value `json:"metadata"`
	MinorVersion int            `json:"nbformat_minor"`
}

// span is a range of byte offsets in the notebook's JSON.
type span struct{ startOffset, endOffset int }

type cell struct {
	Type        string                    `json:"cell_type"`
	Source      multilineString           `json:"source"`
	Outputs     []output                  `json:"outputs"`
	Attachments map[string]jsontext.Value `json:"attachments"`
	Metadata    map[string]jsontext.Value `json:"metadata"`
	span        span
}

// UnmarshalJSONFrom decodes c and records its span, including leading separators.
func (c *cell) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type cellWithoutMethods cell
	startOffset := int(decoder.InputOffset())
	err := json.UnmarshalDecode(decoder, (*cellWithoutMethods)(c))
	c.span = span{startOffset, int(decoder.InputOffset())}
	return err
}

type output struct {
	Text      multilineString           `json:"text"`
	Data      map[string]jsontext.Value `json:"data"` // keyed by media type
	ErrorName string                    `json:"ename"`
	ErrorText string                    `json:"evalue"`
	Traceback []string                  `json:"traceback"`
}

// multilineString is text stored in JSON as a string or an array of lines.
type multilineString struct {
	text string
	span span
}

func (s *multilineString) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	endOffset := int(decoder.InputOffset())
	s.span = span{endOffset - len(value), endOffset}
	if value.Kind() != '[' {
		return json.Unmarshal(value, &s.text)
	}
	var lines []string
	err = json.Unmarshal(value, &lines)
	s.text = strings.Join(lines, "")
	return err
}

// IsPath reports whether path has the extension of a notebook.
func IsPath(path string) bool { return strings.EqualFold(filepath.Ext(path), ".ipynb") }

// Parse parses text, which must be a JSON object with an array of cells.
func Parse(text string) (*Notebook, error) {
	n := &Notebook{text: text}
	if err := json.UnmarshalRead(strings.NewReader(text), &n.root); err != nil {
		return nil, err
	}
	if n.root.Cells == nil {
		return nil, errors.New(`the JSON object has no "cells" array`)
	}
	if slices.ContainsFunc(n.root.Cells, func(c cell) bool { return c.Source.span.endOffset == 0 }) {
		return nil, errors.New(`a cell has no "source"`)
	}
	return n, nil
}
