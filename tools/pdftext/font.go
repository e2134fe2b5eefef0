package pdftext

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/ledongthuc/pdf"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"
)

const maxCharacterCode = 0xffff

// font maps the character codes of one PDF font to text and widths.
type font struct {
	bytesPerCode int // length of one character code, in bytes
	isUnicode    bool
	textsByCode  map[int]string
	widthsByCode map[int]float64
	defaultWidth float64
	widthScale   float64 // converts a width to a fraction of the font size
}

func newFont(dictionary pdf.Value) *font {
	// The standard fonts declare no widths, so defaultWidth is an estimate.
	f := &font{
		bytesPerCode: 1, textsByCode: map[int]string{},
		widthsByCode: map[int]float64{}, defaultWidth: 500, widthScale: 0.001,
	}
	if scale := dictionary.Key("FontMatrix").Index(0).Float64(); scale != 0 {
		f.widthScale = scale
	}
	if dictionary.Key("Subtype").Name() == "Type0" {
		f.loadCompositeFont(dictionary)
	} else {
		f.loadSimpleFont(dictionary)
	}
	cmap, _ := readStreams(dictionary.Key("ToUnicode")) // ignore the error: codes that stay unmapped decode to U+FFFD
	for operator, operands := range parseOperations(cmap) {
		f.executeCMapOperator(operator, operands)
	}
	return f
}

func (f *font) loadSimpleFont(dictionary pdf.Value) {
	firstCode := int(dictionary.Key("FirstChar").Int64())
	for i, width := range getElements(dictionary.Key("Widths")) {
		f.widthsByCode[firstCode+i] = width.Float64()
	}
	encoding := dictionary.Key("Encoding")
	baseTable := charmap.Windows1252
	if encoding.Name() == "MacRomanEncoding" || encoding.Key("BaseEncoding").Name() == "MacRomanEncoding" {
		baseTable = charmap.Macintosh
	}
	for code := range 256 {
		f.textsByCode[code] = string(baseTable.DecodeByte(byte(code)))
	}
	if encoding.Kind() != pdf.Name && encoding.Key("BaseEncoding").IsNull() {
		f.loadBuiltInEncoding(dictionary.Key("FontDescriptor").Key("FontFile"))
	}
	code := 0
	for _, element := range getElements(encoding.Key("Differences")) {
		if element.Kind() == pdf.Integer {
			code = int(element.Int64())
			continue
		}
		f.textsByCode[code] = decodeGlyphName(element.Name())
		code++
	}
}

// loadBuiltInEncoding reads the "dup CODE /NAME put" lines of a Type 1 font program, on which TeX's fonts rely.
func (f *font) loadBuiltInEncoding(fontFile pdf.Value) {
	program, _ := readStreams(fontFile)
	for operator, operands := range parseOperations(program) {
		if operator == "eexec" {
			break
		}
		if operator == "put" && len(operands) == 2 {
			f.textsByCode[int(operands[0].number)] = decodeGlyphName(operands[1].text)
		}
	}
}

func (f *font) loadCompositeFont(dictionary pdf.Value) {
	encoding := dictionary.Key("Encoding").Name()
	f.bytesPerCode, f.defaultWidth = 2, 1000
	f.isUnicode = strings.Contains(encoding, "UCS2") || strings.Contains(encoding, "UTF16")
	descendant := dictionary.Key("DescendantFonts").Index(0)
	if width := descendant.Key("DW"); !width.IsNull() {
		f.defaultWidth = width.Float64()
	}
	// Each entry is "first [width ...]" or "first last width".
	for entries := getElements(descendant.Key("W")); len(entries) >= 2; {
		firstCode := max(int(entries[0].Int64()), 0)
		if entries[1].Kind() == pdf.Array {
			for i, width := range getElements(entries[1]) {
				f.widthsByCode[firstCode+i] = width.Float64()
			}
			entries = entries[2:]
			continue
		}
		if len(entries) < 3 {
			break
		}
		for code := firstCode; code <= min(int(entries[1].Int64()), maxCharacterCode); code++ {
			f.widthsByCode[code] = entries[2].Float64()
		}
		entries = entries[3:]
	}
}

func (f *font) executeCMapOperator(operator string, operands operandList) {
	switch operator {
	case "endbfchar":
		for pair := range slices.Chunk(operands, 2) {
			f.textsByCode[parseCode(pair[0].text)] = decodeUTF16(pair.getOperand(1).text, 0)
		}
	case "endbfrange":
		for triple := range slices.Chunk(operands, 3) {
			firstCode, lastCode := parseCode(triple[0].text), parseCode(triple.getOperand(1).text)
			for offset := range lastCode - firstCode + 1 {
				if target := triple.getOperand(2); target.elements != nil {
					f.textsByCode[firstCode+offset] = decodeUTF16(target.elements.getOperand(offset).text, 0)
				} else {
					f.textsByCode[firstCode+offset] = decodeUTF16(target.text, offset)
				}
			}
		}
	}
}

// parseCode returns the last two bytes of rawBytes as a big-endian character code.
func parseCode(rawBytes string) int {
	code := 0
	for i := range len(rawBytes) {
		code = (code<<8 | int(rawBytes[i])) & maxCharacterCode
	}
	return code
}

