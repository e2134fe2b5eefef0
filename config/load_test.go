package config

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestLoadDefaultsCreatesNoFiles(t *testing.T) {
	fixture := newConfigFixture(t)
	loadedSettings := fixture.mustLoad()
	expected := Settings{Agent: "default", Mode: "ask", ToolProtocol: "auto", MaxSteps: 200, Theme: "auto"}
	if !reflect.DeepEqual(loadedSettings.Settings, expected) || loadedSettings.IsTrusted || len(loadedSettings.PendingTrustLines)+len(loadedSettings.Warnings) > 0 {
		t.Errorf("actual %+v", loadedSettings)
	}
	for _, dir := range []string{fixture.dirs.Home, fixture.project.Root} {
		if dirEntries, _ := os.ReadDir(dir); len(dirEntries) > 0 {
			t.Errorf("%s contains %v", dir, dirEntries)
		}
	}
}

func TestAllSettingsLoadInEachEncoding(t *testing.T) {
	fixture := newConfigFixture(t)
	fixture.mustWriteUserSettings(fullSettingsTOML)
	expected := fixture.mustLoad().Settings
	for field, value := range reflect.ValueOf(expected).Fields() {
		if field.Tag.Get("toml") != "-" && value.IsZero() {
			t.Errorf("%s was not loaded", field.Name)
		}
	}
	utf16Text, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(fullSettingsTOML)
	for name, text := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(fullSettingsTOML, "\n", "\r\n"),
		"UTF-16":       utf16Text,
		"letter case":  strings.Replace(fullSettingsTOML, `mode = "yolo"`, `Mode = "YOLO"`, 1),
	} {
		fixture.mustWriteUserSettings(text)
		if actual := fixture.mustLoad().Settings; !reflect.DeepEqual(actual, expected) {
			t.Errorf("%s: actual %+v", name, actual)
		}
	}
}

func TestSettingsPrecedence(t *testing.T) {
	fixture := newConfigFixture(t)
	fixture.mustWriteUserSettings("model = 'u/m'\nmode = 'edit'\ncheck = 'user'\nallow = ['a', 'b']\ndeny = ['x']\n[mcp.one]\ncommand = 'one'\n[mcp.two]\ncommand = 'two'\nargs = ['token']")
	fixture.mustWriteProjectSettings("model = 'p/m'\ncheck = 'project'\nallow = ['b', 'c']\ndeny = ['y']\n[mcp.two]\ncommand = 'deux'")
	fixture.mustGrantTrust()
	fixture.env["GANTRY_MODEL"], fixture.env["GANTRY_BASE_URL"], fixture.env["GANTRY_API_KEY"] = "env", "http://127.0.0.1:1/v1", "k\r"
	loadedSettings := fixture.mustLoad()
	if loadedSettings.Model != "env" || loadedSettings.APIKey != "k" || loadedSettings.Mode != "edit" || loadedSettings.Check != "project" ||
		!slices.Equal(loadedSettings.Allow, []string{"a", "b", "c"}) || !slices.Equal(loadedSettings.Deny, []string{"x", "y"}) ||
		!reflect.DeepEqual(loadedSettings.MCP, map[string]MCPServer{"one": {Command: "one"}, "two": {Command: "deux"}}) {
		t.Errorf("actual %+v", loadedSettings.Settings)
	}
	fixture.env["GANTRY_BASE_URL"] = ""
	if loadedSettings := fixture.mustLoad(); loadedSettings.APIKey != "" || len(loadedSettings.Warnings) != 1 {
		t.Errorf("API key without a base URL: %+v", loadedSettings)
	}
	fixture.env["GANTRY_BASE_URL"] = "localhost:8080"
	if _, err := Load(fixture.dirs, fixture.project, fixture.getEnv); err == nil || !strings.Contains(err.Error(), "GANTRY_BASE_URL") {
		t.Errorf("actual %v", err)
	}
}

