package prompts

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/adrg/frontmatter"
	"go.yaml.in/yaml/v4"
)

// document is a Markdown file, split into its frontmatter and its body.
type document struct {
	path        string
	description string
	fields      []frontmatterField // all entries except the description
	bodyOffset  int                // byte offset of body in the file; zero if there is no frontmatter
	body        string
}

type frontmatterField struct {
	key   string // the YAML key, in lowercase
	line  int
	value *yaml.Node
}

// plainTextEntryPattern matches entries that are often not valid YAML, such as
// "description: Tidy up: logs". They are parsed separately, so they cannot
// affect other entries. The trust digest in package config depends on this.
var plainTextEntryPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(description|argument-hint):(.*\n(?:(?:[ \t].*)?\n)*)`)
})

func (d promptDir) readDocument(path string) (document, error) {
	text, err := d.readText(path)
	if err != nil {
		return document{}, err
	}
	return parseDocument(path, text)
}

func parseDocument(path, text string) (document, error) {
	doc := document{path: path}
	trimmedText := strings.TrimSpace(text)
	openingLineNumber := 1 + strings.Count(text[:strings.Index(text, trimmedText)], "\n")
	format := frontmatter.NewFormat("---", "---", func(frontmatterText []byte, _ any) error {
		// Leading newlines align the YAML line numbers with the file's.
		return doc.parseFrontmatter(strings.Repeat("\n", openingLineNumber) + string(frontmatterText))
	})
	body, err := frontmatter.MustParse(strings.NewReader(text), nil, format)
	if errors.Is(err, frontmatter.ErrNotFound) {
		body, err = []byte(text), nil
		if firstLine, _, _ := strings.Cut(trimmedText, "\n"); strings.TrimSpace(firstLine) == "---" {
			err = doc.newLineError(openingLineNumber, "the frontmatter is not terminated: close it with a line of ---")
		}
	}
	doc.bodyOffset, doc.body = len(text)-len(body), strings.TrimSpace(string(body))
	return doc, err
}

func (d *document) parseFrontmatter(frontmatterText string) error {
	frontmatterText = plainTextEntryPattern().ReplaceAllStringFunc(frontmatterText, func(entry string) string {
		if value, ok := strings.CutPrefix(entry, "description:"); ok {
			d.description = parsePlainText(value)
		}
		return strings.Repeat("\n", strings.Count(entry, "\n"))
	})
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(frontmatterText), &root); err != nil {
		return d.newSyntaxError(err, strings.Count(frontmatterText, "\n"))
	}
	if len(root.Content) == 0 {
		return nil
	}
	mapping := root.Content[0]
	if mapping.Kind != yaml.MappingNode {
		return d.newLineError(mapping.Line, "the frontmatter must be lines of `key: value`")
	}
	definedKeys := map[string]bool{}
	for i := 0; i < len(mapping.Content); i += 2 {
		field := frontmatterField{strings.ToLower(mapping.Content[i].Value), mapping.Content[i].Line, mapping.Content[i+1]}
		if definedKeys[field.key] {
			return d.newLineError(field.line, "%q is a duplicate key: remove one", field.key)
		}
		definedKeys[field.key] = true
		if field.key == "description" { // reached only for a capitalized or quoted key, which plainTextEntryPattern skips
			d.description = collapseWhitespace(field.value.Value)
		} else {
			d.fields = append(d.fields, field)
		}
	}
	return nil
}

// parsePlainText decodes a quoted or block scalar; other values are literal.
func parsePlainText(value string) string {
	var parsedScalar struct{ Text string }
	if strings.IndexAny(strings.TrimSpace(value), `"'|>`) == 0 && yaml.Unmarshal([]byte("text: "+value), &parsedScalar) == nil {
		value = parsedScalar.Text
	}
	return collapseWhitespace(value)
}

func collapseWhitespace(text string) string { return strings.Join(strings.Fields(text), " ") }

// newSyntaxError reports err at its line, clamped to lastLineNumber because the
// parser detects an unclosed construct past the end.
func (d *document) newSyntaxError(err error, lastLineNumber int) error {
	lineNumber, message := 1, err.Error()
	if loadError, ok := errors.AsType[*yaml.LoadError](err); ok {
		lineNumber, message = min(max(loadError.Mark.Line, 1), lastLineNumber), loadError.Message
	}
	return d.newLineError(lineNumber, "the frontmatter is not valid YAML: %s", message)
}

func (d *document) newLineError(lineNumber int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", d.path, lineNumber, fmt.Sprintf(format, args...))
}

func (d *document) decodeString(field frontmatterField) (string, error) {
	var text string
	if field.value.Decode(&text) != nil {
		return "", d.newLineError(field.line, "%s must be one line of text", field.key)
	}
	return collapseWhitespace(text), nil
}

// decodeNames decodes a YAML sequence, or names separated by commas or spaces.
func (d *document) decodeNames(field frontmatterField) ([]string, error) {
	text, err := d.decodeString(field)
	if err != nil {
		var names []string
		if field.value.Decode(&names) != nil {
			return nil, d.newLineError(field.line, "%s must be a list of names, such as [a, b]", field.key)
		}
		text = strings.Join(names, " ")
	}
	return strings.Fields(strings.ReplaceAll(text, ",", " ")), nil
}

// getSummary returns the description, or else the first line of the body.
func (d *document) getSummary() string {
	firstLine, _, _ := strings.Cut(d.body, "\n")
	text := []rune(cmp.Or(d.description, collapseWhitespace(strings.TrimLeft(firstLine, "#"))))
	return string(text[:min(len(text), maxDescriptionLength)])
}
