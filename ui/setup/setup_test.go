package setup

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"pgregory.net/rapid"

	"gantry/agent/app"
	"gantry/agent/llm"
	"gantry/ui/termtext"
)

func TestAPIKeyIsMaskedVerifiedAndSaved(t *testing.T) {
	fixture := newSetupFixture(t).openScreen()
	fixture.submitText("openai")
	fixture.sendMessages(tea.PasteMsg{Content: "sk-wrong-0123456789"})
	fixture.assertGolden("key")
	fixture.assertReceivedKeys()
	fixture.sendMessages(enterKey)
	fixture.assertGolden("refused")
	fixture.submitText("  " + validAPIKey + "\r\n")
	fixture.assertGolden("models")
	fixture.assertSaved("", "openai", "")
	fixture.submitText("large")
	fixture.confirmSave()
	fixture.assertSaved("openai/large", "openai", validAPIKey)
	if info, err := os.Stat(fixture.dirs.CredentialsFile()); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("credentials file is %v (error %v), expected mode 0600", info, err)
	}
}

func TestMalformedAPIKeyIsNotSent(t *testing.T) {
	fixture := newSetupFixture(t).openScreen()
	fixture.submitText("openai")
	fixture.submitText(" ")
	fixture.submitText("sk-señal")
	fixture.assertScreenContains("copy it again")
	fixture.submitText(strings.Repeat("k", app.MaxAPIKeyBytes+1))
	fixture.assertScreenContains("Paste only the API key")
	fixture.assertReceivedKeys()
}

func TestKeyThatCannotBeCheckedIsLeftToProbe(t *testing.T) {
	fixture := newSetupFixture(t).openScreen()
	fixture.submitText("openai")
	fixture.server.setStatus(http.StatusForbidden)
	fixture.submitText(validAPIKey)
	fixture.assertScreenContains("could not be checked. OpenAI: Not now (HTTP 403).")
	fixture.sendMessages(escapeKey)
	fixture.server.setStatus(http.StatusServiceUnavailable)
	fixture.submitText(validAPIKey)
	fixture.sendMessages(enterKey)
	fixture.assertGolden("unreachable")
	fixture.sendMessages(downKey, enterKey)
	fixture.assertGolden("id")
	fixture.sendMessages(enterKey)
	fixture.selectOption("Save anyway")
	fixture.confirmSave()
	fixture.assertSaved("openai/gpt-6.1-sol", "openai", validAPIKey)
}

func TestDotenvKeyIsSentOnlyAfterSelection(t *testing.T) {
	fixture := newSetupFixture(t)
	fixture.writeFile(filepath.Join(fixture.project.Root, ".env"), "\ufeffGROQ_API_KEY="+validAPIKey+"\r\nGANTRY_BASE_URL="+fixture.server.url+"/other\r\n")
	fixture.openScreen().assertScreenContains("key in .env")
	fixture.sendMessages(enterKey)
	fixture.assertGolden("dotenv")
	fixture.sendMessages(tea.PasteMsg{Content: "own"})
	fixture.assertScreenContains("› •••")
	fixture.sendMessages(escapeKey)
	fixture.assertReceivedKeys()
	fixture.sendMessages(enterKey)
	fixture.submitText("small")
	fixture.confirmSave()
	fixture.assertSaved("groq/small", "groq", validAPIKey)
}

func TestEnvironmentKeyIsVerifiedButNotStored(t *testing.T) {
	fixture := newSetupFixture(t)
	fixture.env["XAI_API_KEY"] = "sk-wrong-0123456789"
	fixture.openScreen().submitText("xai")
	fixture.assertScreenContains("comes from XAI_API_KEY")
	fixture.env["XAI_API_KEY"] = validAPIKey
	fixture.openScreen().submitText("xai")
	fixture.sendMessages(enterKey)
	fixture.confirmSave()
	fixture.assertSaved("xai/small", "xai", "")
}

func TestLocalServerPromptsForKeyOnlyIfRequired(t *testing.T) {
	fixture := newSetupFixture(t).openScreen()
	fixture.submitText("vllm")
	fixture.assertScreenContains("An API key is required")
	fixture.submitText(validAPIKey)
	fixture.submitText("no-such")
	fixture.assertScreenContains("Type the model ID")
	fixture.sendMessages(enterKey)
	fixture.confirmSave()
	fixture.assertSaved("vllm/no-such", "vllm", validAPIKey)

	fixture = newSetupFixture(t)
	fixture.server.isAnonymousAllowed, fixture.server.modelsJSON = true, ""
	fixture.openScreen().submitText("vllm")
	fixture.assertScreenContains("lists no model")
	fixture.server.modelsJSON = `{"id": "coder"}`
	fixture.sendMessages(enterKey, enterKey)
	fixture.confirmSave()
	fixture.assertSaved("vllm/coder", "vllm", "")
}

