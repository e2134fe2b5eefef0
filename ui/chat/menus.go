package chat

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/app"
	"gantry/agent/event"
	"gantry/agent/modelinfo"
	"gantry/config"
	"gantry/tools/textfmt"
	"gantry/ui/format"
	"gantry/ui/markdown"
	"gantry/ui/picker"
)

// menuController builds the menus of slash commands, and passes the selection to the session.
type menuController struct {
	ctx        context.Context
	session    *app.Session
	overlays   *overlayHost
	transcript *transcriptPane
	clipboard  clipboard
}

func (c *menuController) runCommand(name, args string) tea.Cmd {
	var items []picker.Item
	switch status := c.session.Status(); name {
	case "mode":
		for _, mode := range config.ListModes() {
			items = append(items, picker.Item{Label: string(mode), Detail: mode.Describe()})
		}
		c.openArgumentMenu("Mode", name, items, string(status.Mode))
	case "effort":
		for _, level := range app.ListEffortLevels() {
			items = append(items, picker.Item{Label: level})
		}
		c.openArgumentMenu("Reasoning effort", name, items, status.Effort)
	case "agent":
		library := c.session.Workspace().LoadLibrary()
		for _, agent := range library.Agents {
			items = append(items, picker.Item{Label: agent.Name, Detail: agent.Description})
		}
		c.openArgumentMenu("Agent", name, items, cmp.Or(status.AgentName, "default")).SetStatus(strings.Join(library.Warnings, " "))
	case "model":
		return c.openModelMenu(status.Model.Name)
	case "resume":
		return c.openResumeMenu(status.SessionID)
	case "rewind":
		c.openRewindMenu()
	case "permissions":
		c.openRulesMenu()
	case "copy":
		return c.copyAnswer(args)
	}
	return nil
}

// openMenu shows a menu of items. onConfirm receives the selected item's index.
func (c *menuController) openMenu(title string, items []picker.Item, onConfirm func(index int)) *menuPanel {
	menu := &menuPanel{picker.New(c.overlays.display.theme, title, items), func(index int) tea.Cmd {
		onConfirm(index)
		return nil
	}}
	c.overlays.panel = menu
	return menu
}

// openArgumentMenu shows a menu that runs command with the selected label.
func (c *menuController) openArgumentMenu(title, command string, items []picker.Item, currentLabel string) *menuPanel {
	menu := c.openMenu(title, items, func(i int) { c.session.RunCommand(command, items[i].Label) })
	menu.SelectItem(findItem(items, currentLabel))
	return menu
}

func findItem(items []picker.Item, label string) int {
	return slices.IndexFunc(items, func(item picker.Item) bool { return item.Label == label })
}

func (c *menuController) openModelMenu(currentName string) tea.Cmd {
	var items []picker.Item
	menu := c.openMenu("Model", nil, func(i int) { c.session.RunCommand("model", items[i].Label) })
	menu.SetStatus("Querying the providers…")
	listModels := func() ([]modelinfo.Info, error) { return c.session.Workspace().ListModels(c.ctx, "", currentName) }
	return runAsync(listModels, func(models []modelinfo.Info, err error) {
		for _, modelInfo := range models {
			items = append(items, picker.Item{Label: modelInfo.Name, Detail: format.ModelSummary(modelInfo)})
		}
		menu.SetItems(items)
		menu.SelectItem(findItem(items, currentName))
		menu.SetStatus("")
		if err != nil {
			menu.SetStatus(textfmt.CapitalizeSentence(err.Error()))
		}
	})
}

func (c *menuController) openResumeMenu(currentID string) tea.Cmd {
	var ids []string
	listItems := func() (items []picker.Item, err error) {
		summaries, err := c.session.Workspace().ListSessions()
		for _, s := range summaries {
			if s.ID != currentID {
				ids = append(ids, s.ID)
				items = append(items, picker.Item{Label: s.Title(), Detail: format.RelativeTime(s.UpdateTime), SearchText: s.ID + " " + strings.Join(s.Prompts, " ")})
			}
		}
		return items, err
	}
	return runAsync(listItems, func(items []picker.Item, err error) {
		switch {
		case c.transcript.showError(err):
		case len(items) == 0:
			c.transcript.showNotice("This project has no other session.")
		default:
			c.openMenu("Resume a session", items, func(i int) { c.session.RunCommand("resume", ids[i]) })
		}
	})
}

