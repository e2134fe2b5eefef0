package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/llm"
	"gantry/agent/mockmodel"
	"gantry/config"
)

// openModelList opens setup, selects Groq and enters a valid API key, which shows the model list.
func (f *setupFixture) openModelList() *setupFixture {
	f.openScreen().submitText("groq")
	f.submitText(validAPIKey)
	f.assertScreenContains("costs a few tokens")
	return f
}

func (f *setupFixture) assertRequestCount(expected int) {
	f.Helper()
	if actual := len(f.server.model.Requests()); actual != expected {
		f.Fatalf("the model received %d requests, expected %d", actual, expected)
	}
}

func newReActStep() mockmodel.Step {
	return mockmodel.NewTextStep("Thought: test\nAction: report_status\nAction Input: {\"status\": \"ok\"}")
}

func TestProbeIsOneSmallRequestWithoutProjectData(t *testing.T) {
	fixture := newSetupFixture(t)
	fixture.writeFile(filepath.Join(fixture.project.Root, "AGENTS.md"), "confidential")
	fixture.env["GANTRY_BASE_URL"] = fixture.server.url + "/overriding"
	fixture.openModelList().sendMessages(tea.PasteMsg{Content: "large"})
	probeCmd := fixture.Update(enterKey)
	fixture.assertGolden("testing")
	fixture.sendMessages(probeCmd())
	fixture.assertGolden("save")
	fixture.assertSaved("", "groq", "")
	fixture.assertRequestCount(1)
	body := fixture.server.getLastBody()
	if len(body) > 800 || strings.Contains(body, "confidential") || strings.Contains(body, fixture.project.Root) || !strings.Contains(body, `"max_completion_tokens":2048`) {
		t.Errorf("the request is %s", body)
	}
	fixture.confirmSave()
	fixture.assertSaved("groq/large", "groq", validAPIKey)
}

func TestProbeFailureNamesFixAndCanBeRetried(t *testing.T) {
	for name, test := range map[string]struct {
		step                   mockmodel.Step
		expectedFix, firstItem string
	}{
		"invalid key":    {mockmodel.Step{HTTPStatus: 401, Text: "Missing scope for " + validAPIKey}, "[key] (HTTP 401). The API key is missing, invalid", "Enter another API key"},
		"no credit":      {mockmodel.Step{HTTPStatus: 402, Text: "Insufficient credits"}, "Add credit at Groq", "Try again"},
		"no quota":       {mockmodel.Step{HTTPStatus: 429, Text: "insufficient_quota"}, "Add credit at Groq", "Try again"},
		"unknown model":  {mockmodel.Step{HTTPStatus: 404, Text: "The model does not exist"}, "this account has no access", "Choose another model"},
		"no access":      {mockmodel.Step{HTTPStatus: 403, Text: "Blocked at the organization level"}, "this account has no access", "Choose another model"},
		"loading":        {mockmodel.Step{HTTPStatus: 503, Text: "Loading model"}, "still loading the model", "Try again"},
		"rate limit":     {mockmodel.Step{HTTPStatus: 429, Text: "Rate limit reached"}, "Try again later", "Try again"},
		"server error":   {mockmodel.Step{HTTPStatus: 500, Text: strings.Repeat("long text ", 200)}, "Try again later", "Try again"},
		"text reply":     {mockmodel.NewTextStep("ok"), "did not call the tool", "Test the ReAct protocol"},
		"call as text":   {mockmodel.NewTextStep(`<tool_call>{"name": "report_status", "arguments": {"status": "ok"}}</tool_call>`), "written as text", "Test the ReAct protocol"},
		"wrong call":     {mockmodel.NewCallStep("report_status"), "wrong name or arguments", "Test the ReAct protocol"},
		"only reasoning": {mockmodel.Step{Reasoning: "Hmm", IsTruncated: true}, "tool calling is unconfirmed", "Try again"},
	} {
		t.Run(name, func(t *testing.T) {
			fixture := newSetupFixture(t)
			fixture.server.model.Script = mockmodel.NewSequence(test.step, newProbeCallStep())
			fixture.openModelList().submitText("large")
			fixture.assertScreenContains(test.expectedFix)
			fixture.assertScreenContains("Nothing is saved yet ▸ " + test.firstItem)
			fixture.assertScreenContains("Save anyway")
			fixture.assertRequestCount(1)
			fixture.assertSaved("", "groq", "")
			fixture.selectOption("Try again")
			fixture.assertScreenContains("The test passed")
			fixture.confirmSave()
			fixture.assertSaved("groq/large", "groq", validAPIKey)
		})
	}
}

