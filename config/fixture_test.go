package config

import (
	"os"
	"path/filepath"
	"testing"
)

// configFixture provides a home directory and a project, both initially empty.
type configFixture struct {
	testing.TB
	dirs    Dirs
	project Project
	env     map[string]string
}

func newConfigFixture(t testing.TB) *configFixture {
	fixture := &configFixture{TB: t, env: map[string]string{"HOME": t.TempDir()}}
	var err error
	fixture.dirs, err = FindDirs(fixture.getEnv)
	fixture.mustSucceed(err)
	fixture.project, err = FindProject(t.TempDir())
	fixture.mustSucceed(err)
	return fixture
}

func (f *configFixture) getEnv(name string) string { return f.env[name] }

func (f *configFixture) mustSucceed(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *configFixture) mustWriteFile(path, text string) {
	f.mustSucceed(os.MkdirAll(filepath.Dir(path), 0o700))
	f.mustSucceed(os.WriteFile(path, []byte(text), 0o600))
}

func (f *configFixture) mustWriteUserSettings(text string) {
	f.mustWriteFile(f.dirs.SettingsFile(), text)
}

func (f *configFixture) mustWriteProjectSettings(text string) {
	f.mustWriteFile(f.project.SettingsFile(), text)
}

func (f *configFixture) mustGrantTrust() { f.mustSucceed(GrantTrust(f.dirs, f.project, f.mustLoad())) }

func (f *configFixture) mustLoad() *LoadedSettings {
	f.Helper()
	loadedSettings, err := Load(f.dirs, f.project, f.getEnv)
	f.mustSucceed(err)
	return loadedSettings
}

const fullSettingsTOML = `model = "acme/big"
agent = "reviewer"
mode = "yolo"
tool_protocol = "react"
effort = "high"
context_window = 9000
max_steps = 5000
max_cost = 100
theme = "light"
check = "make check" # slow
allow = ["bash"]
deny = ["bash(curl *)"]

[providers.acme]
base_url = "https://acme.example/v1"
key_env = "ACME_KEY"
api = "chat"

[models."acme/big"]
input_price = 0
images = false

[mcp.files]
command = "serve"
args = ["--root", "a b"]
env = { LEVEL = "2" }
`