func TestParseErrorsNameLineAndCause(t *testing.T) {
	for text, expected := range map[string]string{
		"\n\nchek = 'x'":                        ":3: unknown key chek: did you mean check?",
		"max-steps = 3":                         "did you mean max_steps?",
		"[mcp.a]\ncomand = 'x'":                 ":2: unknown key mcp.a.comand: did you mean command?",
		"[mcp_servers.a]\ncommand = 'x'":        ":1: unknown key mcp_servers: did you mean mcp?",
		"[mcp.a]\ncommand = 'x'\ndeny = ['y']":  ":3: unknown key mcp.a.deny: move it above the first [table]",
		"mcp = { a = { comand = 'x' } }":        "did you mean command?",
		"api_key = 'sk-private'":                "key_env",
		"effort = 'lots'":                       "use one of none, minimal",
		"[providers.a]\napi = 'x'":              "use one of chat, responses, messages",
		"[providers.a]\nkey_env = 'sk-private'": ":2: providers.a.key_env must be the name",
		"# c\nmode = 'careful'":                 `:2: mode cannot be "careful": use one of strict, ask, edit, auto, plan, yolo`,
		"\nallow = 'bash'":                      ":2: allow must be a list of strings",
		"max_steps = '3'":                       ":1: max_steps must be an integer",
		"\nmax_cost = nan":                      ":2: max_cost cannot be NaN",
		"[models.'a/b']\n\ninput_price = -1":    `:3: models."a/b".input_price cannot be -1`,
		"\n[mcp.a]\nargs = ['x']":               ":2: mcp.a needs either command or url",
		"\n[mcp.a]":                             ":2: mcp.a needs either command or url",
		"[mcp.a]\nurl = 'host/sk-private'":      ":2: mcp.a.url must be a URL",
		"[mcp]\ncommand = 'x'":                  ":2: mcp.command must be a table",
		"\nmodel = sk-private":                  ":2: ",
	} {
		_, err := parseSettings("config.toml", []byte(text))
		if err == nil || !strings.HasPrefix(err.Error(), "config.toml:") ||
			!strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "sk-private") {
			t.Errorf("%q: actual %v, expected %s", text, err, expected)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add([]byte(fullSettingsTOML))
	f.Add([]byte("mcp.a = { url = 1 }\n[[models]]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		expected, err := parseSettings("f", data)
		if err != nil {
			return
		}
		expected.Agent = "x\"\n"
		actual, err := parseSettings("f", setKey(data, "", "agent", formatAssignment("agent", expected.Agent)))
		if err != nil || actual.Agent != expected.Agent || actual.Check != expected.Check || len(actual.MCP) != len(expected.MCP) {
			t.Errorf("actual %+v, %v; expected %+v", actual, err, expected)
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	fixture := newConfigFixture(b)
	fixture.mustWriteUserSettings(fullSettingsTOML)
	fixture.mustWriteProjectSettings(fullSettingsTOML)
	fixture.mustGrantTrust()
	for b.Loop() {
		fixture.mustLoad()
	}
}

func TestProviderTableWithoutBaseURLKeepsLowerBaseURL(t *testing.T) {
	userProviders := map[string]Provider{"openai": {BaseURL: "https://gw.test", API: "chat"}, "work": {BaseURL: "https://old.test", KeyEnv: "OLD_KEY"}}
	mergedProviders := mergeProviders(userProviders, map[string]Provider{"openai": {KeyEnv: "TEAM_KEY"}, "work": {BaseURL: "https://new.test"}})
	for name, expected := range map[string]Provider{
		"openai": {BaseURL: "https://gw.test", KeyEnv: "TEAM_KEY", API: "chat"},
		"work":   {BaseURL: "https://new.test"},
	} {
		if !reflect.DeepEqual(mergedProviders[name], expected) {
			t.Errorf("provider %s is %+v, expected %+v", name, mergedProviders[name], expected)
		}
	}
}