func TestFailedProbeAllowsAnotherModelOrSavingAnyway(t *testing.T) {
	fixture := newSetupFixture(t)
	fixture.server.model.Script = func(llm.Request) mockmodel.Step { return mockmodel.NewTextStep("ok") }
	fixture.openModelList().submitText("large")
	fixture.assertGolden("no-call")
	fixture.selectOption("Choose another model")
	fixture.assertScreenContains("Model at Groq")
	fixture.sendMessages(enterKey)
	fixture.selectOption("Test the ReAct protocol")
	fixture.assertScreenContains("choose a stronger one")
	fixture.selectOption("Save anyway")
	fixture.assertScreenContains("did not pass the test")
	fixture.confirmSave()
	fixture.assertSaved("groq/large", "groq", validAPIKey)
	if actual := fixture.loadSettings().ToolProtocol; actual != "auto" {
		t.Errorf("tool_protocol is %q after a failed test", actual)
	}
}

func TestReActTestDoesNotChangeProtocolOfOtherModels(t *testing.T) {
	for _, nativeStep := range []mockmodel.Step{{HTTPStatus: 400, Text: "large does not support tools"}, mockmodel.NewTextStep("ok")} {
		fixture := newSetupFixture(t)
		fixture.server.model.Script = func(request llm.Request) mockmodel.Step {
			if len(request.Tools) > 0 {
				return nativeStep
			}
			return newReActStep()
		}
		fixture.openModelList().submitText("large")
		if nativeStep.HTTPStatus == 0 {
			fixture.selectOption("Test the ReAct protocol")
			fixture.assertScreenContains("run `gantry --tool-protocol react`")
		} else {
			fixture.assertScreenContains("no native tool calling")
		}
		fixture.confirmSave()
		fixture.assertSaved("groq/large", "groq", validAPIKey)
		if text := fixture.readSettingsFile(); strings.Contains(text, "tool_protocol") {
			t.Errorf("the settings contain tool_protocol:\n%s", text)
		}
	}
}

func TestListedModelIDWithControlCharacterIsRejected(t *testing.T) {
	fixture := newSetupFixture(t)
	fixture.server.modelsJSON = `{"id": "large\u001b]0;title\u0007"}`
	fixture.openModelList().sendMessages(enterKey)
	fixture.assertScreenContains("contains a control character")
	fixture.assertRequestCount(0)
}

func TestConfiguredKeyCommandRunsOnlyAfterConfirmation(t *testing.T) {
	fixture := newSetupFixture(t)
	markerPath := filepath.Join(t.TempDir(), "marker")
	fixture.writeFile(fixture.dirs.SettingsFile(), fmt.Sprintf("model = 'work/small'\n[providers.work]\nbase_url = '%s/v1'\nkey_command = ['/bin/sh', '-c', ': >\"$0\"; echo $1', '%s', '%s']\n",
		fixture.server.url, markerPath, validAPIKey))
	fixture.openScreen().sendMessages(enterKey)
	fixture.assertScreenContains(`setup will run: ["/bin/sh" "-c"`)
	if _, err := os.Stat(markerPath); err == nil {
		t.Fatal("key_command ran before the confirmation")
	}
	fixture.selectOption("Run this command")
	fixture.submitText("large")
	fixture.confirmSave()
	fixture.assertSaved("work/large", "work", "")
	fixture.assertReceivedKeys(validAPIKey)
}

