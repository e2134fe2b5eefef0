package pdftext

import (
	"fmt"
	"math"
	"strings"

	"github.com/ledongthuc/pdf"
)

// Distances between glyphs, as fractions of the font size.
const (
	minWordGap = 0.15
	minLineGap = 0.6
	// minSpaceWidth separates real spaces from those that Ghostscript uses for kerning.
	minSpaceWidth = 0.05
)

// matrix is an affine transformation, with fields in PDF's operand order.
type matrix struct{ a, b, c, d, x, y float64 }

func newMatrix(getNumber func(index int) float64) matrix {
	return matrix{getNumber(0), getNumber(1), getNumber(2), getNumber(3), getNumber(4), getNumber(5)}
}

func newTranslation(x, y float64) matrix { return matrix{a: 1, d: 1, x: x, y: y} }

func (m matrix) multiplyMatrix(n matrix) matrix {
	return matrix{
		m.a*n.a + m.b*n.c, m.a*n.b + m.b*n.d,
		m.c*n.a + m.d*n.c, m.c*n.b + m.d*n.d,
		m.x*n.a + m.y*n.c + n.x, m.x*n.b + m.y*n.d + n.y,
	}
}

// graphicsState is the part of PDF's graphics state that positions text.
type graphicsState struct {
	transform matrix
	font      *font

	fontSize, leading, characterSpacing, wordSpacing, horizontalScale float64
}

// interpreter extracts the text of one page in content stream order.
type interpreter struct {
	graphicsState
	savedStates            []graphicsState
	textMatrix, lineMatrix matrix
	previousEndPosition    matrix // the position after the last glyph, in page space
	pendingSpaceCount      int    // spaces shown since the last glyph

	fontsByDictionary map[string]*font
	text              strings.Builder
}

func newInterpreter(fontsByDictionary map[string]*font) *interpreter {
	return &interpreter{fontsByDictionary: fontsByDictionary, transform: newTranslation(0, 0), horizontalScale: 1}
}

func (in *interpreter) runContent(streams, resources pdf.Value, depth int) (err error) {
	defer recoverError(&err)
	if depth > maxNestingDepth {
		return fmt.Errorf("form XObjects are nested more than %d deep", maxNestingDepth)
	}
	content, readErr := readStreams(streams)
	fontsByName := map[string]*font{}
	for operator, operands := range parseOperations(content) {
		switch name := operands.getOperand(0).text; operator {
		case "Do":
			if err := in.runForm(resources.Key("XObject").Key(name), resources, depth); err != nil {
				return err
			}
		case "Tf":
			if fontsByName[name] == nil {
				fontsByName[name] = in.loadFont(resources.Key("Font").Key(name))
			}
			in.font, in.fontSize = fontsByName[name], operands.getNumber(1)
		default:
			in.executeOperator(operator, operands)
		}
	}
	return readErr
}

func (in *interpreter) loadFont(dictionary pdf.Value) *font {
	key := dictionary.String()
	if in.fontsByDictionary[key] == nil {
		in.fontsByDictionary[key] = newFont(dictionary)
	}
	return in.fontsByDictionary[key]
}

func (in *interpreter) runForm(form, resources pdf.Value, depth int) error {
	if form.Key("Subtype").Name() != "Form" {
		return nil
	}
	savedState := in.graphicsState
	defer func() { in.graphicsState = savedState }()
	if numbers := form.Key("Matrix"); numbers.Len() > 0 {
		in.transform = newMatrix(func(i int) float64 { return numbers.Index(i).Float64() }).multiplyMatrix(in.transform)
	}
	return in.runContent(form, getResources(form, resources), depth+1)
}

func (in *interpreter) executeOperator(operator string, operands operandList) {
	switch operator {
	case "q":
		in.savedStates = append(in.savedStates, in.graphicsState)
	case "Q":
		if lastIndex := len(in.savedStates) - 1; lastIndex >= 0 {
			in.graphicsState, in.savedStates = in.savedStates[lastIndex], in.savedStates[:lastIndex]
		}
	case "cm":
		in.transform = newMatrix(operands.getNumber).multiplyMatrix(in.transform)
	case "BT":
		in.startLine(newTranslation(0, 0))
	case "Tm":
		in.startLine(newMatrix(operands.getNumber))
	case "TD":
		in.leading = -operands.getNumber(1)
		in.executeOperator("Td", operands)
	case "Td":
		in.startLine(newTranslation(operands.getNumber(0), operands.getNumber(1)).multiplyMatrix(in.lineMatrix))
	case "T*":
		in.startLine(newTranslation(0, -in.leading).multiplyMatrix(in.lineMatrix))
	case "TL":
		in.leading = operands.getNumber(0)
	case "Tc":
		in.characterSpacing = operands.getNumber(0)
	case "Tw":
		in.wordSpacing = operands.getNumber(0)
	case "Tz":
		in.horizontalScale = operands.getNumber(0) / 100
	case `"`:
		in.wordSpacing, in.characterSpacing = operands.getNumber(0), operands.getNumber(1)
		in.executeOperator("'", operandList{operands.getOperand(2)})
	case "'":
		in.executeOperator("T*", nil)
		in.executeOperator("Tj", operands)
	case "Tj":
		in.showText(operands.getOperand(0).text)
	case "TJ":
		for _, element := range operands.getOperand(0).elements {
			in.advancePosition(-element.number / 1000 * in.fontSize)
			in.showText(element.text)
		}
	}
}

func (in *interpreter) startLine(position matrix) { in.textMatrix, in.lineMatrix = position, position }

func (in *interpreter) advancePosition(distance float64) {
	in.textMatrix = newTranslation(distance*in.horizontalScale, 0).multiplyMatrix(in.textMatrix)
}

func (in *interpreter) showText(codes string) {
	for f := in.font; f != nil && len(codes) >= f.bytesPerCode; codes = codes[f.bytesPerCode:] {
		code := parseCode(codes[:f.bytesPerCode])
		if text := f.getText(code); text == " " {
			in.pendingSpaceCount++
			in.advancePosition(f.getWidth(code) * in.fontSize)
		} else {
			in.writeSeparator()
			in.text.WriteString(text)
			in.advancePosition(f.getWidth(code) * in.fontSize)
			in.previousEndPosition = in.textMatrix.multiplyMatrix(in.transform)
		}
		in.advancePosition(in.characterSpacing)
		if f.bytesPerCode == 1 && code == ' ' {
			in.advancePosition(in.wordSpacing)
		}
	}
}

// writeSeparator writes the line break or the space that the position of the next glyph implies.
func (in *interpreter) writeSeparator() {
	position := in.textMatrix.multiplyMatrix(in.transform)
	deltaX, deltaY := position.x-in.previousEndPosition.x, position.y-in.previousEndPosition.y
	scale := (position.a*position.a + position.b*position.b) * math.Abs(in.fontSize)
	parallelGap := (deltaX*position.a + deltaY*position.b) / scale
	perpendicularGap := (deltaY*position.a - deltaX*position.b) / scale
	switch {
	case math.Abs(perpendicularGap) > minLineGap:
		in.text.WriteByte('\n')
		if in.pendingSpaceCount > 1 { // several spaces are indentation; a single one ended the previous line
			in.text.WriteString(strings.Repeat(" ", in.pendingSpaceCount))
		}
	case parallelGap > minWordGap || parallelGap < -1 || in.pendingSpaceCount > 0 && parallelGap > minSpaceWidth:
		in.text.WriteString(strings.Repeat(" ", max(in.pendingSpaceCount, 1)))
	}
	in.pendingSpaceCount = 0
}
