package react

import (
	"encoding/json"
	"slices"
	"strings"
)

// ContainsUnparsedCall reports whether text contains a call to one of toolNames.
// Markdown code is ignored, unless the call is the entire text.
func ContainsUnparsedCall(text string, toolNames []string) bool {
	if isBareCall(text, toolNames) {
		return true
	}
	markers := []string{"<tool_call>", "<function=", "[TOOL_CALLS]", "<|tool_call>", "<｜tool▁calls▁begin｜>", "<｜DSML｜",
		"<|tool_calls_section_begin|>", "[TOOL_REQUEST]"}
	if !slices.ContainsFunc(markers, func(marker string) bool { return strings.Contains(text, marker) }) {
		return false
	}
	text = stripCode(text)
	for _, marker := range markers {
		const maxNameOffset = 120 // maximum distance in bytes from a marker to the tool name
		for _, suffix := range strings.Split(text, marker)[1:] {
			suffix = strings.TrimSpace(suffix[:min(len(suffix), maxNameOffset)])
			firstToken, _, _ := strings.Cut(suffix, " ")
			if suffix != "" && strings.ContainsRune("{[<", rune(suffix[0])) {
				firstToken = suffix
			}
			if slices.ContainsFunc(toolNames, func(tool string) bool { return strings.Contains(firstToken, tool) }) || strings.HasPrefix(suffix, "invoke name=") {
				return true
			}
		}
	}
	return false
}

func isBareCall(text string, toolNames []string) bool {
	text = strings.TrimSpace(strings.TrimPrefix(strings.Trim(text, "` \r\n"), "json"))
	var call struct {
		Name                  string
		Arguments, Parameters json.RawMessage
	}
	return strings.HasPrefix(text, "{") && json.Unmarshal([]byte(text), &call) == nil &&
		slices.Contains(toolNames, call.Name) && len(call.Arguments)+len(call.Parameters) > 0
}

// stripCode removes fenced code blocks and inline code.
func stripCode(text string) string {
	var b strings.Builder
	isInFence := false
	for line := range strings.Lines(text) {
		if trimmedLine := strings.TrimSpace(line); strings.HasPrefix(trimmedLine, "```") || strings.HasPrefix(trimmedLine, "~~~") {
			isInFence = !isInFence
		} else if !isInFence {
			for i, span := range strings.Split(line, "`") {
				if i%2 == 0 {
					b.WriteString(span)
				}
			}
		}
	}
	return b.String()
}