// decodeUTF16 decodes big-endian text after adding offset to its last code unit.
func decodeUTF16(rawBytes string, offset int) string {
	var units []uint16
	for unit := range slices.Chunk([]byte(rawBytes), 2) {
		units = append(units, uint16(parseCode(string(unit))))
	}
	if len(units) > 0 {
		units[len(units)-1] += uint16(offset)
	}
	return string(utf16.Decode(units))
}

// getWidth returns the width of code as a fraction of the font size.
func (f *font) getWidth(code int) float64 {
	if width, hasWidth := f.widthsByCode[code]; hasWidth {
		return width * f.widthScale
	}
	return f.defaultWidth * f.widthScale
}

func (f *font) getText(code int) string {
	text, isMapped := f.textsByCode[code]
	switch {
	case !isMapped && f.isUnicode:
		return string(rune(code))
	case text != "" && strings.TrimSpace(text) == "":
		return " "
	case !isMapped || strings.ContainsFunc(text, unicode.IsControl):
		return "\uFFFD"
	case strings.ContainsAny(text, "ﬀﬁﬂﬃﬄﬅﬆ"):
		return norm.NFKC.String(text)
	}
	return text
}

// glyphNames lists the common PostScript glyph names, each followed by its text.
// The library does not export its table, and does not apply it to a font program's encoding.
const glyphNames = ` exclam ! quotedbl " numbersign # dollar $ percent % ampersand & quotesingle ' parenleft ( parenright )` +
	` asterisk * plus + comma , hyphen - period . slash / zero 0 one 1 two 2 three 3 four 4 five 5 six 6 seven 7 eight 8 nine 9` +
	` colon : semicolon ; less < equal = greater > question ? at @ bracketleft [ backslash \ bracketright ] asciicircum ^` +
	" underscore _ grave ` braceleft { bar | braceright } asciitilde ~ quoteleft ‘ quoteright ’ quotedblleft “ quotedblright ”" +
	` quotesinglbase ‚ quotedblbase „ guillemotleft « guillemotright » endash – emdash — bullet • ellipsis … dagger † daggerdbl ‡` +
	` section § paragraph ¶ copyright © registered ® trademark ™ degree ° Euro € sterling £ yen ¥ cent ¢ exclamdown ¡ questiondown ¿` +
	` ordfeminine ª ordmasculine º periodcentered · ff ff fi fi fl fl ffi ffi ffl ffl germandbls ß ae æ AE Æ oe œ OE Œ oslash ø Oslash Ø` +
	` lslash ł Lslash Ł eth ð Eth Ð thorn þ Thorn Þ dotlessi ı acute ´ circumflex ˆ tilde ˜ dieresis ¨ cedilla ¸ caron ˇ macron ¯` +
	` minus − multiply × divide ÷ plusminus ± lessequal ≤ greaterequal ≥ notequal ≠ approxequal ≈ equivalence ≡ similar ∼ infinity ∞` +
	` element ∈ summation ∑ product ∏ integral ∫ radical √ partialdiff ∂ asteriskmath ∗ prime ′ arrowleft ← arrowright → fraction ⁄` +
	` alpha α beta β gamma γ delta δ epsilon ε zeta ζ eta η theta θ iota ι kappa κ lambda λ mu μ nu ν xi ξ pi π rho ρ sigma σ tau τ` +
	` upsilon υ phi φ chi χ psi ψ omega ω Gamma Γ Delta Δ Theta Θ Lambda Λ Xi Ξ Pi Π Sigma Σ Phi Φ Psi Ψ Omega Ω `

// accentNames lists the suffixes of names such as "ccedilla", each followed by its combining character.
const accentNames = " grave \u0300 acute \u0301 circumflex \u0302 tilde \u0303 macron \u0304 breve \u0306 dotaccent \u0307" +
	" dieresis \u0308 ring \u030a hungarumlaut \u030b caron \u030c commaaccent \u0326 cedilla \u0327 ogonek \u0328 "

// decodeGlyphName returns the text of a glyph name, or U+FFFD if it is unknown.
func decodeGlyphName(name string) string {
	name, _, _ = strings.Cut(name, ".") // drop a variant suffix, as in "a.sc"
	switch prefix, suffix, isLigature := strings.Cut(name, "_"); {
	case isLigature:
		return decodeGlyphName(prefix) + decodeGlyphName(suffix)
	case name == "":
		return "\uFFFD"
	case len(name) == 1:
		return name
	case name == "space":
		return " "
	}
	if text := lookUpName(glyphNames, name); text != "" {
		return text
	}
	if accent := lookUpName(accentNames, name[1:]); accent != "" {
		return norm.NFC.String(name[:1] + accent)
	}
	digits := strings.TrimPrefix(strings.TrimPrefix(name, "u"), "ni")
	if code, err := strconv.ParseUint(digits, 16, 21); err == nil && name[0] == 'u' && len(digits) >= 4 {
		return string(rune(code))
	}
	return "\uFFFD"
}

func lookUpName(table, name string) string {
	_, suffix, _ := strings.Cut(table, " "+name+" ")
	text, _, _ := strings.Cut(suffix, " ")
	return text
}
