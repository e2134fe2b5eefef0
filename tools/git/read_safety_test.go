package git

import (
	"testing"

	"gantry/tools/fspath"
	"gantry/tools/git/gittest"
)

func TestIsSafeToRead(t *testing.T) {
	setConfig := func(key, value string) func(*gittest.Repo) {
		return func(r *gittest.Repo) { r.MustRunGit("config", key, value) }
	}
	addSubmodule := func(r *gittest.Repo) {
		r.MustRunGit("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", r.Dir, "module")
	}
	type steps = []func(*gittest.Repo)
	for name, c := range map[string]struct {
		steps    steps
		dir      string
		expected bool
	}{
		"a plain repository": {nil, "src", true},
		"commit hooks":       {steps{setConfig("core.hooksPath", ".husky"), func(r *gittest.Repo) { r.WriteFiles(".husky/pre-commit", "") }}, "", true},
		"a plain submodule":  {steps{addSubmodule}, "", true},
		"a global pager and filter": {steps{func(r *gittest.Repo) {
			r.WriteFiles("own", "[core]\npager = less\n[filter \"lfs\"]\nclean = git-lfs clean\n")
			t.Setenv("GIT_CONFIG_GLOBAL", r.ResolvePath("own"))
		}}, "", true},
		"an fsmonitor":        {steps{setConfig("core.fsmonitor", "touch mark")}, "", false},
		"a pager":             {steps{setConfig("pager.log", "touch mark")}, "", false},
		"a filter":            {steps{setConfig("filter.x.clean", "touch mark")}, "src", false},
		"a diff driver":       {steps{setConfig("diff.x.textconv", "touch mark")}, "", false},
		"a partial clone":     {steps{setConfig("remote.origin.promisor", "true")}, "", false},
		"another tree":        {steps{setConfig("core.worktree", "../src")}, "", false},
		"an included setting": {steps{setConfig("include.path", "../more"), func(r *gittest.Repo) { r.WriteFiles("more", "[diff]\nexternal = touch mark\n") }}, "", false},
		"an index hook":       {steps{func(r *gittest.Repo) { writeHook(r, "post-index-change", "touch mark") }}, "", false},
		"a moved index hook":  {steps{setConfig("core.hooksPath", "src"), func(r *gittest.Repo) { r.WriteFiles("src/post-index-change", "") }}, "", false},
		"a submodule's fsmonitor": {steps{addSubmodule, func(r *gittest.Repo) {
			r.MustRunGit("-C", "module", "config", "core.fsmonitor", "touch mark")
		}}, "", false},
		"a committed bare repository": {steps{func(r *gittest.Repo) { r.MustRunGit("init", "--quiet", "--bare", "src/bare") }}, "src/bare/refs", false},
		"an invalid configuration":    {steps{func(r *gittest.Repo) { r.WriteFiles(".git/config", "[") }}, "", false},
	} {
		r := gittest.NewRepo(t, "src/a", "1\n")
		for _, step := range c.steps {
			step(r)
		}
		if actual := IsSafeToRead(t.Context(), r.ResolvePath(c.dir)); actual != c.expected {
			t.Errorf("with %s: got %v", name, actual)
		}
		if fspath.Exists(r.ResolvePath("mark")) || fspath.Exists(r.ResolvePath("module/mark")) {
			t.Errorf("with %s: IsSafeToRead ran a program", name)
		}
	}
}