func TestCustomBaseURLDoesNotReuseStoredKey(t *testing.T) {
	fixture := newSetupFixture(t).openScreen()
	fixture.submitText("another")
	fixture.assertGolden("address")
	fixture.submitText("localhost:8080")
	fixture.assertScreenContains("must start with http")
	fixture.sendMessages(escapeKey, enterKey)
	fixture.submitText(fixture.server.url + "/first/v1/chat/completions")
	fixture.submitText(validAPIKey)
	fixture.submitText("large")
	fixture.confirmSave()
	fixture.assertSaved("127.0.0.1/large", "127.0.0.1", validAPIKey)

	fixture.server.isAnonymousAllowed, fixture.server.receivedKeys = true, nil
	fixture.openScreen().submitText("another")
	fixture.submitText(fixture.server.url + "/second/v1")
	fixture.sendMessages(enterKey, enterKey)
	fixture.assertReceivedKeys("")
	fixture.confirmSave()
	fixture.assertSaved("127.0.0.1-2/small", "127.0.0.1", validAPIKey)
	client, err := llm.Open(fixture.loadSettings(), "", llm.Options{})
	if err != nil || client.Provider().BaseURL != fixture.server.url+"/second/v1" {
		t.Errorf("actual %v, %v", client, err)
	}
}

func TestEscapeCancelsRequestAndIgnoresResponse(t *testing.T) {
	fixture := newSetupFixture(t).openScreen()
	fixture.submitText("openai")
	fixture.sendMessages(tea.PasteMsg{Content: validAPIKey})
	checkCmd := fixture.Update(enterKey)
	fixture.assertGolden("checking")
	staleResponse := checkCmd()
	fixture.sendMessages(escapeKey, staleResponse)
	fixture.assertScreenContains("API key for OpenAI")
	fixture.sendMessages(escapeKey)
	if quitCmd := fixture.Update(escapeKey); quitCmd == nil || quitCmd() != (tea.QuitMsg{}) {
		t.Error("esc at the first step did not quit")
	}
	fixture.assertSaved("", "openai", "")
}

func TestFailedSaveCanBeRetried(t *testing.T) {
	fixture := newSetupFixture(t).openScreen()
	fixture.submitText("openai")
	fixture.submitText(validAPIKey)
	fixture.writeFile(fixture.dirs.CredentialsFile(), "torn")
	fixture.sendMessages(enterKey)
	fixture.confirmSave()
	fixture.assertScreenContains("Not saved")
	fixture.writeFile(fixture.dirs.CredentialsFile(), "")
	fixture.confirmSave()
	fixture.assertSaved("openai/gpt-6.1-sol", "openai", validAPIKey)
}

func TestRandomInputFitsScreenSize(t *testing.T) {
	fixture := newSetupFixture(t)
	fixture.server.isAnonymousAllowed = true
	// No pasted text is a URL, so every request goes to the test's server.
	inputGenerator := rapid.SampledFrom([]tea.Msg{
		enterKey, enterKey, escapeKey, tabKey, downKey, tea.KeyPressMsg{Code: tea.KeyUp}, tea.PasteMsg{Content: validAPIKey}, tea.PasteMsg{Content: "日本\t\x1b[2J語"},
	})
	rapid.Check(t, func(r *rapid.T) {
		fixture.openScreen()
		for _, msg := range rapid.SliceOfN(inputGenerator, 0, 8).Draw(r, "inputs") {
			width, height := rapid.IntRange(1, 90).Draw(r, "width"), rapid.IntRange(1, 26).Draw(r, "height")
			fixture.SetSize(width, height)
			fixture.sendMessages(msg)
			rows, cursor := fixture.View()
			if len(rows) != height || cursor != nil && cursor.Y >= height {
				r.Fatalf("%d rows, cursor %v", len(rows), cursor)
			}
			for _, row := range rows {
				if termtext.Width(row) > width || strings.Contains(row, "\x1b[2J") || strings.Contains(row, "\t") {
					r.Fatalf("row %q is too wide or contains control characters", row)
				}
			}
		}
	})
}
