package paste

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

const (
	// keyInterval is a lower bound on the time between two typed keys.
	keyInterval = 15 * time.Millisecond
	// A paste can stall between reads for minStallDuration to maxStallDuration. A program that
	// types a line sends its Enter after less than minStallDuration or more than maxStallDuration.
	minStallDuration = 30 * time.Millisecond
	maxStallDuration = 100 * time.Millisecond

	// Burst sizes in bytes. From minUntypedBytes, a burst is too long to be typed;
	// from minIndentedBytes, a tab in it marks a paste; from minPasteBytes, it is a
	// paste.
	minUntypedBytes  = 6
	minIndentedBytes = 16
	minPasteBytes    = 256

	// navigationKeys select hunks in an approval, and may precede the answer key.
	navigationKeys = "jk "
)

// computeMaxInputSize returns the input size that always fits in outputSize bytes
// once marked. At worst, every second byte is a paste, after pendingText.
func computeMaxInputSize(outputSize int) int {
	const markersSize = len(ansi.BracketedPasteStart + ansi.BracketedPasteEnd)
	return (outputSize - 2*markersSize - minPasteBytes) / (1 + markersSize/2)
}

// burst is text that has arrived without a pause.
type burst struct {
	byteCount   int
	isPaste     bool
	isMultiline bool // true once the burst has a line break; a final CR is then text, not Enter
}

// detector rewrites a stream of terminal input. Typed keys pass unchanged.
type detector struct {
	now              func() time.Time
	waitForInput     func(timeout time.Duration) (isReady bool)
	isAnswerExpected func() bool

	output           []byte
	pendingText      string // text whose classification depends on the next read
	burst            burst
	lastInputTime    time.Time
	isBurstContinued bool // true if waitForInput found more input, which therefore continues the burst

	escapeState       byte   // state of ansi.DecodeSequence, for an escape sequence split across reads
	escapePrefix      string // the first bytes of the current escape sequence
	isInTerminalPaste bool   // true inside paste markers that the terminal sent
	isInMarkedPaste   bool   // true inside paste markers that the detector added
}

// markPastes returns input with paste markers, valid until the next call.
func (d *detector) markPastes(input string) []byte {
	now := d.now()
	if !d.isBurstContinued {
		d.applyGap(now.Sub(d.lastInputTime), input)
	}
	input = d.pendingText + input
	d.output, d.pendingText, d.lastInputTime, d.isBurstContinued = d.output[:0], "", now, false
	for input != "" {
		byteCount := strings.IndexFunc(input, isControl)
		if byteCount < 0 {
			byteCount = len(input)
		}
		switch {
		case byteCount == 0 || d.escapeState != ansi.NormalState:
			byteCount = d.writeSequence(input)
		case d.isInTerminalPaste:
			d.output = append(d.output, input[:byteCount]...)
		default:
			d.writeText(input[:byteCount], byteCount == len(input))
		}
		input = input[byteCount:]
	}
	return d.output
}

func isControl(r rune) bool {
	return r < ' ' && r != '\t' && r != '\r' && r != '\n' || r == ansi.DEL
}

// applyGap resets d.burst if the gap before input is too long for a paste.
func (d *detector) applyGap(gap time.Duration, input string) {
	isTypedKey := utf8.RuneCountInString(input) == 1 && input != "\r"
	isUntyped := d.burst.isPaste || d.burst.byteCount >= minUntypedBytes && !isTypedKey
	switch {
	case gap >= maxStallDuration, gap >= keyInterval && !isUntyped:
		d.burst = burst{}
	case gap >= minStallDuration && strings.HasPrefix(input, "\r"):
		d.burst.isMultiline = true
	}
	if gap >= minStallDuration && !d.isInTerminalPaste { // an incomplete sequence this old was the Esc or Alt+[ key
		d.escapeState, d.escapePrefix = ansi.NormalState, ""
	}
}

