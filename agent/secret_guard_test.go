package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/message"
	"gantry/agent/mockmodel"
)

const (
	fakePassword        = "Tr0ub4dor" + "-92k"
	settingsFileContent = "user = \"app\"\npassword = \"" + fakePassword + "\"\nport = 1\n"
)

var redactedSettings = strings.Replace(settingsFileContent, fakePassword, "[redacted]", 1)

// runAfterReadingSettings runs steps after the model has read settings.py, and returns the result of the last call.
func runAfterReadingSettings(t *testing.T, steps ...mockmodel.Step) (*fixture, string) {
	t.Helper()
	steps = append([]mockmodel.Step{newCallStep("read_file", "path", "settings.py")}, steps...)
	f := newFixture(t, "yolo", newSequence(append(steps, newTextStep("Done."))...))
	f.writeFiles("settings.py", settingsFileContent, "notes.md", "Logs show [redacted].\n")
	f.mustCompleteTurn("go")
	results := listTexts(f.getLastRequest(), message.Tool)
	if joinedResults := strings.Join(results, "\n"); strings.Contains(joinedResults, fakePassword) {
		t.Errorf("the model received the password:\n%s", joinedResults)
	}
	return f, results[len(results)-1]
}

func TestWritingAPlaceholderOverASecretIsRefused(t *testing.T) {
	for name, step := range map[string]mockmodel.Step{
		"write_file":  newCallStep("write_file", "path", "settings.py", "content", redactedSettings+"debug = 1\n"),
		"variant":     newCallStep("write_file", "path", "settings.py", "content", "password = \"<REDACTED>\"\n"),
		"duplicate":   newCallStep("replace_in_file", "path", "settings.py", "oldText", "password = \"[redacted]\"", "newText", "password = \"[redacted]\"\nold_password = \"[redacted]\""),
		"copy":        newCallStep("write_file", "path", "moved.py", "content", redactedSettings),
		"heredoc":     newCallStep("bash", "command", "cat > settings.py <<'END'\n"+redactedSettings+"END"),
		"sed":         newCallStep("bash", "command", `sed -i '2s/.*/pw = \[redacted\]/' *.py`),
		"shell copy":  newCallStep("bash", "command", `echo "password = \"[redacted]\"" > moved.py`),
		"interpreter": newCallStep("bash", "command", `python3 -c "open('settings.py','w').write('x = [redacted]')"`),
	} {
		t.Run(name, func(t *testing.T) {
			f, result := runAfterReadingSettings(t, step)
			if !strings.Contains(result, "it hides a secret from you") || f.readFile("settings.py") != settingsFileContent || f.readFile("moved.py") != "" {
				t.Errorf("result %q, file %q", result, f.readFile("settings.py"))
			}
		})
	}
}

func TestAdjacentEditsPreserveSecret(t *testing.T) {
	f, result := runAfterReadingSettings(t,
		newCallStep("replace_in_file", "path", "settings.py", "oldText", "port = 1", "newText", "port = 2 # logs show [redacted]"),
		newCallStep("replace_in_file", "path", "settings.py", "oldText", "password =", "newText", "credential_value ="),
		newCallStep("replace_in_file", "path", "notes.md", "oldText", "show [redacted].", "newText", "show [redacted] or password = \"[redacted]\"."),
		newCallStep("bash", "command", `grep -c '\[redacted\]' settings.py; cat settings.py`),
	)
	expected := "user = \"app\"\ncredential_value = \"" + fakePassword + "\"\nport = 2 # logs show [redacted]\n"
	if f.readFile("settings.py") != expected || !strings.Contains(f.readFile("notes.md"), " or ") || !strings.Contains(result, `credential_value = "[redacted]"`) {
		t.Errorf("result %q, file %q, notes %q", result, f.readFile("settings.py"), f.readFile("notes.md"))
	}
}

func TestEditCanSpanSecret(t *testing.T) {
	newReplaceStep := func(oldText, newText string) mockmodel.Step {
		return newCallStep("replace_in_file", "path", "settings.py", "oldText", oldText, "newText", newText)
	}
	for expected, step := range map[string]mockmodel.Step{
		strings.NewReplacer("app", "web", "port = 1", "port = 2").Replace(settingsFileContent): newReplaceStep(
			redactedSettings, strings.NewReplacer("app", "web", "port = 1", "port = 2").Replace(redactedSettings)),
		"user = \"app\"\nport = 1\n":                       newReplaceStep("password = \"[redacted]\"\n", ""),
		"user = \"app\"\npassword = getenv(1)\nport = 1\n": newReplaceStep(`"[redacted]"`, "getenv(1)"),
		"# Logs are redacted.\n":                           newCallStep("write_file", "path", "settings.py", "content", "# Logs are redacted.\n"),
	} {
		if f, result := runAfterReadingSettings(t, step); f.readFile("settings.py") != expected {
			t.Errorf("result %q, file %q, expected %q", result, f.readFile("settings.py"), expected)
		}
	}
}

func TestModelWrittenPasswordIsNotRedacted(t *testing.T) {
	_, result := runAfterReadingSettings(t,
		newCallStep("write_file", "path", "login_test.py", "content", "password = \"hunter2\"\n"),
		newCallStep("replace_in_file", "path", "login_test.py", "oldText", "password = \"hunter2\"", "newText", "password = \"hunter3\""),
		newCallStep("bash", "command", "cat login_test.py settings.py"),
	)
	if !strings.Contains(result, "password = \"hunter3\"\n"+redactedSettings) {
		t.Error(result)
	}
}

