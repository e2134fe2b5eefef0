package config

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestUntrustedProjectAppliesOnlyDenyAndTheme(t *testing.T) {
	fixture := newConfigFixture(t)
	expected := fixture.mustLoad().Settings
	expected.Deny, expected.Theme = []string{"bash(curl *)"}, "light"
	fixture.mustWriteProjectSettings(fullSettingsTOML)
	loadedSettings := fixture.mustLoad()
	if loadedSettings.IsTrusted || !reflect.DeepEqual(loadedSettings.Settings, expected) {
		t.Errorf("actual %+v", loadedSettings)
	}
	for _, line := range []string{
		`mode = "yolo"`, `check = "make check"`, `allow = ["bash"]`, `max_steps = 5000`,
		`providers.acme.base_url = "https://acme.example/v1"`, `models."acme/big".input_price = 0`,
		`mcp.files.args = ["--root", "a b"]`, `mcp.files.env.LEVEL = "2"`,
	} {
		if !slices.Contains(loadedSettings.PendingTrustLines, line) {
			t.Errorf("%s is not in %q", line, loadedSettings.PendingTrustLines)
		}
	}
	fixture.mustGrantTrust()
	if loadedSettings := fixture.mustLoad(); !loadedSettings.IsTrusted || loadedSettings.PendingTrustLines != nil || loadedSettings.Mode != "yolo" {
		t.Errorf("after trusting: %+v", loadedSettings)
	}
	fixture.mustSucceed(RevokeTrust(fixture.dirs, fixture.project))
	fixture.mustSucceed(RevokeTrust(fixture.dirs, fixture.project))
	if fixture.mustLoad().IsTrusted {
		t.Error("still trusted")
	}
}

func TestChangesThatInvalidateTrust(t *testing.T) {
	const agentText = "---\nname: a\ndescription: Reads.\n  Slowly.\ntools: [read_file]\n---\nYou read.\n"
	for _, testCase := range []struct {
		oldText, newText string
		requiresTrust    bool
	}{
		{"# slow", "# quick", false},
		{"\n", "\r\n", false},
		{`"light"`, `"dark"`, false},
		{`deny = [`, `deny = ["job", `, false},
		{"You read.", "tools: [bash]", false},
		{"Reads.\n  Slowly.", "Looks: closely", false},
		{`deny = ["bash(curl *)"]`, "", true},
		{"make check", "make other", true},
		{`"a b"`, `"a", "b"`, true},
		{`LEVEL = "2"`, `LEVEL = "2", PATH = ""`, true},
		{"input_price = 0\n", "", true},
		{"[read_file]", "[bash]", true},
		{"tools: [read_file]", "  tools: [read_file]", true},
		{"name: a", "name: a\nmodel: other/m", true},
	} {
		fixture := newConfigFixture(t)
		path := filepath.Join(fixture.project.Root, ".gantry/agents/a.md")
		fixture.mustWriteProjectSettings(fullSettingsTOML)
		fixture.mustWriteFile(path, agentText)
		fixture.mustGrantTrust()
		fixture.mustWriteProjectSettings(strings.ReplaceAll(fullSettingsTOML, testCase.oldText, testCase.newText))
		fixture.mustWriteFile(path, strings.ReplaceAll(agentText, testCase.oldText, testCase.newText))
		if loadedSettings := fixture.mustLoad(); loadedSettings.IsTrusted == testCase.requiresTrust || (len(loadedSettings.PendingTrustLines) > 0) != testCase.requiresTrust {
			t.Errorf("%q to %q: trusted %v, pending %q", testCase.oldText, testCase.newText, loadedSettings.IsTrusted, loadedSettings.PendingTrustLines)
		}
	}
}

func TestTrustCoversOnlyLoadedSettings(t *testing.T) {
	fixture := newConfigFixture(t)
	fixture.mustWriteProjectSettings("check = 'shown'")
	displayedSettings := fixture.mustLoad()
	fixture.mustWriteProjectSettings("check = 'swapped'")
	fixture.mustSucceed(GrantTrust(fixture.dirs, fixture.project, displayedSettings))
	if loadedSettings := fixture.mustLoad(); loadedSettings.IsTrusted || loadedSettings.Check != "" {
		t.Errorf("actual %+v", loadedSettings)
	}
}

func TestPendingTrustListsAgentsAndEscapesControlCharacters(t *testing.T) {
	fixture := newConfigFixture(t)
	fixture.mustWriteProjectSettings(`check = "true\u001b[2K\nmore"`)
	fixture.mustWriteFile(filepath.Join(fixture.project.Root, ".gantry/agents/default.MD"), "\ufeff---\r\nmodel: \"x/y\x1b\"\r\n---\r\nHi")
	expected := []string{`check = "true\x1b[2K\nmore"`, `agent .gantry/agents/default.MD with model: "x/y\x1b"`}
	if actual := fixture.mustLoad().PendingTrustLines; !slices.Equal(actual, expected) {
		t.Errorf("actual %q", actual)
	}
}

func TestDenyRulesRequireNoTrust(t *testing.T) {
	fixture := newConfigFixture(t)
	fixture.mustWriteProjectSettings("deny = ['bash']\nallow = []")
	if loadedSettings := fixture.mustLoad(); loadedSettings.PendingTrustLines != nil {
		t.Errorf("actual %q", loadedSettings.PendingTrustLines)
	}
}

// A different digest would invalidate every stored trust record.
func TestTrustDigestIsStable(t *testing.T) {
	const expected = "eb96f1192186a6015bb769c5e9d46162987312d598010ff2cc1acd56d187062d"
	fixture := newConfigFixture(t)
	fixture.mustWriteProjectSettings(fullSettingsTOML + "[providers.empty]\n")
	fixture.mustWriteFile(fixture.project.Root+"/.gantry/agents/a.md", "---\ndescription: d\ntools: [bash]\n---\nx")
	if actual := fixture.mustLoad().trustRecord.Digest; actual != expected {
		t.Errorf("actual digest %s, expected %s", actual, expected)
	}
}
