package setup

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/app"
	"gantry/config"
)

// promptParameter asks for the first of provider.MissingParameters, such as a region.
func (m *Model) promptParameter(provider app.ProviderSetup) tea.Cmd {
	parameter := provider.MissingParameters[0]
	input := m.newTextInput(provider.Label+" "+parameter.Label, "such as "+parameter.Example, func(value string) tea.Cmd {
		if err := parameter.Validate(value); err != nil {
			return m.showError("The value " + err.Error() + ".")
		}
		return m.selectProvider(provider.WithParameter(parameter.Key, value))
	})
	intro := fmt.Sprintf("Enter the %s, because %s is not set. It is saved as %s in [providers.%s].", parameter.Label, parameter.Variables[0], parameter.Key, provider.Name)
	return m.pushPage(&page{stage: providerStage, intro: intro, field: input})
}

// offerKeyCommand asks whether to run provider.SuggestedKeyCommand. It replaces the
// API key prompt for a provider whose access tokens expire.
func (m *Model) offerKeyCommand(provider app.ProviderSetup) tea.Cmd {
	command := strings.Join(provider.SuggestedKeyCommand, " ")
	intro := fmt.Sprintf("%s uses access tokens that expire, so gantry stores none. It can run a command that prints one, which is saved as key_command. "+
		"Install %s and sign in first, or set %s and restart.", provider.Label, provider.SuggestedKeyCommand[0], provider.APIKeyEnv)
	options := []option{{"Run " + command, "", func() tea.Cmd { return m.listModels(provider.WithSuggestedKeyCommand()) }}}
	return m.pushPage(&page{stage: keyStage, intro: intro, field: &menu{title: "Access token for " + provider.Label, options: options}})
}

// confirmKeyCommand shows the configured key_command before a request runs it.
func (m *Model) confirmKeyCommand(provider app.ProviderSetup) tea.Cmd {
	intro := fmt.Sprintf("The API key comes from key_command in [providers.%s], so setup will run:\n\n%q", provider.Name, provider.KeyCommand())
	options := []option{{"Run this command", "", func() tea.Cmd { return m.listModels(provider) }}}
	return m.pushPage(&page{stage: keyStage, intro: intro, field: &menu{title: "API key for " + provider.Label, options: options}})
}

// suggestParameterFix returns the next step if a cloud's host is unreachable.
func suggestParameterFix(provider app.ProviderSetup) string {
	var labels []string
	for _, parameter := range config.ListCloudParameters(provider.Name) {
		labels = append(labels, parameter.Label)
	}
	return "Check the network, or go back and correct the " + strings.Join(labels, " or ") + "."
}