func TestProbeReportsUnreachableServer(t *testing.T) {
	fixture := newSetupFixture(t)
	server := httptest.NewServer(fixture.server)
	defer server.Close()
	fixture.openScreen().submitText("another")
	fixture.submitText(server.URL + "/other/v1")
	fixture.submitText(validAPIKey)
	server.Close()
	fixture.submitText("large")
	fixture.assertScreenContains("Check that the server is running")
}

func TestUnknownCertificateAuthorityNamesVariableAtEachStep(t *testing.T) {
	fixture := newSetupFixture(t)
	server := httptest.NewUnstartedServer(fixture.server)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	fixture.openScreen().submitText("another")
	fixture.submitText(server.URL + "/v1")
	fixture.sendMessages(enterKey)
	fixture.assertScreenContains("SSL_CERT_FILE")
	fixture.sendMessages(escapeKey)
	fixture.submitText(validAPIKey)
	fixture.assertScreenContains("SSL_CERT_FILE")
	fixture.selectOption("Keep the key unchecked")
	fixture.submitText("large")
	fixture.assertScreenContains("SSL_CERT_FILE")
}

func TestProbeTimeoutSuggestsThatLocalModelIsLoading(t *testing.T) {
	fixture := newSetupFixture(t).openModelList()
	ctx, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	fixture.ctx = ctx
	fixture.submitText("large")
	fixture.assertScreenContains("did not reply within 180 seconds. The server may still be loading")
}

func TestEscapeAbortsProbe(t *testing.T) {
	fixture := newSetupFixture(t)
	requestReceived := make(chan struct{})
	fixture.server.model.Script = func(llm.Request) mockmodel.Step {
		close(requestReceived)
		return mockmodel.Step{Reasoning: "Hmm", ShouldKeepOpen: true}
	}
	probeCmd := fixture.openModelList().Update(enterKey)
	responseChan := make(chan tea.Msg)
	go func() { responseChan <- probeCmd() }()
	<-requestReceived
	fixture.sendMessages(escapeKey)
	fixture.sendMessages(<-responseChan)
	fixture.assertScreenContains("Model at Groq")
	fixture.assertSaved("", "groq", "")
}

func TestModeChangesOnlyIfUserSelectsAuto(t *testing.T) {
	for name, test := range map[string]struct {
		setting, option, expectedSetting string
		sandboxErr                       error
		isAutoOffered                    bool
	}{
		"default":       {option: "Save, and keep ask mode", isAutoOffered: true},
		"auto":          {option: "Save, and use auto mode", expectedSetting: `mode = "auto"`, isAutoOffered: true},
		"existing mode": {setting: "mode = 'strict'", option: "Save, and keep strict mode", expectedSetting: "mode = 'strict'", isAutoOffered: true},
		"already auto":  {setting: "mode = 'auto'", option: "Save, and keep auto mode", expectedSetting: "mode = 'auto'"},
		"no sandbox":    {option: "Save, and keep ask mode", sandboxErr: errors.New("bwrap was not found")},
	} {
		t.Run(name, func(t *testing.T) {
			fixture := newSetupFixture(t)
			fixture.writeFile(fixture.dirs.SettingsFile(), test.setting+"\n"+fixture.readSettingsFile())
			fixture.sandboxErr = test.sandboxErr
			fixture.openModelList().submitText("large")
			fixture.assertScreenContains("▸ Save, and keep")
			if actual := strings.Contains(fixture.renderScreen(), "use auto mode"); actual != test.isAutoOffered {
				t.Errorf("auto mode is offered: %v", actual)
			}
			fixture.selectOption(test.option)
			fixture.assertSaved("groq/large", "groq", validAPIKey)
			if text := fixture.readSettingsFile(); !strings.Contains(text, test.expectedSetting) || strings.Contains(text, "mode =") != (test.expectedSetting != "") {
				t.Errorf("the settings are:\n%s", text)
			}
		})
	}
}

