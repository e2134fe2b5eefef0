package agent

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"gantry/agent/llm"
	"gantry/prompts"
	"gantry/tools"
	"gantry/tools/fspath"
)

// turnConfig is the model, prompt and tool set of a turn. It is rebuilt for
// each turn, so that edits to a prompt file take effect, and is deterministic,
// so that the provider's prompt cache hits.
type turnConfig struct {
	model          llm.Model
	definition     prompts.Agent
	library        *prompts.Library
	tools          []tools.Tool
	toolSchemas    []llm.Tool
	knownToolNames []string // names of all tools, including those that the model is not offered
	systemPrompt   string
	skillDirs      []string
	isReduced      bool // true if built for a context window below smallContextWindow
}

// smallContextWindow is the token count below which a model gets the short
// prompt and only the core tools.
const smallContextWindow = 12_000

func (t *turn) loadTurnConfig(ctx context.Context) (err error) {
	t.turnConfig = turnConfig{library: t.runtime.LoadLibrary(t.runtime.location)}
	if t.turnOptions.Definition != nil {
		t.definition = *t.turnOptions.Definition
	} else {
		t.definition, err = t.library.FindAgent(t.turnOptions.Name)
	}
	if err != nil {
		return err
	}
	t.model = t.turnOptions.Model
	if t.definition.Model != "" {
		t.model, err = t.runtime.getCachedModel(t.definition.Model, t.runtime.Effort())
		if err != nil {
			return fmt.Errorf("agent %s: %w", t.definition.Name, err)
		}
	}
	if info := t.model.Info(); info.ContextWindow == 0 || info.Price == nil && t.runtime.Budget.Check(info) != nil {
		t.model.Discover(ctx)
	}
	t.isReduced = t.hasSmallContextWindow()
	t.env.MaxResultBytes = t.getContextWindow() / 4 * bytesPerToken
	t.selectTools(ctx)
	t.systemPrompt = t.buildSystemPrompt()
	for _, skill := range t.library.Skills {
		t.skillDirs = append(t.skillDirs, filepath.Dir(fspath.RealPath(skill.Path)))
	}
	return ctx.Err()
}

func (t *turn) hasSmallContextWindow() bool {
	contextWindow := t.getContextWindow()
	return contextWindow > 0 && contextWindow < smallContextWindow
}

// needsReducedConfig reports whether the context window is below
// smallContextWindow while the full prompt and tool set are loaded. Ollama
// reports the size only after it has loaded the model.
func (t *turn) needsReducedConfig() bool {
	return !t.isReduced && t.usesDefaultPrompt() && t.hasSmallContextWindow()
}

func (t *turn) selectTools(ctx context.Context) {
	t.env.Subagents, t.env.RunSubagent = nil, t.runSubagent
	for _, subagent := range t.listSubagents() {
		t.env.Subagents = append(t.env.Subagents, tools.Subagent{Name: subagent.Name, Description: subagent.Description})
	}
	if t.runtime.IsInteractive {
		t.env.AskQuestion = t.askQuestion
	}
	for _, tool := range t.runtime.listTools(ctx) {
		t.knownToolNames = append(t.knownToolNames, tool.Name)
		// Only the default agent is limited to the core tools.
		isOmitted := t.isReduced && t.usesDefaultPrompt() && !tool.IsCore
		if t.definition.AllowsTool(tool.Name) && !isOmitted && (tool.Configure == nil || tool.Configure(&tool, t.env)) {
			t.tools = append(t.tools, tool)
		}
	}
	t.tools = append(t.tools, t.turnOptions.ExtraTools...)
	for _, tool := range t.tools {
		t.toolSchemas = append(t.toolSchemas, llm.Tool{Name: tool.Name, Description: tool.Description, Schema: tool.Schema()})
	}
}

// reportPromptFileWarnings emits the warnings that loadTurnConfig collected.
func (t *turn) reportPromptFileWarnings() {
	for _, name := range t.definition.FindUnknownTools(t.knownToolNames) {
		sortedNames := slices.Compact(slices.Sorted(slices.Values(t.knownToolNames)))
		t.warnOnce(fmt.Sprintf("Agent %s lists the unknown tool %q; the tools are %s.", t.definition.Name, name, strings.Join(sortedNames, ", ")))
	}
	for _, warning := range t.library.Warnings {
		t.warnOnce(warning)
	}
}

func (t *turn) usesDefaultPrompt() bool {
	return t.definition.Name == DefaultAgent && t.definition.Path == ""
}

// DefaultAgent is the name of the built-in prompt file.
const DefaultAgent = "default"

// findTool returns the element of c.tools called name, or the zero Tool.
func (c *turnConfig) findTool(name string) tools.Tool {
	if i := slices.IndexFunc(c.tools, func(tool tools.Tool) bool { return tool.Name == name }); i >= 0 {
		return c.tools[i]
	}
	return tools.Tool{}
}

func (t *turn) buildSystemPrompt() string {
	body := t.definition.Body
	if t.isReduced && t.usesDefaultPrompt() {
		body = prompts.BuiltinText("short")
	}
	parts := []string{
		strings.TrimSpace(body),
		fmt.Sprintf("Date: %s. Platform: %s. Directory: %s", time.Now().Format(time.DateOnly), runtime.GOOS, t.runtime.Tree.Dir),
	}
	for _, instruction := range prompts.LoadInstructions(t.runtime.getPromptSources(t.runtime.location)) {
		parts = append(parts, t.runtime.formatInstruction(instruction))
	}
	if len(t.library.Skills) > 0 && t.findTool(tools.NewReadFileTool().Name).Prepare != nil {
		skillList := "Skills. When one fits the task, read its file first and follow it:"
		for _, skill := range t.library.Skills {
			skillList += fmt.Sprintf("\n- %s (%s): %s", skill.Name, skill.Path, skill.Description)
		}
		parts = append(parts, skillList)
	}
	return strings.Join(parts, "\n\n")
}
