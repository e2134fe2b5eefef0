package secret

import (
	"bytes"
	"strings"
)

const (
	keyMarker = "PRIVATE KEY"
	// maxHeaderLines bounds the lines, such as "Proc-Type:" or "Comment:", between a BEGIN line and the body.
	maxHeaderLines = 6
	// minFirstLineLength is the minimum length of a key body's first line, if that line
	// does not directly follow the BEGIN line.
	minFirstLineLength = 40
	// minLineLength is the minimum length of every line of a key body except the
	// last.
	minLineLength = 16
)

// keyState is the scanner's state between two lines of a PEM, OpenSSH or PGP
// private key. The lines may have quotes and a prefix, such as a line number, a
// path or a diff's sign.
type keyState struct {
	isInKey         bool
	headerLineCount int // lines since the BEGIN line, until the body starts
	lineLength      int // length of the base64 on the previous line; zero until the body starts
	column          int // column at which the base64 on the previous line starts
}

// findPrivateKeys redacts the body of each private key, and returns the state after the last line.
func (s *scanner) findPrivateKeys(state keyState) keyState {
	for startOffset := 0; startOffset < len(s.text); {
		if !state.isInKey {
			markerOffset := s.findLiteral(keyMarker, startOffset)
			if markerOffset < 0 {
				break
			}
			startOffset += bytes.LastIndexByte(s.text[startOffset:markerOffset], '\n') + 1
		}
		line, _, _ := strings.Cut(viewAsString(s.text[startOffset:]), "\n")
		if state.isInKey {
			s.markKeyLinePending(startOffset)
		}
		state = s.matchKeyLine(startOffset, line, state)
		startOffset += len(line) + 1
	}
	return state
}

// markKeyLinePending makes a Stream buffer the key line at offset startOffset. Unlike
// readTextAfter, it does not treat CR as the end of a line.
func (s *scanner) markKeyLinePending(startOffset int) {
	if len(s.text)-startOffset <= maxLookahead {
		s.firstPendingOffset = min(s.firstPendingOffset, startOffset)
	}
}

func (s *scanner) matchKeyLine(startOffset int, line string, state keyState) keyState {
	previousState := state
	if state.isInKey {
		state = s.matchBodyLine(startOffset, line, state)
	}
	for offset := 0; ; {
		index := strings.Index(line[offset:], keyMarker)
		if index < 0 {
			return state
		}
		label := takeSuffix(s.readTextBefore(startOffset+offset+index), func(c byte) bool { return isUpper(c) || isDigit(c) || c == ' ' })
		offset += index + len(keyMarker)
		remainder := strings.TrimPrefix(strings.TrimPrefix(line[offset:], " BLOCK"), " ")
		if !strings.HasPrefix(remainder, "----") {
			continue
		}
		if strings.Contains(label, "BEGIN ") {
			bodyStartOffset := startOffset + len(line) - len(remainder) + len("----")
			state = s.matchInlineBody(bodyStartOffset, remainder[len("----"):])
		} else if strings.Contains(label, "END ") {
			if s.isComplete && !previousState.isInKey {
				s.matchPrecedingBody(startOffset)
			}
			state = keyState{}
		}
	}
}