func TestAzureAsksForResourceKeyAndDeployment(t *testing.T) {
	fixture := newSetupFixture(t)
	fixture.writeFile(fixture.dirs.SettingsFile(), "")
	server := httptest.NewServer(http.StripPrefix("/openai", fixture.server))
	defer server.Close()
	fixture.openScreen().submitText("azure")
	fixture.assertGolden("resource")
	fixture.submitText("a/b")
	fixture.assertScreenContains("must be a resource name")
	fixture.sendMessages(escapeKey, enterKey)
	fixture.submitText(server.URL)
	fixture.submitText(validAPIKey)
	fixture.assertScreenContains("name of your deployment")
	fixture.server.setStatus(http.StatusNotFound)
	fixture.sendMessages(enterKey)
	fixture.assertScreenContains("Check the deployment name")
	fixture.server.setStatus(0)
	fixture.selectOption("Choose another model")
	fixture.submitText("-prod")
	fixture.assertScreenContains("The test passed")
	if text := fixture.readSettingsFile(); text != "" {
		t.Errorf("saved before the last step: %s", text)
	}
	fixture.confirmSave()
	fixture.assertSaved("azure/gpt-6.1-sol-prod", "azure", validAPIKey)
	fixture.assertSavedModelWorks()
}

func TestVertexSavesParametersAndKeyCommand(t *testing.T) {
	fixture := newSetupFixture(t)
	fixture.writeFile(fixture.dirs.SettingsFile(), "")
	server := httptest.NewServer(http.StripPrefix("/v1/projects/shop/locations/global/endpoints/openapi", fixture.server))
	defer server.Close()
	fixture.env["GOOGLE_VERTEX_BASE_URL"] = server.URL
	binDir := t.TempDir()
	t.Setenv("PATH", binDir)
	fixture.openScreen().submitText("vertex")
	fixture.submitText("shop")
	fixture.submitText("global")
	fixture.assertGolden("key-command")
	fixture.sendMessages(enterKey, enterKey)
	fixture.assertScreenContains("Run the command in a terminal")
	if err := os.WriteFile(filepath.Join(binDir, "gcloud"), []byte("#!/bin/sh\necho "+validAPIKey+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	fixture.selectOption("Try again")
	fixture.assertScreenContains("The test passed")
	fixture.confirmSave()
	fixture.assertSaved("vertex/google/gemini-3.8-flash", "vertex", "")
	fixture.assertSavedModelWorks()
}

// serveBedrockMessages implements Bedrock's Messages endpoint, and replies with the probe's tool call.
func serveBedrockMessages(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method != http.MethodPost || r.URL.Path != "/anthropic/v1/messages":
		http.NotFound(w, r)
	case r.Header.Get("X-Api-Key") == "":
		http.Error(w, `{"message": "Forbidden"}`, http.StatusForbidden)
	case r.Header.Get("X-Api-Key") != validAPIKey:
		http.Error(w, `{"message": "Authentication failed: Please make sure your API Key is valid."}`, http.StatusForbidden)
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range []string{
			`{"type": "message_start", "message": {"usage": {"input_tokens": 90}}}`,
			`{"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "toolu_1", "name": "report_status", "input": {}}}`,
			`{"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": "{\"status\": \"ok\"}"}}`,
			`{"type": "content_block_stop", "index": 0}`,
			`{"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 9}}`,
			`{"type": "message_stop"}`,
		} {
			fmt.Fprintf(w, "data: %s\n\n", event)
		}
	}
}

func TestBedrockSavesRegionKeyAndModel(t *testing.T) {
	fixture := newSetupFixture(t)
	fixture.writeFile(fixture.dirs.SettingsFile(), "")
	server := httptest.NewServer(http.HandlerFunc(serveBedrockMessages))
	defer server.Close()
	fixture.openScreen().submitText("bedrock")
	fixture.assertScreenContains("AWS_REGION is not set")
	// A gateway suppresses the region prompt, so set it only now, before the first request.
	fixture.options.Workspace.Settings().Gateways = map[string]config.Gateway{"bedrock": {EnvVar: "AWS_BEDROCK_BASE_URL", URL: server.URL}}
	fixture.submitText("eu-west-1")
	fixture.assertScreenContains("sent only to 127.0.0.1")
	fixture.submitText("wrong-key-0123456789")
	fixture.assertScreenContains("▸ global.anthropic.claude-sonnet-5-5")
	fixture.sendMessages(enterKey)
	fixture.assertScreenContains("▸ Enter another API key")
	fixture.sendMessages(enterKey)
	fixture.submitText(validAPIKey)
	fixture.sendMessages(enterKey)
	fixture.assertScreenContains("The test passed")
	fixture.confirmSave()
	fixture.assertSaved("bedrock/global.anthropic.claude-sonnet-5-5", "bedrock", validAPIKey)
	if actual := fixture.loadSettings().Providers["bedrock"].Region; actual != "eu-west-1" {
		t.Fatalf("the saved region is %q, expected eu-west-1", actual)
	}
	fixture.env["AWS_BEDROCK_BASE_URL"] = server.URL
	fixture.assertSavedModelWorks()
}

func TestCloudWithBaseURLOffersKeyAfterForbiddenResponse(t *testing.T) {
	fixture := newSetupFixture(t)
	server := httptest.NewServer(http.HandlerFunc(serveBedrockMessages))
	defer server.Close()
	fixture.writeFile(fixture.dirs.SettingsFile(), fmt.Sprintf("[providers.bedrock]\nbase_url = '%s'\nregion = 'eu-west-1'\n", server.URL))
	fixture.openScreen().submitText("bedrock")
	fixture.sendMessages(enterKey)
	fixture.assertScreenContains("Check the API key")
	fixture.selectOption("Enter another API key")
	fixture.submitText(validAPIKey)
	fixture.sendMessages(enterKey)
	fixture.confirmSave()
	fixture.assertSaved("bedrock/global.anthropic.claude-sonnet-5-5", "bedrock", validAPIKey)
}

func TestBedrockUsesRegionFromEnvironment(t *testing.T) {
	fixture := newSetupFixture(t)
	fixture.writeFile(fixture.dirs.SettingsFile(), "")
	fixture.env["AWS_REGION"] = "us-east-2"
	fixture.openScreen().sendMessages(tea.PasteMsg{Content: "bedrock"})
	fixture.assertScreenContains("bedrock-runtime.us-east-2.amazonaws.com")
}

func TestFallbackVariableCanBeReplacedByPastedKey(t *testing.T) {
	fixture := newSetupFixture(t)
	fixture.env["GOOGLE_API_KEY"] = "maps-key-0123456789"
	fixture.openScreen().submitText("gemini")
	fixture.assertScreenContains("Use the key in GOOGLE_API_KEY")
	fixture.selectOption("Paste another key")
	fixture.submitText(validAPIKey)
	fixture.submitText("large")
	fixture.confirmSave()
	fixture.assertSaved("gemini/large", "gemini", validAPIKey)
	fixture.assertReceivedKeys(validAPIKey)
}

// assertSavedModelWorks asserts that the probe passes with the saved settings, and that the mode is ask.
func (f *setupFixture) assertSavedModelWorks() {
	f.Helper()
	client, err := llm.Open(f.loadSettings(), "", llm.Options{Getenv: f.lookupEnv})
	if err != nil {
		f.Fatal(err)
	}
	defer client.Close()
	if result := client.ProbeToolCalling(f.Context()); result.Outcome != llm.ProbePassed || f.loadSettings().Mode != string(config.ModeAsk) {
		f.Errorf("the probe returned %+v in mode %s", result, f.loadSettings().Mode)
	}
}