// writeSequence copies the control character or escape sequence that input starts or continues, and returns its size.
func (d *detector) writeSequence(input string) (byteCount int) {
	d.endPaste()
	if d.isInTerminalPaste && d.escapeState == ansi.StringState { // an unterminated string sequence in pasted text must not consume the end marker
		d.escapeState, d.escapePrefix = ansi.NormalState, ""
		return 0
	}
	_, _, byteCount, d.escapeState = ansi.DecodeSequence(input, d.escapeState, nil)
	d.output = append(d.output, input[:byteCount]...)
	d.escapePrefix += input[:min(byteCount, max(len(ansi.BracketedPasteEnd)+1-len(d.escapePrefix), 0))]
	if d.escapeState != ansi.NormalState {
		return byteCount
	}
	switch d.escapePrefix {
	case ansi.BracketedPasteStart:
		d.isInTerminalPaste = true
	case ansi.BracketedPasteEnd:
		d.isInTerminalPaste, d.burst = false, burst{}
	}
	// End the burst, unless it is a multiline paste, which may contain colors. A key
	// report (CSI u) comes only from the keyboard, so it always ends the burst.
	if !d.burst.isMultiline || strings.HasSuffix(input[:byteCount], "u") {
		d.burst = burst{}
	}
	d.escapePrefix = ""
	return byteCount
}

// writeText appends text to d.output, as keys or as a marked paste. isLastSegment is
// true if text ends the current read.
func (d *detector) writeText(text string, isLastSegment bool) {
	body, hasFinalCR := strings.CutSuffix(text, "\r")
	extendedBurst := d.extendBurst(body)
	if isLastSegment && !extendedBurst.isPaste {
		d.isBurstContinued = len(text) <= minPasteBytes && d.waitIfAmbiguous(extendedBurst, hasFinalCR)
		if d.isBurstContinued {
			d.pendingText = text
			return
		}
	}
	d.burst = extendedBurst
	if extendedBurst.isMultiline {
		body, hasFinalCR = text, false
	}
	if extendedBurst.isPaste && body != "" && !d.isInMarkedPaste {
		d.output = append(d.output, ansi.BracketedPasteStart...)
		d.isInMarkedPaste = true
	}
	d.output = append(d.output, body...)
	if isLastSegment && extendedBurst.isPaste {
		d.isBurstContinued = d.waitForInput(maxStallDuration)
	}
	switch {
	case d.isBurstContinued && hasFinalCR:
		d.pendingText = "\r"
	case d.isBurstContinued:
	case hasFinalCR:
		d.endPaste()
		d.output = append(d.output, '\r')
		d.burst = burst{}
	case !isLastSegment || !endsWithinRune(text):
		d.endPaste()
	}
}

// extendBurst returns d.burst extended by body, a text run without a final CR.
func (d *detector) extendBurst(body string) burst {
	extendedBurst := d.burst
	if extendedBurst.byteCount == 0 && !extendedBurst.isMultiline && strings.Trim(body, "\r\n") == "" {
		return extendedBurst // one or more Enter presses do not start a burst
	}
	extendedBurst.byteCount += len(body)
	extendedBurst.isMultiline = extendedBurst.isMultiline || strings.Contains(body, "\r") || strings.Contains(strings.TrimSuffix(body, "\n"), "\n")
	isLong := extendedBurst.byteCount >= minPasteBytes && len(body) >= minUntypedBytes // key repeat delivers one key per read
	isIndented := extendedBurst.byteCount >= minIndentedBytes && strings.Contains(strings.TrimRight(body, "\t"), "\t")
	isSingleAnswer := utf8.RuneCountInString(strings.TrimLeft(body, navigationKeys)) <= 1
	extendedBurst.isPaste = extendedBurst.isPaste || extendedBurst.isMultiline || isIndented || isLong || !isSingleAnswer && d.isAnswerExpected()
	return extendedBurst
}

// waitIfAmbiguous waits briefly for input if extendedBurst could be either
// typed keys or the start of a paste. It reports whether input arrived.
func (d *detector) waitIfAmbiguous(extendedBurst burst, hasFinalCR bool) bool {
	switch {
	case extendedBurst.byteCount == 0:
		return false
	case hasFinalCR:
		return d.waitForInput(maxStallDuration)
	}
	return d.isAnswerExpected() && d.waitForInput(keyInterval)
}

func (d *detector) endPaste() {
	if d.isInMarkedPaste {
		d.output = append(d.output, ansi.BracketedPasteEnd...)
		d.isInMarkedPaste = false
	}
}

// endsWithinRune reports whether text ends with an incomplete UTF-8 sequence, which a marker must not split.
func endsWithinRune(text string) bool {
	for i := len(text) - 1; i >= max(len(text)-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(text[i]) {
			return !utf8.FullRuneInString(text[i:])
		}
	}
	return false
}
