package react

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// Step is a parsed reply: a tool call, an answer or a ParseError.
type Step struct {
	Thought string
	// Text is the answer, or unlabeled text that precedes a call.
	Text            string
	ToolName, Input string
	ParseError      string
	// MalformedToolName names the tool of an action whose input could not be parsed.
	MalformedToolName string
	// TrailingSpace is the whitespace that was trimmed from the end of Text.
	TrailingSpace string
	// HasOnlyThought marks a ParseError for a reply with only a thought.
	HasOnlyThought bool
	// RawText is the reply without the ignored text after the action.
	RawText string
}

// section identifies the part of a reply that contains a line.
type section int

const (
	sectionProse section = iota // text before the first label, such as "Thought:"
	sectionThought
	sectionAction
	sectionAnswer // text after "Final Answer:"; its labels are not parsed, so a quoted action never runs
	sectionIgnored
)

// maxLabelBytes is the line prefix length buffered to detect a label.
const maxLabelBytes = 28

var labelPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^ {0,3}(?:#{1,4} )?[*_]{0,2}(thought|action[ _]input|action|observation|final[ _]answer)(?: \d\d?)?(?:[*_]{0,2} ?: ?[*_]{2}(?:\s|$)|[*_]{0,2} ?:(?:\*\*)?)`)
})

// Parser parses a reply incrementally, independently of chunk boundaries.
type Parser struct {
	onThought, onText func(string)

	section          section
	linePrefix       []byte // start of the current line, buffered until its section is determined
	isMidLine        bool
	isTrimmingSpace  bool   // true while whitespace after a label is being discarded
	pendingFence     string // a code fence on the first line, buffered until the next line is parsed
	isWrappedInFence bool   // true if the entire reply is in a code fence
	isInFence        bool   // true while unlabeled text has an unclosed code fence
	hasFencedAction  bool
	hasAnswer        bool

	isContinuation bool

	thought, text, action, rawText strings.Builder
	ignoredBytes                   int
}

// NewParser returns a Parser that streams its output to onThought and onText.
func NewParser(onThought, onText func(string)) *Parser {
	return &Parser{onThought: onThought, onText: onText, isTrimmingSpace: true}
}

// ExpectContinuation treats a reply that starts without a label as the
// continuation of an earlier answer: its leading whitespace is kept, and its
// labels are not parsed. It must be called before Write.
func (p *Parser) ExpectContinuation() {
	p.isContinuation, p.isTrimmingSpace = true, false
}

// Write parses the next chunk of the reply.
func (p *Parser) Write(s string) {
	for line := range strings.Lines(s) {
		hasNewline := strings.HasSuffix(line, "\n")
		if p.isMidLine || p.section >= sectionAnswer {
			p.appendToSection(line)
			p.recordRawText(line)
		} else {
			p.linePrefix = append(p.linePrefix, line...)
			if hasNewline || len(p.linePrefix) >= maxLabelBytes {
				p.startLine()
			}
		}
		p.isMidLine = !hasNewline && len(p.linePrefix) == 0
	}
}

func (p *Parser) startLine() {
	line := string(p.linePrefix)
	p.linePrefix = p.linePrefix[:0]
	defer p.recordRawText(line)
	prefix, label, remainder := line[:min(len(line), maxLabelBytes)], "", line
	if match := labelPattern().FindStringSubmatch(prefix); match != nil {
		label, remainder = strings.ReplaceAll(strings.ToLower(match[1]), "_", " "), line[len(match[0]):]
	}
	if label == "observation" && !p.isInToolAction() {
		label = "" // a model-generated observation can only follow an action
	}
	isFence := strings.HasPrefix(strings.TrimLeft(prefix, " "), "```")
	isFenceOnly := isFence && len(line) < maxLabelBytes
	switch {
	case p.section == sectionProse && p.isContinuation && label == "":
		if strings.TrimSpace(line) != "" {
			p.section, p.hasAnswer = sectionAnswer, true
		}
		p.appendToSection(line)
	case p.section == sectionProse && p.text.Len() == 0 && p.pendingFence == "" && isFenceOnly && canWrapReply(line):
		p.pendingFence = line
	case p.pendingFence != "" && label != "":
		p.pendingFence, p.isWrappedInFence = "", true
		p.enterSection(label, line, remainder)
	case p.section == sectionProse && (label == "" || p.isInFence):
		p.isInFence = p.isInFence != (p.pendingFence != "") != isFence
		p.hasFencedAction = p.hasFencedAction || label == "action input"
		p.appendToSection(p.pendingFence + line)
		p.pendingFence = ""
	case label != "":
		p.enterSection(label, line, remainder)
	case p.section != sectionThought || !isFenceOnly:
		p.appendToSection(line)
	}
}

// canWrapReply reports whether fence is untagged or tagged as text or JSON.
func canWrapReply(fence string) bool {
	return slices.Contains([]string{"", "text", "txt", "plaintext", "markdown", "md", "json"}, strings.Trim(fence, "` \r\n"))
}

func (p *Parser) isInToolAction() bool {
	return p.section == sectionAction && !isPseudoTool(p.parseToolName())
}