func (c *menuController) openRewindMenu() {
	checkpoints := c.session.ListCheckpoints()
	if len(checkpoints) == 0 {
		c.transcript.showNotice("There is nothing to rewind yet.")
		return
	}
	items := make([]picker.Item, len(checkpoints))
	for i, checkpoint := range checkpoints {
		items[i] = picker.Item{Label: "(the compaction)"}
		if prompt := checkpoint.Prompt; prompt != nil {
			items[i] = picker.Item{Label: prompt.Text[:min(len(prompt.Text), 400)], Detail: format.RelativeTime(prompt.Timestamp)}
		}
	}
	c.openMenu("Rewind to before", items, func(i int) {
		rewindSession := func(scope app.RewindScope) { c.transcript.showError(c.session.Rewind(checkpoints[i].ID, scope)) }
		if i == 0 && checkpoints[i].Prompt == nil { // no turn follows the compaction, so no file changed
			rewindSession(app.RewindConversation)
			return
		}
		c.openMenu("Rewind", []picker.Item{
			app.RewindBoth:         {Label: "Both", Detail: "the files and the conversation"},
			app.RewindConversation: {Label: "Conversation", Detail: "keep the files"},
			app.RewindFiles:        {Label: "Files", Detail: "keep the conversation"},
		}, func(scope int) { rewindSession(app.RewindScope(scope)) })
	})
}

func (c *menuController) openRulesMenu() {
	rules := c.session.ListRules()
	if len(rules) == 0 {
		c.transcript.showNotice("There are no rules. Press a in an approval prompt to add one.")
		return
	}
	items := make([]picker.Item, len(rules))
	for i, rule := range rules {
		items[i] = picker.Item{Label: rule.Text, Detail: "allowed for this " + string(rule.Scope)}
		if rule.IsDeny {
			items[i].Detail = "denied by the settings"
		} else if rule.Scope == event.ScopeSettings {
			items[i].Detail = "allowed by the settings or a flag"
		}
	}
	c.openMenu("Rules: Enter removes one", items, func(i int) {
		switch rule := rules[i]; {
		case rule.IsDeny:
			c.transcript.showNotice("To remove a deny rule, delete it from config.toml.")
			return
		case c.transcript.showError(c.session.RevokeRule(rule)):
			return
		case rule.Scope == event.ScopeSettings:
			c.transcript.showNotice("Removed " + rule.Text + " until gantry restarts.")
		default:
			c.transcript.showNotice("Removed " + rule.Text + ".")
		}
		if len(rules) > 1 {
			c.openRulesMenu()
		}
	})
}

// copyAnswer copies code block number blockArg of the last answer. If blockArg
// is empty, it opens a menu of the whole answer and its code blocks.
func (c *menuController) copyAnswer(blockArg string) tea.Cmd {
	answer := c.transcript.LastAnswer()
	blocks := markdown.ExtractCodeBlocks(answer)
	copyPart := func(blockNumber int) tea.Cmd {
		if blockNumber == 0 {
			return c.clipboard.copyText(answer, "the last answer")
		}
		return c.clipboard.copyText(blocks[blockNumber-1].Source, fmt.Sprint("code block ", blockNumber))
	}
	switch blockNumber, _ := strconv.Atoi(blockArg); {
	case answer == "":
		c.transcript.showNotice("There is no answer to copy yet.")
	case 1 <= blockNumber && blockNumber <= len(blocks), blockArg == "" && len(blocks) == 0:
		return copyPart(blockNumber)
	case blockArg != "":
		c.transcript.showError(fmt.Errorf("the last answer has %s; /copy without a number lists them", textfmt.FormatCount(len(blocks), "code block")))
	default:
		items := []picker.Item{{Label: "The whole answer"}}
		for i, block := range blocks {
			firstLine, _, _ := strings.Cut(strings.TrimSpace(block.Source), "\n")
			items = append(items, picker.Item{Label: fmt.Sprintf("Block %d %s", i+1, block.Language), Detail: firstLine})
		}
		c.overlays.panel = &menuPanel{picker.New(c.overlays.display.theme, "Copy", items), copyPart}
	}
	return nil
}
