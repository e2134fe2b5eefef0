package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestSavedRulesRoundTrip(t *testing.T) {
	fixture := newConfigFixture(t)
	root, ruleWithEscapes := fixture.project.Root, "bash(echo \"a\" 'b' \\\n<c>)"
	fixture.mustSucceed(SaveRules(fixture.dirs, root, "job", ruleWithEscapes, "job"))
	fixture.mustSucceed(SaveRules(fixture.dirs, root, "run_check", ruleWithEscapes))
	fixture.mustSucceed(RemoveRule(fixture.dirs, root, "job"))
	if actual, err := LoadSavedRules(fixture.dirs, root); err != nil || !slices.Equal(actual, []string{ruleWithEscapes, "run_check"}) {
		t.Errorf("actual %q, %v", actual, err)
	}
	if otherRules, _ := LoadSavedRules(fixture.dirs, root+"2"); otherRules != nil {
		t.Errorf("another project has %q", otherRules)
	}
}

func TestConcurrentSaveRulesKeepsAllRules(t *testing.T) {
	fixture := newConfigFixture(t)
	var wg sync.WaitGroup
	for i := range 12 {
		wg.Go(func() {
			if err := SaveRules(fixture.dirs, fixture.project.Root, fmt.Sprint(i)); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if actual, _ := LoadSavedRules(fixture.dirs, fixture.project.Root); len(actual) != 12 {
		t.Errorf("actual %q", actual)
	}
}

func TestCredentialsFileIsOwnerOnly(t *testing.T) {
	fixture := newConfigFixture(t)
	fixture.mustSucceed(SaveAPIKey(fixture.dirs, "a", " one\n"))
	fixture.mustSucceed(SaveAPIKey(fixture.dirs, "b", "two"))
	fixture.mustSucceed(SaveAPIKey(fixture.dirs, "b", ""))
	info, err := os.Stat(fixture.dirs.CredentialsFile())
	fixture.mustSucceed(err)
	if loadedSettings := fixture.mustLoad(); len(loadedSettings.StoredAPIKeys) != 1 || loadedSettings.StoredAPIKeys["a"] != "one" || loadedSettings.Warnings != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("actual %+v, mode %v", loadedSettings, info.Mode())
	}
}

func TestNewerOrCorruptFileIsNotOverwritten(t *testing.T) {
	fixture := newConfigFixture(t)
	fixture.mustWriteFile(fixture.dirs.CredentialsFile(), `{"version": 1, "data": {"a": "one"}}`)
	if actual := fixture.mustLoad().StoredAPIKeys["a"]; actual != "one" {
		t.Errorf("version 1: actual %q", actual)
	}
	for text, expected := range map[string]string{`{"version": 2, "data": []}`: "newer", `{"version": 1, "da`: "corrupt"} {
		fixture.mustWriteFile(fixture.dirs.CredentialsFile(), text)
		err := SaveAPIKey(fixture.dirs, "b", "two")
		fileContent, _ := os.ReadFile(fixture.dirs.CredentialsFile())
		if err == nil || !strings.Contains(err.Error(), expected) || string(fileContent) != text || len(fixture.mustLoad().Warnings) != 1 {
			t.Errorf("%s: actual %v, and the file is %s", text, err, fileContent)
		}
	}
}

func TestSaveSettingPreservesOtherContent(t *testing.T) {
	for originalText, expected := range map[string]string{
		"":                                       "model = \"a/b\"\n",
		"# mine\nmodel='old'  # why\n":           "# mine\nmodel = \"a/b\"  # why\n",
		"mode = 'ask' # c":                       "mode = 'ask' # c\nmodel = \"a/b\"\n",
		"deny = [\r\n'x',\r\n]\r\n\r\n[mcp]\r\n": "deny = [\r\n'x',\r\n]\r\nmodel = \"a/b\"\r\n\r\n[mcp]\r\n",
		"[mcp.a]\ncommand='x'\nenv.model='y'":    "model = \"a/b\"\n[mcp.a]\ncommand='x'\nenv.model='y'",
		"check = '''\nmodel = 1\n'''\n":          "check = '''\nmodel = 1\n'''\nmodel = \"a/b\"\n",
	} {
		fixture := newConfigFixture(t)
		fixture.mustWriteUserSettings(originalText)
		fixture.mustSucceed(SaveSetting(fixture.dirs, "model", "a/b"))
		if actual, _ := os.ReadFile(fixture.dirs.SettingsFile()); string(actual) != expected {
			t.Errorf("%q became %q", originalText, actual)
		}
	}
}

func TestSaveSettingPreservesSymlinkAndRejectsInvalidValue(t *testing.T) {
	fixture := newConfigFixture(t)
	fixture.mustSucceed(SaveSetting(fixture.dirs, "theme", "dark"))
	targetPath := filepath.Join(fixture.dirs.Home, "dotfile.toml")
	fixture.mustSucceed(os.Rename(fixture.dirs.SettingsFile(), targetPath))
	fixture.mustSucceed(os.Symlink(targetPath, fixture.dirs.SettingsFile()))
	fixture.mustSucceed(SaveSetting(fixture.dirs, "theme", "light"))
	if SaveSetting(fixture.dirs, "theme", "mauve") == nil {
		t.Error("saved an invalid theme")
	}
	if actual, _ := os.ReadFile(targetPath); string(actual) != "theme = \"light\"\n" {
		t.Errorf("actual %q", actual)
	}
}
