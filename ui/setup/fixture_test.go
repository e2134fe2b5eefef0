package setup

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/app"
	"gantry/agent/llm"
	"gantry/agent/mockmodel"
	"gantry/config"
	"gantry/ui/e2etest"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// TestMain keeps the tests from running an installed program or contacting a real provider.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	proxy := e2etest.StartBlockingProxy()
	for _, assignment := range append(proxy.ListVariables(), "PATH=") {
		name, value, _ := strings.Cut(assignment, "=")
		if err := os.Setenv(name, value); err != nil {
			log.Fatal(err)
		}
	}
	exitStatus := m.Run()
	if err := proxy.Close(); err != nil {
		log.Fatal(err)
	}
	os.Exit(exitStatus)
}

const validAPIKey = "sk-good-0123456789"

// mockProvider is a provider API on loopback.
type mockProvider struct {
	url   string
	model mockmodel.Model

	mu                 sync.Mutex
	isAnonymousAllowed bool
	status             int // if not 0, the HTTP status of every response
	modelsJSON         string
	lastBody           string
	receivedKeys       []string // the API key of each request
}

func (p *mockProvider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a partial body fails to decode
	r.Body = io.NopCloser(bytes.NewReader(body))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastBody = string(body)
	key := cmp.Or(r.Header.Get("Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	p.receivedKeys = append(p.receivedKeys, key)
	switch {
	case p.status != 0:
		http.Error(w, "Not now", p.status)
	case key != validAPIKey && !p.isAnonymousAllowed:
		http.Error(w, "Incorrect API key \x1b]0;title\a"+key, http.StatusUnauthorized)
	case r.Method == http.MethodPost:
		p.model.ServeHTTP(w, r)
	default:
		fmt.Fprintf(w, `{"data": [%s]}`, p.modelsJSON)
	}
}

func (p *mockProvider) getLastBody() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lastBody
}

func newProbeCallStep() mockmodel.Step { return mockmodel.NewCallStep("report_status", "status", "ok") }

func (p *mockProvider) setStatus(status int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status = status
}

func (p *mockProvider) listReceivedKeys() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Compact(slices.Clone(p.receivedKeys))
}

// setupFixture drives the setup screen. Every built-in provider points at the
// test's server.
type setupFixture struct {
	*testing.T
	*Model
	server  *mockProvider
	dirs    config.Dirs
	project config.Project
	env     map[string]string

	sandboxErr error // the simulated result of the sandbox's self-test
}

func newSetupFixture(t *testing.T) *setupFixture {
	provider := &mockProvider{modelsJSON: `{"id": "small", "context_length": 8000}, {"id": "large", "context_length": 200000}, {"id": "gpt-6.1-sol"}`}
	provider.model.Script = func(llm.Request) mockmodel.Step { return newProbeCallStep() }
	httpServer := httptest.NewServer(provider)
	t.Cleanup(httpServer.Close)
	provider.url = httpServer.URL
	homeDir, rootDir := t.TempDir(), t.TempDir()
	fixture := &setupFixture{T: t, server: provider, project: config.Project{Root: rootDir, Dir: rootDir}, env: map[string]string{"HOME": homeDir}}
	fixture.dirs, _ = config.FindDirs(fixture.lookupEnv)
	var settings strings.Builder
	for _, p := range llm.ListProviders(&config.Settings{}) {
		fmt.Fprintf(&settings, "[providers.%s]\r\nbase_url = '%s/v1'\r\n", p.Name, provider.url)
	}
	fixture.writeFile(fixture.dirs.SettingsFile(), settings.String())
	return fixture
}

func (f *setupFixture) lookupEnv(name string) string { return f.env[name] }

func (f *setupFixture) writeFile(path, text string) {
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // WriteFile reports any failure
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		f.Fatal(err)
	}
}

func (f *setupFixture) loadSettings() *config.Settings {
	loadedSettings, err := config.Load(f.dirs, f.project, f.lookupEnv)
	if err != nil {
		f.Fatal(err)
	}
	return &loadedSettings.Settings
}

