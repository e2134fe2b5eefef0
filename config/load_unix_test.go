//go:build unix

package config

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestLoadRejectsNamedPipe(t *testing.T) {
	fixture := newConfigFixture(t)
	fixture.mustSucceed(os.Mkdir(filepath.Dir(fixture.project.SettingsFile()), 0o700))
	fixture.mustSucceed(syscall.Mkfifo(fixture.project.SettingsFile(), 0o600))
	if _, err := Load(fixture.dirs, fixture.project, fixture.getEnv); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("actual %v", err)
	}
}
