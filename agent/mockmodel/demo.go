package mockmodel

import (
	"slices"
	"strings"
	"time"

	"gantry/agent/llm"
	"gantry/agent/message"
)

// The demo project requires only a shell, so it runs on every supported system.
const (
	// DemoPrompt is the user prompt that RunDemoScript handles.
	DemoPrompt = "slug.sh leaves stray dashes, as in `hello--world-`. Fix it."
	// DemoCheckCommand is the demo project's check command.
	DemoCheckCommand = "sh check.sh"
)

// File is a file of the demo project.
type File struct{ Path, Content string }

// ListDemoFiles returns the files of the demo project.
func ListDemoFiles() []File {
	return []File{
		{"README.md", "# slug\n\n`sh slug.sh TITLE` turns a title into the last segment of a URL.\n`sh check.sh` runs the tests.\n"},
		{"slug.sh", `#!/bin/sh
# Prints a title as a slug: lower case, with a dash between words.

slug() {
	printf '%s\n' "$1" |
		tr 'A-Z' 'a-z' |
` + demoOriginalCommand + `
}

slug "$*"
`},
		{"check.sh", `#!/bin/sh
status=0

expect() {
	actual=$(sh slug.sh "$1")
	if [ "$actual" = "$2" ]; then
		echo "ok    $1"
	else
		echo "FAIL  $1: got '$actual', expected '$2'"
		status=1
	fi
}

expect 'Plain title' plain-title
expect 'Hello, World' hello-world
expect '(Draft) notes!' draft-notes
exit $status
`},
	}
}

const (
	demoOriginalCommand = "\t\tsed 's/[^a-z0-9]/-/g'"
	demoSedFirstEdit    = "\t\tsed 's/[^a-z0-9]/-/g' |\n\t\ttr -s '-'"
	demoSedSecondEdit   = "\t\ttr -s '-' |\n\t\tsed 's/^-//; s/-$//'"
	demoAwkFirstEdit    = "\t\tawk '{ gsub(/[^a-z0-9]+/, \"-\"); print }'"
	demoAwkSecondEdit   = "\"-\"); gsub(/^-|-$/, \"\"); print"
)

// RunDemoScript is the Script for `gantry demo`. It branches on the actual tool
// results, so the user can reject any call.
func RunDemoScript(req llm.Request) Step {
	step := selectDemoStep(req)
	step.Delay, step.ChunkInterval = 250*time.Millisecond, 14*time.Millisecond
	return step
}

func selectDemoStep(req llm.Request) Step {
	if req.ShouldForbidCalls {
		return NewTextStep("Collapse and trim the dashes of a slug")
	}
	lastMessage := req.Messages[len(req.Messages)-1]
	var call message.Call
	for _, m := range req.Messages {
		if i := slices.IndexFunc(m.Calls, func(c message.Call) bool { return c.ID == lastMessage.CallID }); i >= 0 {
			call = m.Calls[i]
		}
	}
	isRejected := strings.HasPrefix(lastMessage.Text, "The user rejected")
	switch {
	case !slices.ContainsFunc(req.Messages, func(m *message.Message) bool { return m.Role == message.Assistant }):
		return Step{
			Reasoning: "I should find where the slug is made, and see what the tests expect, before I change anything.",
			Text:      "I'll find where slugs are made.", Calls: []Call{NewCall("search_files", "query", `slug\(`)},
		}
	case call.Name == "search_files":
		return Step{Calls: []Call{NewCall("read_file", "path", "slug.sh"), NewCall("read_file", "path", "check.sh")}}
	case call.Name == "read_file":
		return newDemoEditStep("Each non-alphanumeric character becomes a separate dash. `awk` can replace a whole sequence with one.", demoOriginalCommand, demoAwkFirstEdit)
	case call.Name == "replace_in_file" && isRejected && strings.Contains(call.Arguments, "awk"):
		return newDemoEditStep("Understood. I'll keep `sed`, and squeeze the dashes with `tr -s`.", demoOriginalCommand, demoSedFirstEdit)
	case call.Name == "replace_in_file" && !lastMessage.IsFailure:
		return Step{Text: "Now the check.", Calls: []Call{NewCall("run_check")}}
	case call.Name == "run_check" && !lastMessage.IsFailure:
		return NewTextStep("Fixed in `slug.sh`, and the check passes.\n\n| Title | Slug |\n|---|---|\n| Hello, World | `hello-world` |\n| (Draft) notes! | `draft-notes` |\n\n" + demoTips)
	case call.Name == "run_check" && strings.Contains(lastMessage.Text, "-draft-notes-"):
		const explanation = "Repeated dashes are fixed, but a dash remains at each end. I'll trim those."
		if slices.ContainsFunc(req.Messages, func(m *message.Message) bool { return strings.Contains(m.Text, "I'll keep `sed`") }) {
			return newDemoEditStep(explanation, "\t\ttr -s '-'", demoSedSecondEdit)
		}
		return newDemoEditStep(explanation, "\"-\"); print", demoAwkSecondEdit)
	}
	return NewTextStep("The demo script has no more replies. A real model would continue from here.\n\n" + demoTips)
}

const demoTips = "Try `/diff` to review the changes, `/undo` to revert them, or **Ctrl+O** to expand tool output."

func newDemoEditStep(explanation, oldText, newText string) Step {
	return Step{Text: explanation, Calls: []Call{NewCall("replace_in_file", "path", "slug.sh", "oldText", oldText, "newText", newText)}}
}