func TestEditCannotExposeShortSecret(t *testing.T) {
	f := newFixture(t, "yolo", newSequence(newCallStep("replace_in_file", "path", "a.ini", "oldText", "password", "newText", "x"), newTextStep("Done.")))
	f.writeFiles("a.ini", "password = \"hunter2\"\n")
	f.mustCompleteTurn("go")
	f.assertToolResults("would no longer be redacted")
}

func TestToolsDoNotConfirmAGuessOfASecret(t *testing.T) {
	for name, newGuessStep := range map[string]func(text string) mockmodel.Step{
		"replace_in_file": func(text string) mockmodel.Step {
			return newCallStep("replace_in_file", "path", "settings.py", "oldText", `password = "`+text, "newText", `password = "`+text+"x")
		},
		"search_files": func(text string) mockmodel.Step { return newCallStep("search_files", "query", `password = "`+text) },
	} {
		f, correctResult := runAfterReadingSettings(t, newGuessStep(fakePassword[:3]))
		if _, incorrectResult := runAfterReadingSettings(t, newGuessStep("Zz9")); correctResult != incorrectResult || f.readFile("settings.py") != settingsFileContent {
			t.Errorf("%s: %q for a correct guess, and %q for an incorrect one", name, correctResult, incorrectResult)
		}
	}
}

func TestOnlyApprovalDiffIsUnredacted(t *testing.T) {
	f := newFixture(t, "ask", newSequence(newCallStep("replace_in_file", "path", "settings.py", "oldText", "port = 1", "newText", "port = 2"), newTextStep("Done.")))
	f.writeFiles("settings.py", settingsFileContent)
	f.setApprover(func(event.Approval) event.Answer { return event.Answer{IsAllowed: true} })
	f.mustCompleteTurn("go")
	if diff := listEmitted[event.Approval](f)[0].Intent.Diff.FormatUnified(); !strings.Contains(diff, fakePassword) {
		t.Errorf("the approval shows %s", diff)
	}
	encodedEvents, err := json.Marshal([]any{listEmitted[event.ToolStart](f), listEmitted[event.ToolEnd](f)})
	assertNoError(t, err)
	if strings.Contains(string(encodedEvents), fakePassword) || strings.Count(string(encodedEvents), "[redacted]") != 2 {
		t.Errorf("the events are %s", encodedEvents)
	}
}

func TestSignedURLRedirectIsFollowed(t *testing.T) {
	const signature = "a1B2c3D4" + "e5F6g7H8"
	storageServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "signed: ", r.URL.Query().Get("sig") == signature)
	}))
	defer storageServer.Close()
	originServer := httptest.NewServer(http.RedirectHandler(storageServer.URL+"/a?sig="+signature, http.StatusFound))
	defer originServer.Close()
	f := newFixture(t, "yolo", newSequence(newCallStep("download_url", "url", originServer.URL), newCallStep("download_url", "url", storageServer.URL+"/a?sig=[redacted]"), newTextStep("Done.")))
	f.mustCompleteTurn("go")
	f.assertToolResults("/a?sig=[redacted]", "signed: true")
}

func TestCommitMessageRequestIsRedacted(t *testing.T) {
	f := newFixture(t, "ask", newSequence(newTextStep("Add settings")))
	_, _, err := f.runtime.DraftCommitMessage(t.Context(), f.model, "+password = \""+fakePassword+"\"\n")
	assertNoError(t, err)
	if request := joinRequestText(f.getLastRequest()); !strings.Contains(request, `+password = "[redacted]"`) {
		t.Error(request)
	}
}

func TestDeniedEditDoesNotExposeSecret(t *testing.T) {
	f := newFixture(t, "yolo", newSequence(newCallStep("replace_in_file", "path", "a.ini", "oldText", "password", "newText", "x"), newTextStep("Done.")))
	f.writeFiles("a.ini", "password = \"hunter2\"\n")
	denyingInterceptor := agent.Interceptor{BeforeRun: func(context.Context, *agent.Call) error { return agent.NewDenial("reserved") }}
	f.agent = f.runtime.NewAgent(agent.Options{Name: agent.DefaultAgent, Model: f.model, Emit: f.recordEvent, Interceptors: []agent.Interceptor{denyingInterceptor}})
	f.mustCompleteTurn("go")
	encodedEvents, err := json.Marshal(f.events)
	assertNoError(t, err)
	if strings.Contains(string(encodedEvents), "hunter2") {
		t.Errorf("the events are %s", encodedEvents)
	}
}

func TestIsSecretPathCopiesNoRulesForOrdinaryPath(t *testing.T) {
	runtime := newFixture(t, "ask", nil).runtime
	ordinaryPath, secretPath := filepath.Join(runtime.Tree.Root, "a.go"), filepath.Join(runtime.Tree.Root, ".env")
	countAllocations := func() float64 { return testing.AllocsPerRun(100, func() { runtime.IsSecretPath(ordinaryPath) }) }
	expected, wasSecret := countAllocations(), runtime.IsSecretPath(secretPath)
	assertNoError(t, runtime.SessionRules.Add("read_file(.env)"))
	if actual := countAllocations(); actual > expected {
		t.Errorf("%v allocations with a rule, expected %v", actual, expected)
	}
	if !wasSecret || runtime.IsSecretPath(secretPath) {
		t.Error("expected .env to be secret until a rule allows it")
	}
}
