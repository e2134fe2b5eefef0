package team

import (
	"fmt"
	"strings"
	"testing"

	"gantry/agent/event"
	"gantry/agent/mockmodel"
)

func TestIgnoredSourceFilesLand(t *testing.T) {
	f := newTeamFixture(t, ".gitignore", "lib/\n.env*\nbuild/\n")
	f.WriteFiles(".git/info/exclude", "*.excluded\n", ".git/global-ignore", "*.global\n")
	f.MustRunGit("config", "core.excludesFile", f.ResolvePath(".git/global-ignore"))
	f.scaffoldStep = mockmodel.NewTextStep(`[{"path": "tools/lib/shared.py", "content": "x"}, {"path": ".env.example", "content": "x"}, {"path": ".env", "content": "KEY=1"}]`)
	f.stepsByTask = map[string][]mockmodel.Step{
		"named": {
			mockmodel.NewCallStep("request_file", "path", ":granted/lib/c.py"),
			newBashStep("mkdir -p :granted/lib; for f in src/lib/util.py a.excluded b.global :granted/lib/c.py; do echo x > $f; done"),
		},
		"glob":      {newWriteFileStep("app/lib/written.py", "x"), newWriteFileStep("app/build/plan.py", "x")},
		"directory": {newBashStep("mkdir -p pkg/lib/__pycache__; touch pkg/lib/a.py pkg/lib/__pycache__/a.pyc pkg/lib/debug.log")},
		"asked":     {newBashStep("mkdir -p web/lib; touch web/lib/a.js"), finishStep, mockmodel.NewCallStep("request_file", "path", "web/lib/a.js")},
	}
	done := f.mustRun(formatPlan("check: test ! -e .env", "named: src/lib/util.py a.excluded b.global", "glob: app/**", "directory: pkg/lib/", "asked: web/"), event.Answered)
	f.assertEqual(strings.Join(strings.Fields(f.MustRunGit("ls-files")), " "), ".env.example .gitignore :granted/lib/c.py a.excluded app/build/plan.py app/lib/written.py "+
		"b.global docs/PLAN.md pkg/lib/a.py src/lib/util.py tools/lib/shared.py web/lib/a.js")
	f.assertEqual(f.ReadFile("src/lib/util.py"), "x")
	f.assertContains(f.getTaskMessages("asked"), "Git ignores these files, so they will not be committed or checked: web/lib/a.js.")
	f.assertContains(done.Answer, "Not committed, because git ignores them: .env. They are saved in", "them: pkg/lib/debug.log. They are saved in")
	f.assertEqual(f.readRunFile("ignored/_scaffold/.env"), "KEY=1")
	f.assertCleanedUp()
}

func TestIgnoredBuildProductsAndSecretsDoNotLand(t *testing.T) {
	f := newTeamFixture(t, ".gitignore", "__pycache__/\nnode_modules/\n.env\ndist/\n/build/\n*.lock\ndeps/\n*.ini\nnotes/\n/out/*\n")
	f.WriteFiles("src/local.ini", "user")
	f.stepsByTask = map[string][]mockmodel.Step{"a": {
		newWriteFileStep("src/a.py", "x"), newWriteFileStep("src/node_modules/patched.js", "patch"), newWriteFileStep("src/local.ini", "substitute"),
		newBashStep("mkdir -p out src/env/lib; echo '*' > src/env/.gitignore; touch out/a.js src/env/pyvenv.cfg src/env/lib/a.py"),
		newBashStep("mkdir -p src/__pycache__ dist build notes; touch src/__pycache__/a.pyc dist/a.js src/node_modules/b.js build/a deps.lock; echo KEY=1 > src/.env; echo text > notes/a"),
	}}
	done := f.mustRun(formatPlan("setup: mkdir -p src/deps && echo x > src/deps/a\ncheck: test ! -e src/.env", "a: src/ deps.lock"), event.Answered)
	f.assertEqual(f.MustRunGit("ls-files"), ".gitignore\ndocs/PLAN.md\nsrc/a.py")
	f.assertContains(done.Answer, "Not committed, because git ignores them: deps.lock, notes/a, src/.env, src/local.ini, src/node_modules/patched.js. They")
	f.assertEqual(f.readRunFile("ignored/a/src/.env")+f.readRunFile("ignored/a/notes/a")+f.ReadFile("src/local.ini"), "KEY=1\ntext\nuser")
	f.assertEqual(fmt.Sprint(strings.Count(f.getTaskMessages("a"), "Git ignores these files")), "1")
	f.assertCleanedUp()
}

func TestOwnedFilesThatResembleBuildProductsAreNotDeleted(t *testing.T) {
	f := newTeamFixture(t, ".gitignore", "dist/\n*.obj\n*.log\n")
	f.stepsByTask = map[string][]mockmodel.Step{"a": {
		newWriteFileStep("src/written.log", "x"),
		newBashStep("mkdir -p src/dist stats/dist; touch src/dist/normal.py src/cube.obj src/input.log stats/dist/beta.py"),
	}}
	done := f.mustRun(formatPlan("check: test -f src/written.log", "a: src/ stats/dist/*.py"), event.Answered)
	f.assertEqual(f.MustRunGit("ls-files"), ".gitignore\ndocs/PLAN.md\nsrc/written.log\nstats/dist/beta.py")
	const uncommittedList = "src/cube.obj, src/dist/normal.py, src/input.log."
	f.assertContains(f.getTaskMessages("a"), "will not be committed or checked: "+uncommittedList)
	f.assertContains(done.Answer, uncommittedList+" They are saved in")
}

func TestFinalCheckRunsInNewWorktree(t *testing.T) {
	f := newTeamFixture(t, ".gitignore", "cache\n", "check.sh", "test ! -e generate || touch cache\ntest -e cache -o -e fixed\n")
	f.stepsByTask = map[string][]mockmodel.Step{
		"a": {newWriteFileStep("generate", "x")}, "b": {newBashStep("rm generate")}, "integration": {finishStep, newWriteFileStep("fixed", "x")},
	}
	f.mustRun(formatPlan("check: sh check.sh", "a: generate", "b: generate < a"), event.Answered)
	f.assertContains(f.getTaskMessages("integration"), "the check fails")
	f.assertEqual(f.ReadFile("fixed"), "x")
}

func TestFilesOfNestedRepositoryLand(t *testing.T) {
	f := newTeamFixture(t, "README", "hi\n")
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newBashStep("git init -q app/tool && echo x > app/tool/main.c")}}
	f.mustRun(formatPlan("check: test -f app/tool/main.c", "a: app/"), event.Answered)
	f.assertEqual(f.ReadFile("app/tool/main.c"), "x")
	f.assertContains(f.noticeText, "nested git repository, which cannot be committed: app/tool/.git")
	f.assertCleanedUp()
}