// matchInlineBody redacts the key body in text, the rest of a BEGIN line from
// offset startOffset, and returns the state after that line.
func (s *scanner) matchInlineBody(startOffset int, text string) keyState {
	s.markKeyLinePending(startOffset)
	state := keyState{isInKey: len(text) <= maxLookahead}
	text, _, _ = strings.Cut(text[:min(len(text), maxLookahead)], "----END")
	offset := len(takePrefix(text, func(c byte) bool { return c == '-' }))
	for gapStartOffset := offset; offset < len(text); {
		if text[offset] == '\\' {
			offset += len(takePrefix(text[offset:], func(c byte) bool { return c == '\\' })) + 1
			continue
		}
		base64Run := takePrefix(text[offset:], isBase64Byte)
		if base64Run == "" || base64Run == "+" {
			offset++
			continue
		}
		gap := text[gapStartOffset:offset]
		isLineBreak := strings.Trim(gap, `\nr/ `) == ""
		switch {
		case state.lineLength == 0 && (len(base64Run) >= minFirstLineLength || isLineBreak && len(base64Run) >= minLineLength):
			s.addSpan(startOffset+offset, len(base64Run))
		case state.lineLength == 0:
			offset += len(base64Run)
			continue
		case isLineBreak:
			s.spans[len(s.spans)-1].endOffset = startOffset + offset + len(base64Run)
		case len(gap) <= 8 && state.lineLength >= minLineLength && len(base64Run) >= 4:
			s.addSpan(startOffset+offset, len(base64Run))
		default:
			return keyState{}
		}
		offset += len(base64Run)
		gapStartOffset, state.lineLength = offset, len(base64Run)
	}
	if strings.Trim(text, "-\\nr\"'`+, \r") != "" {
		state.headerLineCount = 1
	}
	return state
}

// matchBodyLine redacts line, which begins at offset startOffset, if it continues the
// key body. It returns the state after line.
func (s *scanner) matchBodyLine(startOffset int, line string, state keyState) keyState {
	if len(line) > maxLookahead {
		return keyState{}
	}
	column, base64Run := cutBodyLine(line)
	isAligned := column >= state.column-1 && column <= state.column+1
	switch {
	case len(base64Run) >= minFirstLineLength,
		len(base64Run) >= minLineLength && (state.lineLength > 0 || state.headerLineCount == 0),
		len(base64Run) >= 2 && state.lineLength >= minLineLength && isAligned:
		s.addSpan(startOffset+column, len(base64Run))
		return keyState{isInKey: true, lineLength: len(base64Run), column: column}
	case state.lineLength > 0 || state.headerLineCount >= maxHeaderLines:
		return keyState{}
	}
	state.headerLineCount++
	return state
}

// cutBodyLine returns the base64 at the end of line, before any quotes, escapes or END marker.
func cutBodyLine(line string) (column int, base64Run string) {
	line, _, _ = strings.Cut(line, "-----END")
	for previousLength := -1; previousLength != len(line); {
		previousLength = len(line)
		line = strings.TrimRight(line, "\\\"'`,; \t\r")
		for _, suffix := range [...]string{`\n`, `\r`, `"+`, `'+`, ` +`, ` .`} {
			line = strings.TrimSuffix(line, suffix)
		}
	}
	base64Run = takeSuffix(line, isBase64Byte)
	column = len(line) - len(base64Run)
	if column > 0 && (line[column-1] == '.' || line[column-1] == '_') { // the end of a URL or of an identifier
		return column, ""
	}
	if base64Run != "" && (column == 0 && base64Run[0] == '+' || column > 0 && line[column-1] == '\\') { // skip a diff's + sign, or the letter of an escape such as \n
		return column + 1, base64Run[1:]
	}
	return column, base64Run
}

// matchPrecedingBody redacts the key body before the END line at offset endOffset, for
// text that lacks the BEGIN line.
func (s *scanner) matchPrecedingBody(endOffset int) {
	var lastLineSpans []span // the body's last line, which can be short, so it is redacted only if a full line precedes it
	for isLastLine := true; endOffset > 0; isLastLine = false {
		startOffset := bytes.LastIndexByte(s.text[:endOffset-1], '\n') + 1
		column, base64Run := cutBodyLine(viewAsString(s.text[startOffset : endOffset-1]))
		switch {
		case len(base64Run) >= minFirstLineLength, isLastLine && len(base64Run) >= 4 && strings.HasSuffix(base64Run, "="):
			s.addSpan(startOffset+column, len(base64Run))
			s.spans = append(s.spans, lastLineSpans...)
			lastLineSpans = nil
		case isLastLine && len(base64Run) >= 2:
			lastLineSpans = []span{{startOffset + column, startOffset + column + len(base64Run)}}
		default:
			return
		}
		endOffset = startOffset
	}
}
