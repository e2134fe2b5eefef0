package permission_test

import (
	"path/filepath"
	"slices"
	"testing"

	"gantry/agent/permission"
)

func TestListDependencyCaches(t *testing.T) {
	env := map[string]string{"GOPATH": "/g:/h", "CARGO_HOME": "relative"}
	cacheDirs := permission.ListDependencyCaches(home, func(name string) string { return env[name] })
	if !slices.Contains(cacheDirs, "/g/pkg/mod") || slices.ContainsFunc(cacheDirs, func(dir string) bool { return !filepath.IsAbs(dir) }) {
		t.Error(cacheDirs)
	}
}
