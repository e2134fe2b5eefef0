package chat

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/app"
	"gantry/agent/message"
	"gantry/config"
	"gantry/tools/textfmt"
	"gantry/ui/composer"
	"gantry/ui/format"
	"gantry/ui/picker"
)

// runClientCommand runs a slash command that the session delegates to the front end.
func (m *model) runClientCommand(name, args string) tea.Cmd {
	workspace := m.session.Workspace()
	switch name {
	case "help":
		m.transcript.AppendMarkdown(formatHelp(workspace.ListCommands(), m.bindings, m.display.width))
	case "skills":
		m.transcript.showReport(formatSkills(m.session), "No skills found. A skill is NAME/SKILL.md under .agents/skills/, .claude/skills/ or skills/.")
	case "mcp":
		m.transcript.showReport(formatMCPServers(workspace), "No MCP servers are configured. Add one as [mcp.NAME] in "+workspace.Dirs().SettingsFile()+".")
	case "cost":
		m.transcript.showNotice(formatCost(m.session.Status()))
	case "context":
		return runAsync(func() (message.ContextUsage, error) { return m.session.MeasureContext(m.ctx) }, func(usage message.ContextUsage, err error) {
			if !m.transcript.showError(err) {
				m.transcript.AppendMarkdown(formatContextUsage(usage))
			}
		})
	case "diff":
		return m.overlays.openReview(args)
	case "team":
		return m.overlays.showBoard()
	case "theme":
		return m.switchTheme(args)
	case "mouse":
		m.transcript.toggleMouseCapture()
	case "quit":
		m.isQuitCommand = true
		return tea.Quit
	default:
		return m.menus.runCommand(name, args)
	}
	return nil
}

func (m *model) switchTheme(name string) tea.Cmd {
	items := []picker.Item{
		{Label: "auto", Detail: "dark or light, as the terminal reports"},
		{Label: "dark", Detail: "for a dark background"},
		{Label: "light", Detail: "for a light background"},
		{Label: "terminal", Detail: "the terminal's 16 colors"},
	}
	switch name = strings.ToLower(name); {
	case name == "":
		m.menus.openArgumentMenu("Theme", "theme", items, "")
	case findItem(items, name) < 0:
		m.transcript.showError(fmt.Errorf("unknown theme %q; use auto, dark, light or terminal", name))
	default:
		m.display.selectTheme(name)
		m.applyTheme()
		m.transcript.showError(config.SaveSetting(m.session.Workspace().Dirs(), "theme", name))
		return m.display.requestBackgroundColor()
	}
	return nil
}

func listCompletions(workspace *app.Workspace) (completions []composer.Command) {
	for _, command := range workspace.ListCommands() {
		completions = append(completions, composer.Command{Name: command.Name, Description: strings.TrimSpace(command.ArgsHint + " " + command.Description)})
	}
	return completions
}

// minTwoColumnWidth is the minimum screen width for two key columns in /help.
const minTwoColumnWidth = 112

func formatHelp(commands []app.Command, bindings []keyBinding, width int) string {
	var names, keyCells []string
	for _, command := range commands {
		names = append(names, escapeMarkdown("/"+command.Name))
	}
	addKey := func(key, description string) {
		keyCells = append(keyCells, fmt.Sprintf("| `%s` | %s ", key, escapeMarkdown(description)))
	}
	for _, binding := range bindings {
		if binding.description != "" {
			addKey(binding.keys[0], binding.description)
		}
	}
	addKey("@", "attach a file")
	addKey("!", "run a command, and show the model")
	for _, keyHelp := range composer.ListKeyHelp() {
		addKey(keyHelp.Key, keyHelp.Description)
	}
	columnCount := 1
	if width >= minTwoColumnWidth {
		columnCount = 2
	}
	rowCount := (len(keyCells) + columnCount - 1) / columnCount
	var text strings.Builder
	fmt.Fprintf(&text, "**Commands** (type `/` to see what each does): %s\n\n", strings.Join(names, " "))
	fmt.Fprintf(&text, "%s|\n%s|\n", strings.Repeat("| Key | Action ", columnCount), strings.Repeat("|---|---", columnCount))
	for rowIndex := range rowCount {
		for i := rowIndex; i < len(keyCells); i += rowCount {
			text.WriteString(keyCells[i])
		}
		text.WriteString("|\n")
	}
	return text.String()
}

func formatSkills(session *app.Session) string {
	var text strings.Builder
	for _, skill := range session.Workspace().LoadLibrary().Skills {
		fmt.Fprintf(&text, "- **%s** (%s): %s\n", escapeMarkdown(skill.Name), escapeMarkdown(session.RelativePath(skill.Path)), escapeMarkdown(skill.Description))
	}
	return text.String()
}

func formatMCPServers(workspace *app.Workspace) string {
	var text strings.Builder
	for _, server := range workspace.ListMCPServers() {
		fmt.Fprintf(&text, "- **%s**: %s. %s", escapeMarkdown(server.Name), server.State, escapeMarkdown(server.FailureReason))
		if len(server.ToolNames) > 0 {
			fmt.Fprintf(&text, "%s: %s", textfmt.FormatCount(len(server.ToolNames), "tool"), escapeMarkdown(strings.Join(server.ToolNames, ", ")))
		}
		text.WriteString("\n")
	}
	return text.String()
}

func formatCost(status app.Status) string {
	text := fmt.Sprintf("This session: %s, %s.", textfmt.FormatCount(status.RequestCount, "request"), format.Usage(status.Usage))
	if status.CostLimit > 0 {
		text += fmt.Sprintf(" Since gantry started: %s of at most $%g.", format.Cost(status.SpentUsage), status.CostLimit)
	}
	return text
}

func formatContextUsage(usage message.ContextUsage) string {
	const barWidth = 24
	var text strings.Builder
	fmt.Fprintf(&text, "The context contains about **%s** ", format.Tokens(usage.TotalTokens))
	if usage.ContextWindow > 0 {
		fmt.Fprintf(&text, "of %s tokens (%d%%).", format.Tokens(usage.ContextWindow), usage.TotalTokens*100/usage.ContextWindow)
	} else {
		text.WriteString("tokens. The context window is unknown; `--context-window` sets it.")
	}
	text.WriteString("\n\n| Part | Tokens | Share |\n|---|--:|---|\n")
	addRow := func(name string, tokenCount int) {
		bar := strings.Repeat("▇", (tokenCount*barWidth+usage.TotalTokens/2)/max(usage.TotalTokens, 1))
		fmt.Fprintf(&text, "| %s | %s | %s |\n", name, format.Tokens(tokenCount), bar)
	}
	addRow("System prompt and instructions", usage.SystemTokens)
	addRow("Tool schemas", usage.ToolSchemaTokens)
	addRow("Your messages and files", usage.PromptTokens)
	addRow("Answers and reasoning", usage.AnswerTokens)
	addRow("Tool calls", usage.CallTokens)
	addRow("Tool output", usage.ToolOutputTokens)
	return text.String()
}

// escapeMarkdown returns text as one line of literal Markdown, which is also valid in a table cell.
func escapeMarkdown(text string) string {
	var out strings.Builder
	for _, r := range strings.Join(strings.Fields(text), " ") {
		if strings.ContainsRune("\\`*_[]<>|&", r) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}
