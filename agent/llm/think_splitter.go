package llm

import "strings"

const thinkOpenTag, thinkCloseTag = "<think>", "</think>"

// thinkSplitter extracts a leading <think> block. Later tags are plain text.
type thinkSplitter struct {
	state       thinkState
	pendingText string // a possible tag prefix
}

type thinkState int

const (
	stateBeforeThink thinkState = iota
	stateInsideThink
	stateAfterThink // only whitespace has followed the block
	statePlainText
)

func (t *thinkSplitter) splitChunk(s string) (thought, text string) {
	const spaceChars, maxLeadingSpaceBytes = " \r\n", 64
	s, t.pendingText = t.pendingText+s, ""
	if t.state == stateBeforeThink {
		trimmedText := strings.TrimLeft(s, spaceChars)
		switch {
		case len(s)-len(trimmedText) > maxLeadingSpaceBytes:
			t.state = statePlainText
		case strings.HasPrefix(trimmedText, thinkOpenTag):
			t.state, s = stateInsideThink, trimmedText[len(thinkOpenTag):]
		case strings.HasPrefix(thinkOpenTag, trimmedText):
			t.pendingText = s
			return "", ""
		default:
			t.state = statePlainText
		}
	}
	if t.state == stateInsideThink {
		var isClosed bool
		if thought, s, isClosed = strings.Cut(s, thinkCloseTag); !isClosed {
			if i := strings.LastIndexByte(thought, '<'); i >= 0 && strings.HasPrefix(thinkCloseTag, thought[i:]) {
				thought, t.pendingText = thought[:i], thought[i:]
			}
			return thought, ""
		}
		t.state = stateAfterThink
	}
	if t.state == stateAfterThink {
		if s = strings.TrimLeft(s, spaceChars); s != "" {
			t.state = statePlainText
		}
	}
	return thought, s
}

// flushPendingText returns the buffered text at the end of the stream.
func (t *thinkSplitter) flushPendingText() (thought, text string) {
	if t.state == stateInsideThink {
		return t.pendingText, ""
	}
	return "", t.pendingText
}

// splitUnopenedThink extracts reasoning whose opening tag was part of the
// prompt. The closing tag must be on its own line and outside a code block.
func splitUnopenedThink(content string) (thought, text string) {
	thought, text, found := strings.Cut(content, "\n"+thinkCloseTag+"\n")
	if !found || strings.Contains(thought, thinkOpenTag) || strings.Count(thought, "```")%2 == 1 {
		return "", content
	}
	return thought, strings.TrimLeft(text, "\r\n")
}
