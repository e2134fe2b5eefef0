// Package react implements the ReAct text protocol for models without native
// tool calling. It accepts any tool; names occur only in examples and an alias.
package react

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Tool is a tool definition listed in the prompt.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage
}

// Small models start every reply with a thought, so formatInstructions must
// include a thought before the final answer.
const formatInstructions = `To use a tool, reply with exactly these three lines, then stop:

Thought: what to do next, and why
Action: the tool's name
Action Input: its arguments, as one JSON object

The result comes back as "Observation: ...". Never write one yourself. When you need no more tools, reply:

Thought: I have the answer.
Final Answer: your answer to the user`

// BuildPrompt returns the ReAct section of the system prompt.
func BuildPrompt(tools []Tool) string {
	var b strings.Builder
	b.WriteString("# Tools\n\n")
	for _, t := range tools {
		fmt.Fprintf(&b, "%s: %s\nArguments: %s\n\n", t.Name, t.Description, t.Schema)
	}
	b.WriteString("# How to reply\n\n" + formatInstructions)
	for _, example := range []struct{ request, thought, tool, input, result, answer string }{
		{"Which port does app.ini set?", "I need to read the file.", "read_file", `{"path": "app.ini"}`, "port = 7040", "It sets port 7040."},
		{"Run the command: echo hi", "I will run it.", "bash", `{"command": "echo hi"}`, "exit 0\nstdout:\nhi", "It printed hi."},
	} {
		if slices.ContainsFunc(tools, func(t Tool) bool { return t.Name == example.tool }) {
			fmt.Fprintf(&b, "\n\nExample, for the request %q:\n\n%s\n%s\n%s", example.request,
				FormatAction(example.thought, example.tool, example.input), FormatObservation(example.result), FormatAnswer("I have the answer.", example.answer))
		}
	}
	return b.String()
}

// FormatAction returns a tool call in canonical ReAct format.
func FormatAction(thought, toolName, input string) string {
	return formatThought(thought) + "Action: " + toolName + "\nAction Input: " + input
}

// FormatAnswer returns a final answer in canonical ReAct format.
func FormatAnswer(thought, answer string) string {
	return formatThought(thought) + "Final Answer: " + answer
}

func formatThought(thought string) string {
	if thought = strings.TrimSpace(thought); thought == "" {
		return ""
	}
	return "Thought: " + thought + "\n"
}

// FormatObservation returns a tool result in ReAct format.
func FormatObservation(result string) string { return "Observation: " + result }

// FormatCorrection returns the observation for a reply that failed to parse.
func FormatCorrection(parseError string) string {
	return FormatObservation("Nothing ran, because " + parseError + ".\n\n" + formatInstructions)
}

// ResolveToolName returns the element of toolNames that matches name exactly,
// case-insensitively or by alias. Without a match it returns name.
func ResolveToolName(name string, toolNames []string) string {
	if slices.Contains(toolNames, name) {
		return name
	}
	for _, tool := range toolNames {
		if strings.EqualFold(tool, name) || tool == "bash" && strings.EqualFold(name, "run_command") {
			return tool
		}
	}
	return name
}
