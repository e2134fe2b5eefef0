package setup

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/app"
	"gantry/ui/format"
)

const probeNotice = "gantry then tests it with one small request, which costs a few tokens."

// selectModel tests modelID, which the user typed or the provider listed.
func (m *Model) selectModel(provider app.ProviderSetup, modelID string) tea.Cmd {
	if strings.ContainsFunc(modelID, unicode.IsControl) {
		return m.showError("The model ID contains a control character. Enter another one.")
	}
	return m.probeModel(provider, modelID, false)
}

// probeModel verifies the API key, the model and tool calling with one request.
// If shouldForceReAct is true, the request uses ReAct regardless of tool_protocol.
func (m *Model) probeModel(provider app.ProviderSetup, modelID string, shouldForceReAct bool) tea.Cmd {
	text := fmt.Sprintf("Testing %s at %s…\n\nThe request asks for one tool call, and contains nothing from your project. It costs a few tokens; the reply is limited to %d tokens.",
		modelID, provider.Label, app.ProbeOutputTokens)
	if provider.IsLocal {
		text += " A local server may have to load the model first."
	}
	return m.runRequest(testStage, text, func(ctx context.Context) func() tea.Cmd {
		result := provider.ProbeModel(ctx, modelID, shouldForceReAct)
		return func() tea.Cmd {
			if result.Outcome != app.ProbePassed {
				return m.showProbeFailure(provider, modelID, shouldForceReAct, result)
			}
			return m.offerSave(provider, modelID, m.describeProbeSuccess(modelID, shouldForceReAct, result))
		}
	})
}

func (m *Model) describeProbeSuccess(modelID string, shouldForceReAct bool, result app.ProbeResult) string {
	text := "The test passed: " + modelID + " called the tool"
	if result.Usage.InputTokens > 0 {
		text += " (" + format.Usage(result.Usage) + ")"
	}
	switch {
	case shouldForceReAct:
		return text + ", but only with the ReAct protocol. To use this model, run `gantry --tool-protocol react`. Setup does not save tool_protocol, because it applies to every model."
	case m.options.Workspace.Settings().ToolProtocol == "react":
		return text + `. It used the ReAct protocol, because tool_protocol is "react".`
	case result.UsesReAct:
		return text + ". It has no native tool calling, so gantry uses the ReAct protocol, in which calls are text."
	}
	return text + "."
}

// showProbeFailure shows the cause in result and a menu of next steps, with the most
// probable fix first. shouldForceReAct is the argument of the probeModel call that failed.
func (m *Model) showProbeFailure(provider app.ProviderSetup, modelID string, shouldForceReAct bool, result app.ProbeResult) tea.Cmd {
	newRetryOption := func(label, detail string, shouldForceReAct bool) option {
		return option{label, detail, func() tea.Cmd {
			m.popPage()
			return m.probeModel(provider, modelID, shouldForceReAct)
		}}
	}
	retryOption := newRetryOption("Try again", "", shouldForceReAct)
	modelOption := option{"Choose another model", "", func() tea.Cmd {
		m.popPage()
		return nil
	}}
	keyOption := option{"Enter another API key", "", func() tea.Cmd { return m.promptKey(provider) }}
	options := []option{retryOption, modelOption}
	switch {
	case result.Outcome == app.ProbeInvalidAPIKey && provider.CanStoreKey():
		options = slices.Insert(options, 0, keyOption)
	case result.Outcome == app.ProbeNoToolCall && !result.UsesReAct:
		options = []option{newRetryOption("Test the ReAct protocol", "tool calls are written as text", true), modelOption, retryOption}
	case result.Outcome == app.ProbeNoToolCall, result.Outcome == app.ProbeModelUnavailable:
		slices.Reverse(options)
	}
	// HTTP 403 can also mean a missing or invalid API key, which no earlier step verified if there is no model list.
	if result.Outcome == app.ProbeModelUnavailable && provider.LacksModelList && provider.CanStoreKey() {
		options = append(options, keyOption)
	}
	options = append(options, option{"Save anyway", "", func() tea.Cmd {
		return m.offerSave(provider, modelID, modelID+" did not pass the test, so your first prompt may fail too.")
	}})
	text := strings.TrimSpace(result.Cause + ".\n\n" + suggestProbeFix(provider, result))
	return m.pushPage(&page{stage: testStage, intro: text, errorText: text, field: &menu{title: "Nothing is saved yet", options: options}})
}

func suggestProbeFix(provider app.ProviderSetup, result app.ProbeResult) string {
	switch outcome := result.Outcome; {
	case outcome == app.ProbeInvalidAPIKey && provider.KeyVariable != "" && provider.NewKey == "":
		return describeRejectedVariable(provider)
	case outcome == app.ProbeInvalidAPIKey && provider.CanStoreKey():
		return "The API key is missing, invalid, or not permitted to generate replies."
	case outcome == app.ProbeNoCredit:
		return "The account has no credit or quota left. Add credit at " + provider.Label + ", or choose another model."
	case outcome == app.ProbeModelUnavailable:
		return suggestModelFix(provider, result)
	case outcome == app.ProbeNoToolCall && !result.UsesReAct:
		return "gantry needs tool calls. A model without native tool calling may still work with the ReAct protocol."
	case outcome == app.ProbeNoToolCall:
		return "The model does not follow the ReAct protocol, so choose a stronger one."
	case outcome == app.ProbeTruncated:
		return "The provider accepted the request, but tool calling is unconfirmed. The chat has a higher limit, so the model may work there."
	case outcome == app.ProbeModelLoading:
		return "The server is still loading the model. Wait until it is ready, and try again."
	case outcome == app.ProbeTimedOut && provider.IsLocal:
		return "The server may still be loading the model. Try again, or choose a smaller one."
	case outcome == app.ProbeTimedOut:
		return "Try again later, or choose another model."
	case outcome == app.ProbeUnreachable && provider.HasNewParameters():
		return suggestParameterFix(provider)
	case outcome == app.ProbeUnreachable && provider.IsNew:
		return "Check that the server is running and reachable, or go back and correct the base URL."
	}
	return result.Hint
}

func suggestModelFix(provider app.ProviderSetup, result app.ProbeResult) string {
	switch {
	case provider.UsesDeploymentNames():
		return "Check the deployment name, which can differ from the model's name, and that the resource permits your requests."
	case provider.LacksModelList: // result.Hint names the provider-specific access setting
		return result.Hint
	case provider.IsNew:
		return "Check the model ID, and the base URL, which usually ends in /v1."
	case provider.IsLocal && !provider.RequiresAPIKey:
		return "The server does not have this model. Download or load it there, or choose another."
	}
	return "The model does not exist, or this account has no access to it. Check the ID, or choose another model."
}

func describeRejectedVariable(provider app.ProviderSetup) string {
	return "That key comes from " + provider.KeyVariable + ": correct or unset the variable, and restart."
}
