package setup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/app"
	"gantry/agent/modelinfo"
	"gantry/ui/format"
)

func (m *Model) showProviderList() {
	providers := m.options.Workspace.ListProviderSetups()
	var options []option
	for _, provider := range providers {
		options = append(options, option{provider.Label, describeProvider(provider), func() tea.Cmd { return m.selectProvider(provider) }})
	}
	list := m.newSearchList("Provider", append(options,
		option{"Another base URL", "any Chat Completions server", m.promptBaseURL},
		option{"Try the demo", "a scripted model on a sample project; needs no API key", func() tea.Cmd { return m.finishSetup(Result{IsDemo: true}) }},
	))
	initialIndex := slices.IndexFunc(providers, func(p app.ProviderSetup) bool { return p.ConfiguredModelID != "" })
	if initialIndex < 0 {
		initialIndex = slices.IndexFunc(providers, func(p app.ProviderSetup) bool { return p.DotenvKey != "" })
	}
	list.SelectItem(initialIndex)
	m.pushPage(&page{stage: providerStage, intro: cmp.Or(m.options.Reason, "Choose a provider. No request is sent until you do. The list ends with local servers, another base URL and a demo."), field: list})
}

func describeProvider(provider app.ProviderSetup) string {
	location := provider.Host()
	if provider.IsLocal && !provider.RequiresAPIKey {
		location = "local server at " + location
	}
	if len(provider.MissingParameters) > 0 {
		location = "your cloud account"
	}
	switch {
	case provider.HasKeyCommand():
		return location + " · key from key_command"
	case provider.EnvironmentKey != "":
		return location + " · key in " + provider.KeyVariable
	case provider.StoredKey != "":
		return location + " · key stored"
	case provider.DotenvKey != "":
		return location + " · key in .env"
	}
	return location
}

func (m *Model) selectProvider(provider app.ProviderSetup) tea.Cmd {
	switch {
	case provider.IsNew:
		return m.promptKey(provider)
	case len(provider.MissingParameters) > 0:
		return m.promptParameter(provider)
	case provider.HasKeyCommand():
		return m.confirmKeyCommand(provider)
	case provider.EnvironmentKey != "" && !provider.CanStoreKey():
		return m.verifyKey(provider)
	case provider.SuggestedKeyCommand != nil:
		return m.offerKeyCommand(provider)
	case provider.RequiresAPIKey || provider.HasAPIKey():
		return m.showKeyMenu(provider)
	}
	return m.listModels(provider)
}

func (m *Model) promptBaseURL() tea.Cmd {
	input := m.newTextInput("Base URL", "https://llm.example.com/v1", func(baseURL string) tea.Cmd {
		if provider, ok := m.options.Workspace.ResolveProviderSetup(baseURL); ok {
			return m.selectProvider(provider)
		}
		return m.showError("Invalid base URL. It must start with http:// or https://, as in http://localhost:8080/v1.")
	})
	return m.pushPage(&page{stage: providerStage, intro: "Enter the base URL of a Chat Completions server. It usually ends in /v1.", field: input})
}

// showKeyMenu offers the existing API keys, or prompts if there are none.
func (m *Model) showKeyMenu(provider app.ProviderSetup) tea.Cmd {
	var options []option
	if provider.EnvironmentKey != "" {
		options = append(options, option{"Use the key in " + provider.KeyVariable, "", func() tea.Cmd { return m.verifyKey(provider) }})
	}
	if key := provider.StoredKey; key != "" {
		options = append(options, option{"Keep the stored key", "", func() tea.Cmd { return m.submitKey(provider, key) }})
	}
	if key := provider.DotenvKey; key != "" && key != provider.StoredKey {
		options = append(options, option{"Use the key in this project's .env", provider.APIKeyEnv, func() tea.Cmd { return m.submitKey(provider, key) }})
	}
	if len(options) == 0 {
		return m.promptKey(provider)
	}
	options = append(options, option{"Paste another key", "", func() tea.Cmd { return m.promptKey(provider) }})
	keyMenu := &menu{title: "API key for " + provider.Label, options: options}
	keyMenu.onPaste = func(pasteMsg tea.PasteMsg) tea.Cmd {
		m.promptKey(provider)
		return m.Update(pasteMsg)
	}
	return m.pushPage(&page{stage: keyStage, intro: m.describeKeyStorage(provider), field: keyMenu})
}

func (m *Model) describeKeyStorage(provider app.ProviderSetup) string {
	dirs := m.options.Workspace.Dirs()
	path := dirs.CredentialsFile()
	if relativePath, ok := strings.CutPrefix(path, dirs.Home+"/"); ok {
		path = "~/" + relativePath
	}
	return fmt.Sprintf("The API key is sent only to %s. It is stored for all your projects in %s, which only you can read.", provider.Host(), path)
}

func (m *Model) promptKey(provider app.ProviderSetup) tea.Cmd {
	placeholder := "paste it here"
	if provider.IsNew {
		placeholder += ", or press enter if none is required"
	}
	input := m.newTextInput("API key for "+provider.Label, placeholder, nil)
	input.IsMasked = true
	input.onSubmit = func(key string) tea.Cmd {
		input.SetValue("") // the user cannot see masked text to correct it, so a retry starts empty
		switch {
		case key != "":
			return m.submitKey(provider, key)
		case provider.IsNew:
			return m.listModels(provider)
		}
		return nil
	}
	return m.pushPage(&page{stage: keyStage, intro: m.describeKeyStorage(provider), field: input})
}