func (p *Parser) enterSection(label, line, remainder string) {
	switch {
	case label == "action input" && p.section == sectionAction:
	case p.isInToolAction():
		p.section, remainder = sectionIgnored, line
	case label == "thought":
		p.section, p.isTrimmingSpace = sectionThought, true
	case label == "final answer":
		p.section, p.isTrimmingSpace, p.hasAnswer = sectionAnswer, true, true
		p.text.Reset()
	default:
		p.section = sectionAction
		p.action.Reset()
	}
	if label == "action input" {
		p.action.WriteString("\n" + actionInputMarker)
	}
	p.appendToSection(remainder)
}

// actionInputMarker replaces the "Action Input" label in the action buffer.
const actionInputMarker = "\x00"

func (p *Parser) appendToSection(s string) {
	if p.isTrimmingSpace && p.section != sectionAction && p.section != sectionIgnored {
		s = strings.TrimLeft(s, " \t\r\n")
		p.isTrimmingSpace = s == ""
	}
	switch p.section {
	case sectionProse, sectionAnswer:
		p.text.WriteString(s)
		p.onText(s)
	case sectionThought:
		p.thought.WriteString(s)
		p.onThought(s)
	case sectionAction:
		p.action.WriteString(s)
	case sectionIgnored:
		p.ignoredBytes += len(s)
	}
}

func (p *Parser) recordRawText(s string) {
	if p.section != sectionIgnored {
		p.rawText.WriteString(s)
	}
}

// parseToolName returns the first word of the action.
func (p *Parser) parseToolName() string {
	const maxNameBytes = 200
	text := p.action.String()
	text = strings.TrimLeft(text[:min(len(text), maxNameBytes)], " \t\r\n*`'\"[")
	if endIndex := strings.IndexAny(text, " \t\r\n*`'\"]({,"+actionInputMarker); endIndex >= 0 {
		text = text[:endIndex]
	}
	return strings.TrimSuffix(text, ".")
}

func isPseudoTool(name string) bool {
	name = strings.ToLower(name)
	return name == "none" || name == "n/a" || name == "final_answer" || name == "final"
}

// PendingAction returns the tool name of the action being streamed, or "" until
// the name is complete, and the action's size in bytes.
func (p *Parser) PendingAction() (toolName string, byteCount int) {
	text := p.action.String()
	if p.section == sectionAction && strings.Contains(text[:min(len(text), 200)], "\n") {
		toolName = p.parseToolName()
	}
	return toolName, len(text)
}

// IgnoredBytes returns the number of bytes received after a complete action.
func (p *Parser) IgnoredBytes() int { return p.ignoredBytes }

// Close finishes parsing and returns the step.
func (p *Parser) Close() Step {
	if len(p.linePrefix) > 0 {
		p.startLine()
	}
	p.appendToSection(p.pendingFence)
	text := strings.TrimRightFunc(p.text.String(), unicode.IsSpace)
	step := Step{Thought: strings.TrimSpace(p.thought.String()), Text: text, TrailingSpace: p.text.String()[len(text):], RawText: p.rawText.String()}
	if !p.isContinuation {
		step.Text = strings.TrimSpace(text)
	}
	switch {
	case p.hasAnswer:
		if p.isWrappedInFence && strings.Count(step.Text, "```")%2 == 1 {
			step.Text = strings.TrimSpace(strings.TrimSuffix(step.Text, "```"))
		}
	case p.action.Len() > 0 && !isPseudoTool(p.parseToolName()):
		step.ToolName, step.Input, step.ParseError = parseAction(p.parseToolName(), p.action.String())
		if step.ParseError != "" {
			step.MalformedToolName = p.parseToolName()
		}
	case p.hasFencedAction:
		step.ParseError = `the action is inside a code block; write it outside one, or start with "Final Answer:" if it is only an example`
	case step.Thought != "" || p.section != sectionProse:
		if _, input, _ := strings.Cut(p.action.String(), actionInputMarker); strings.HasPrefix(strings.ToLower(p.parseToolName()), "final") && strings.TrimSpace(input) != "" {
			step.Text = strings.TrimSpace(input) // the model wrote its answer as the input of a final_answer action
		} else if textBeforeLabel, textAfterLabel, found := strings.Cut(step.Thought, "Final Answer:"); found {
			step.Thought, step.Text = strings.TrimSpace(textBeforeLabel), strings.TrimSpace(textAfterLabel)
		} else {
			step.ParseError, step.HasOnlyThought = "the reply has neither an Action nor a Final Answer at the start of a line", step.Thought != ""
		}
	}
	return step
}

// parseAction extracts the JSON object after the input label or the tool name.
func parseAction(name, text string) (toolName, input, parseError string) {
	if name == "" {
		return "", "", "the Action names no tool"
	}
	_, arguments, hasInputLabel := strings.Cut(text, actionInputMarker)
	objectStartIndex := strings.IndexByte(text, '{')
	if hasInputLabel {
		arguments = strings.TrimLeft(arguments, " \t\r\n`*")
		arguments = strings.TrimSpace(strings.TrimPrefix(strings.TrimPrefix(arguments, "json"), "JSON"))
	} else if objectStartIndex >= 0 {
		arguments = text[objectStartIndex:]
	} else {
		return "", "", "the Action has no Action Input"
	}
	if !strings.HasPrefix(arguments, "{") {
		return "", "", "the Action Input is not a JSON object; write {} for no arguments"
	}
	var object json.RawMessage
	if err := json.NewDecoder(strings.NewReader(arguments)).Decode(&object); err != nil {
		return "", "", "the Action Input is not valid JSON (" + err.Error() + ")"
	}
	return name, string(object), ""
}
