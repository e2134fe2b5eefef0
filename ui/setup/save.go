package setup

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/app"
	"gantry/config"
)

// offerSave shows the last page, which offers auto mode if the sandbox works.
// Its first option keeps the current mode, and writes no mode setting.
func (m *Model) offerSave(provider app.ProviderSetup, modelID, probeSummary string) tea.Cmd {
	return m.runRequest(saveStage, probeSummary+"\n\nTesting the sandbox…", func(context.Context) func() tea.Cmd {
		mode := m.options.Workspace.LoadStoredMode()
		limitation, sandboxErr := m.checkSandbox()
		return func() tea.Cmd {
			options := []option{{"Save, and keep " + string(mode) + " mode", mode.Describe(), func() tea.Cmd { return m.saveSelection(provider, modelID, "") }}}
			if sandboxErr == nil && mode != config.ModeAuto {
				options = append(options, option{"Save, and use auto mode", config.ModeAuto.Describe(), func() tea.Cmd { return m.saveSelection(provider, modelID, config.ModeAuto) }})
			}
			intro := probeSummary + "\n\n" + describeSandbox(limitation, sandboxErr)
			return m.pushPage(&page{stage: saveStage, intro: intro, field: &menu{title: "Default mode", options: options}})
		}
	})
}

func describeSandbox(limitation string, sandboxErr error) string {
	const autoModeText = "The sandbox works here. In auto mode, gantry edits the project and runs commands without asking; the commands have no network, and cannot see your other projects."
	switch {
	case sandboxErr != nil:
		return "auto mode needs the sandbox, which does not work here: " + sandboxErr.Error() + "."
	case limitation != "":
		return autoModeText + " However, " + limitation + "."
	}
	return autoModeText + " In the chat, Shift+Tab changes the mode."
}

// saveSelection saves provider, modelID and mode, and ends setup. An empty mode
// leaves the mode setting unchanged.
func (m *Model) saveSelection(provider app.ProviderSetup, modelID string, mode config.Mode) tea.Cmd {
	modelName, err := provider.Save(modelID, mode)
	if err != nil {
		return m.showError("Not saved: " + err.Error() + ". Fix that, and press enter again.")
	}
	return m.finishSetup(Result{Model: modelName, Mode: mode})
}