func (m *Model) submitKey(provider app.ProviderSetup, key string) tea.Cmd {
	if len(key) > app.MaxAPIKeyBytes {
		return m.showError(fmt.Sprintf("The input exceeds %d KB. Paste only the API key.", app.MaxAPIKeyBytes>>10))
	}
	provider.NewKey = key
	return m.verifyKey(provider)
}

func (m *Model) verifyKey(provider app.ProviderSetup) tea.Cmd {
	return m.runRequest(keyStage, "Checking the API key with "+provider.Host()+"…", func(ctx context.Context) func() tea.Cmd {
		failure := provider.CheckAPIKey(ctx)
		return func() tea.Cmd {
			switch {
			case failure == nil:
				return m.listModels(provider)
			case failure.IsInvalidAPIKey && provider.NewKey == "":
				return m.showError(failure.Cause + ". " + describeRejectedVariable(provider))
			case failure.IsInvalidAPIKey:
				return m.showError(failure.Cause + ". Try another key.")
			case failure.IsNotSent:
				return m.showError(failure.Cause + ".")
			}
			// A restricted API key may lack permission to list models, so probeModel can verify it instead.
			return m.offerRetry(keyStage, describeKeyCheckFailure(provider, failure), func() tea.Cmd { return m.verifyKey(provider) },
				option{"Keep the key unchecked", "the test request checks it later", func() tea.Cmd { return m.promptModelID(provider, "") }})
		}
	})
}

func describeKeyCheckFailure(provider app.ProviderSetup, failure *app.SetupFailure) string {
	text := "The API key could not be checked. " + failure.Cause + ". "
	if failure.IsUnreachable && provider.HasNewParameters() {
		return text + suggestParameterFix(provider)
	}
	return strings.TrimSpace(text + failure.Hint)
}

func (m *Model) offerRetry(s stage, errorText string, retryRequest func() tea.Cmd, alternativeOption option) tea.Cmd {
	retryOption := option{"Try again", "", func() tea.Cmd {
		m.popPage()
		return retryRequest()
	}}
	return m.pushPage(&page{stage: s, intro: errorText, errorText: errorText, field: &menu{title: "Next step", options: []option{retryOption, alternativeOption}}})
}

func (m *Model) listModels(provider app.ProviderSetup) tea.Cmd {
	if provider.UsesDeploymentNames() {
		return m.promptModelID(provider, "")
	}
	return m.runRequest(modelStage, "Loading the models of "+provider.Host()+"…", func(ctx context.Context) func() tea.Cmd {
		models, failure := provider.ListModels(ctx)
		return func() tea.Cmd {
			switch {
			case len(models) > 0:
				return m.showModelList(provider, models)
			case failure != nil && failure.IsInvalidAPIKey && !provider.HasAPIKey():
				if m.getCurrentPage().stage != keyStage {
					m.showKeyMenu(provider)
				}
				return m.showError(failure.Cause + ". An API key is required.")
			}
			return m.offerRetry(modelStage, describeListFailure(provider, failure), func() tea.Cmd { return m.listModels(provider) },
				option{"Type a model ID", "", func() tea.Cmd { return m.promptModelID(provider, "") }})
		}
	})
}

func describeListFailure(provider app.ProviderSetup, failure *app.SetupFailure) string {
	switch {
	case failure == nil:
		return provider.Label + " lists no model. Download or load one there, and try again."
	case failure.Hint != "":
		return failure.Cause + ". " + failure.Hint
	case failure.IsUnreachable && provider.IsLocal:
		return failure.Cause + ". Start the server and wait until it has loaded its model, or go back and choose Another base URL."
	case !failure.IsUnreachable && provider.IsNew:
		return failure.Cause + ". Check the base URL, which usually ends in /v1."
	}
	return failure.Cause + "."
}

func (m *Model) showModelList(provider app.ProviderSetup, models []modelinfo.Info) tea.Cmd {
	options := make([]option, len(models))
	for i, model := range models {
		options[i] = option{model.ID, format.ModelSummary(model), func() tea.Cmd { return m.selectModel(provider, model.ID) }}
	}
	list := m.newSearchList("Model at "+provider.Label, options)
	list.onCustomValue = func(query string) tea.Cmd { return m.promptModelID(provider, query) }
	return m.pushPage(&page{stage: modelStage, intro: "Choose the default model. " + probeNotice + " In the chat, /model changes the model.", field: list})
}

func (m *Model) promptModelID(provider app.ProviderSetup, initialID string) tea.Cmd {
	input := m.newTextInput("Model at "+provider.Label, "model ID", func(modelID string) tea.Cmd {
		if modelID == "" {
			return nil
		}
		return m.selectModel(provider, modelID)
	})
	input.SetValue(cmp.Or(initialID, provider.ConfiguredModelID, provider.DefaultModel))
	intro := "Type the model ID exactly as " + provider.Label + " spells it. "
	if provider.UsesDeploymentNames() {
		intro = "Type the name of your deployment, which can differ from the model's name. "
	}
	return m.pushPage(&page{stage: modelStage, intro: intro + probeNotice, field: input})
}
