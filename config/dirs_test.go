package config

import (
	"os"
	"path/filepath"
	"testing"
)

func TestDirsFollowXDG(t *testing.T) {
	env := map[string]string{"HOME": "/h", "XDG_STATE_HOME": "/s", "XDG_CONFIG_HOME": "relative"}
	actual, err := FindDirs(func(name string) string { return env[name] })
	if expected := (Dirs{"/h", "/h/.config/gantry", "/s/gantry", "/h/.cache/gantry"}); actual != expected || err != nil {
		t.Errorf("actual %v, %v", actual, err)
	}
	if actual.ProjectStateDir("/a/app") == actual.ProjectStateDir("/b/app") {
		t.Error("two projects share a state directory")
	}
	if _, err := FindDirs(func(string) string { return "" }); err == nil {
		t.Error("no error without HOME")
	}
}

func TestFindProject(t *testing.T) {
	fixture := newConfigFixture(t)
	joinRoot := func(path string) string { return filepath.Join(fixture.project.Root, path) }
	fixture.mustWriteFile(joinRoot("repo/.git/HEAD"), "ref: refs/heads/main\n")
	fixture.mustWriteFile(joinRoot("repo/stray/.git/junk"), "")
	fixture.mustWriteFile(joinRoot("repo/module/.git"), "gitdir: ../.git/modules/module\n")
	fixture.mustWriteFile(joinRoot("plain/file"), "")
	fixture.mustSucceed(os.Symlink("repo/stray", joinRoot("link")))
	for dir, expected := range map[string]Project{
		"link":        {joinRoot("repo"), joinRoot("repo/stray")},
		"repo/module": {joinRoot("repo/module"), joinRoot("repo/module")},
		"plain":       {joinRoot("plain"), joinRoot("plain")},
	} {
		if actual, err := FindProject(joinRoot(dir)); actual != expected || err != nil {
			t.Errorf("%s: actual %v, %v", dir, actual, err)
		}
	}
}
