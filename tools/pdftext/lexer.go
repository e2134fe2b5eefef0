package pdftext

import (
	"bytes"
	"encoding/hex"
	"iter"
	"strconv"
	"strings"

	"gantry/tools/lazyregexp"
)

const (
	whitespace = "\x00\t\n\f\r "
	delimiters = whitespace + "()<>[]{}/%"
)

// operand is a number, a name, a string or an array of those. Unused fields are zero.
type operand struct {
	number   float64
	text     string // the bytes of a string, or a name without its slash
	elements operandList
}

// operandList contains the operands of one operator, in source order.
type operandList []operand

func (l operandList) getOperand(index int) operand {
	if index < len(l) {
		return l[index]
	}
	return operand{}
}

func (l operandList) getNumber(index int) float64 { return l.getOperand(index).number }

// parseOperations returns each operator of a content stream or CMap with its operands.
// It accepts any input, and skips inline images, on which the library's interpreter
// fails. Nested arrays and dictionaries are flattened.
func parseOperations(data []byte) iter.Seq2[string, operandList] {
	return func(yield func(string, operandList) bool) {
		l := lexer{data}
		var operands operandList
		arrayStart := -1
		for len(l.input) > 0 {
			operator, value, isOperand := l.readToken()
			switch {
			case isOperand:
				operands = append(operands, value)
			case operator == "":
			case operator == "[":
				arrayStart = len(operands)
			case operator == "]" && arrayStart >= 0:
				operands = append(operands[:arrayStart:arrayStart], operand{elements: operands[arrayStart:]})
				arrayStart = -1
			default:
				if operator == "ID" {
					l.skipInlineImage()
				}
				if !yield(operator, operands) {
					return
				}
				operands, arrayStart = nil, -1
			}
		}
	}
}

type lexer struct{ input []byte }

// readToken consumes at least one byte. For whitespace and comments it returns neither an operator nor an operand.
func (l *lexer) readToken() (operator string, value operand, isOperand bool) {
	firstByte := l.input[0]
	if strings.IndexByte(delimiters, firstByte) < 0 {
		word := l.readUntilTerminator(delimiters)
		if strings.IndexByte("0123456789+-.", firstByte) < 0 {
			return word, operand{}, false
		}
		number, _ := strconv.ParseFloat(word, 64)
		return "", operand{number: number}, true
	}
	l.input = l.input[1:]
	switch firstByte {
	case '[', ']':
		return string(firstByte), operand{}, false
	case '%':
		l.readUntilTerminator("\r\n")
	case '/':
		return "", operand{text: unescapeName(l.readUntilTerminator(delimiters))}, true
	case '(':
		return "", operand{text: l.readLiteralString()}, true
	case '<':
		if !l.skipPrefix("<") {
			return "", operand{text: decodeHex(l.readUntilTerminator(">"))}, true
		}
	}
	return "", operand{}, false
}

func (l *lexer) readUntilTerminator(terminators string) string {
	endOffset := 0
	for endOffset < len(l.input) && strings.IndexByte(terminators, l.input[endOffset]) < 0 {
		endOffset++
	}
	text := string(l.input[:endOffset])
	l.input = l.input[endOffset:]
	return text
}

func (l *lexer) skipPrefix(prefix string) (found bool) {
	l.input, found = bytes.CutPrefix(l.input, []byte(prefix))
	return found
}

func (l *lexer) readLiteralString() string {
	var text []byte
	for depth := 1; len(l.input) > 0; {
		value := l.input[0]
		l.input = l.input[1:]
		switch value {
		case '\\':
			text = l.appendEscape(text)
			continue
		case '(':
			depth++
		case ')':
			depth--
		}
		if depth == 0 {
			break
		}
		text = append(text, value)
	}
	return string(text)
}

// appendEscape consumes the sequence after a backslash, and appends its value.
func (l *lexer) appendEscape(text []byte) []byte {
	if len(l.input) == 0 || l.skipPrefix("\r\n") || l.skipPrefix("\r") || l.skipPrefix("\n") {
		return text
	}
	var value byte
	digitCount := 0
	for ; digitCount < min(3, len(l.input)) && '0' <= l.input[digitCount] && l.input[digitCount] <= '7'; digitCount++ {
		value = value<<3 | (l.input[digitCount] - '0')
	}
	if digitCount == 0 {
		value, digitCount = l.input[0], 1
		if index := strings.IndexByte("nrtbf", value); index >= 0 {
			value = "\n\r\t\b\f"[index]
		}
	}
	l.input = l.input[digitCount:]
	return append(text, value)
}

// imageEndPattern matches the EI operator that ends an inline image. It
// requires text to follow, since image data can contain "EI" too.
var imageEndPattern = lazyregexp.New(`[\s>]EI(\s[\s -~]{8}|[\s -~]{0,8}$)`)

func (l *lexer) skipInlineImage() {
	endOffset := len(l.input)
	if match := imageEndPattern().FindSubmatchIndex(l.input); match != nil {
		endOffset = match[2]
	}
	l.input = l.input[endOffset:]
}

func decodeHex(digits string) string {
	digits = strings.Join(strings.Fields(digits), "")
	decodedBytes, _ := hex.DecodeString(digits + strings.Repeat("0", len(digits)%2))
	return string(decodedBytes)
}

// unescapeName decodes the #XX hexadecimal escapes in a PDF name.
func unescapeName(name string) string {
	parts := strings.Split(name, "#")
	for i, part := range parts[1:] {
		digitCount := min(2, len(part))
		parts[i+1] = decodeHex(part[:digitCount]) + part[digitCount:]
	}
	return strings.Join(parts, "")
}
