package agent

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gantry/agent/event"
	"gantry/agent/permission"
	"gantry/prompts"
	"gantry/tools/toolcall"
)

// newDirectoryTracker returns the interceptor that collects t.visitedPaths.
func (t *turn) newDirectoryTracker() Interceptor {
	return Interceptor{AfterRun: func(_ context.Context, call *Call, endEvent *event.ToolEnd) {
		hasRun := endEvent.Status == event.Succeeded || endEvent.Status == event.Failed && call.Tool.Effect == toolcall.EffectCommand
		if call.Action != nil && hasRun {
			t.totalsMu.Lock()
			defer t.totalsMu.Unlock()
			t.visitedPaths = slices.Concat(t.visitedPaths, call.Action.Intent.Paths, guessCommandPaths(call.Action.Intent))
		}
	}}
}

// guessCommandPaths returns the probable paths among the first words of a
// command: those with a slash, and the arguments of cd. A false positive only
// costs a lookup of AGENTS.md.
func guessCommandPaths(intent toolcall.Intent) (paths []string) {
	words := strings.FieldsFunc(intent.Command, func(r rune) bool { return strings.ContainsRune(" \t\n\"';&|()<>=", r) })
	for i, word := range words[:min(len(words), 100)] {
		if filepath.IsAbs(word) {
			paths = append(paths, word)
		} else if strings.Contains(word, "/") || i > 0 && words[i-1] == "cd" {
			paths = append(paths, filepath.Join(intent.Dir, word))
		}
	}
	return paths
}

// sendNestedInstructions sends the AGENTS.md files that apply to t.visitedPaths.
func (t *turn) sendNestedInstructions() {
	for _, path := range t.visitedPaths {
		for _, instruction := range prompts.LoadNestedInstructions(t.runtime.getPromptSources(t.runtime.location), path) {
			text := t.runtime.formatInstruction(instruction)
			isKnown := strings.Contains(t.systemPrompt, text) || slices.Contains(t.snapshotState().stickyReminders, text)
			if !isKnown && t.runtime.decideRead(instruction.Path) != permission.Denied {
				t.emit(event.Reminder{Text: text, Label: "Following " + t.runtime.Tree.RelativePath(instruction.Path), IsSticky: true})
			}
		}
	}
	t.visitedPaths = nil
}

func (r *Runtime) formatInstruction(instruction prompts.Instruction) string {
	return fmt.Sprintf("<instructions from=%q>\n%s\n</instructions>", r.Tree.RelativePath(instruction.Path), r.Redactor().RedactString(strings.TrimSpace(instruction.Text)))
}