func (f *setupFixture) openScreen() *setupFixture {
	workspace, err := app.Open(app.Options{Dir: f.project.Dir, Getenv: f.lookupEnv, IsInteractive: true})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(workspace.Close)
	f.Model = New(f.Context(), Options{Theme: theme.New("dark"), Workspace: workspace})
	f.checkSandbox = func() (string, error) { return "", f.sandboxErr }
	f.SetSize(80, 24)
	return f
}

var (
	enterKey  = tea.KeyPressMsg{Code: tea.KeyEnter}
	escapeKey = tea.KeyPressMsg{Code: tea.KeyEscape}
	tabKey    = tea.KeyPressMsg{Code: tea.KeyTab}
	downKey   = tea.KeyPressMsg{Code: tea.KeyDown}
)

// sendMessages delivers each message and runs the resulting commands.
func (f *setupFixture) sendMessages(messages ...tea.Msg) {
	for _, msg := range messages {
		for cmd := f.Update(msg); cmd != nil; {
			cmd = f.Update(cmd())
		}
	}
}

func (f *setupFixture) submitText(text string) { f.sendMessages(tea.PasteMsg{Content: text}, enterKey) }

// selectOption moves to the menu option with label, and presses enter.
func (f *setupFixture) selectOption(label string) {
	f.Helper()
	for range 5 {
		if strings.Contains(f.renderScreen(), "▸ "+label) {
			break
		}
		f.sendMessages(downKey)
	}
	f.assertScreenContains("▸ " + label)
	f.sendMessages(enterKey)
}

// confirmSave asserts that the save page is displayed, and saves without changing the mode.
func (f *setupFixture) confirmSave() {
	f.Helper()
	f.assertScreenContains("▸ Save, and keep ask mode")
	f.sendMessages(enterKey)
}

func (f *setupFixture) readSettingsFile() string {
	data, err := os.ReadFile(f.dirs.SettingsFile())
	if err != nil {
		f.Fatal(err)
	}
	return string(data)
}

func (f *setupFixture) renderScreen() string {
	rows, _ := f.View()
	return termtext.Sanitize(strings.Join(rows, "\n"))
}

func (f *setupFixture) assertScreenContains(text string) {
	f.Helper()
	if !strings.Contains(strings.Join(strings.Fields(f.renderScreen()), " "), text) {
		f.Fatalf("screen does not contain %q:\n%s", text, f.renderScreen())
	}
}

// assertSaved asserts that model is the result and the saved model, and that key is
// the stored API key of provider.
func (f *setupFixture) assertSaved(model, provider, key string) {
	f.Helper()
	if settings := f.loadSettings(); f.Result().Model != model || settings.Model != model || settings.StoredAPIKeys[provider] != key {
		f.Fatalf("actual %+v, model %q and keys %v; the screen:\n%s", f.Result(), settings.Model, settings.StoredAPIKeys, f.renderScreen())
	}
}

func (f *setupFixture) assertReceivedKeys(keys ...string) {
	f.Helper()
	if actual := f.server.listReceivedKeys(); !slices.Equal(actual, keys) {
		f.Fatalf("the server received API keys %q, expected %q", actual, keys)
	}
}

// assertGolden compares the screen, at two sizes, with testdata/screens.
// GANTRY_UPDATE=1 rewrites the files.
func (f *setupFixture) assertGolden(name string) {
	f.Helper()
	for _, screenSize := range [][2]int{{160, 50}, {80, 24}} {
		f.SetSize(screenSize[0], screenSize[1])
		actual := regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllString(f.renderScreen(), "127.0.0.1:PORT")
		path := fmt.Sprintf("../../testdata/screens/setup-%s-%dx%d.txt", name, screenSize[0], screenSize[1])
		e2etest.AssertGolden(f, path, actual)
	}
}
