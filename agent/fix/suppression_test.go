package fix

import (
	"path/filepath"
	"strings"
	"testing"

	"gantry/agent/event"
	"gantry/tools/suppression"
)

// detectSuppression returns describeSuppression's result for a round that
// changes path from oldText to newText, with findings in failing.{py,go,ts}.
func detectSuppression(t *testing.T, checkScript, path, oldText, newText string) string {
	f := newFixFixture(t, fileContents{
		"Makefile":      "check:\n\t@sh tools/lint.sh\nrun:\n\tpython main.py\n",
		"tools/lint.sh": "set -e\nSTRICT=1 ./tools/check-types\npython app/cli.py\n", "tools/check-types": "x", "main.py": "x", "app/cli.py": "x",
	})
	f.writeFile(path, newText) // may overwrite one of the fixture's files
	change := fileChange{Change: suppression.Change{Path: path, OldText: oldText, NewText: newText}, absPath: filepath.Join(f.root, path), isAdded: oldText == "", author: authorRound}
	var failingResult checkResult
	for _, extension := range []string{".py", ".go", ".ts"} {
		failingResult.findings = append(failingResult.findings, finding{absPath: filepath.Join(f.root, "failing"+extension)})
	}
	round := round{root: f.root, changes: []fileChange{change}, resultBefore: failingResult, scriptPaths: findCheckScripts(f.root, checkScript)}
	return round.describeSuppression()
}

func TestSuppressionIsDetectedInSettingsScriptsAndFiles(t *testing.T) {
	longSource := strings.Repeat("work()\n", 20)
	for _, test := range []struct{ checkScript, path, oldText, newText, expected string }{
		{"mypy", "mypy.ini", "", "[mypy]\n", "settings"},
		{"tsc", "web/TSConfig.build.json", "{}", "{ }", "settings"},
		{"ruff", ".gitignore", "a\n", "a\nfailing.py\n", "settings"},
		{"mypy", "pyproject.toml", "[tool.mypy]\nstrict = true\n", "[tool.mypy]\nstrict = false\n", "settings"},
		{"mypy", "pyproject.toml", "", "tool.mypy.ignore_errors = true\n", "settings"},
		{"mypy", "pyproject.toml", "\uFEFF[project]\r\ndependencies = []\r\n[tool.mypy]\r\n", "\uFEFF[project]\r\ndependencies = ['a']\r\n[tool.mypy]\r\n", ""},
		{"npm test", "package.json", `{"scripts": {"test": "tsc"}}`, `{"scripts": {"test": "true"}}`, "settings"},
		{"npm test", "package.json", `{"devDependencies": {}}`, `{"devDependencies": {"a": "1"}}`, ""},
		{"cargo check", "Cargo.toml", "[package]\n", "[package]\n[lints.rust]\nunused = 'allow'\n", "settings"},
		{"mypy --config-file=conf/types .", "conf/types", "a", "b", "which the check runs"},
		{"make check", "Makefile", "a", "b", "which the check runs"},
		{"make check", "tools/lint.sh", "a", "b", "which the check runs"},
		{"make check", "tools/check-types", "a", "b", "which the check runs"},
		{"cd tools && bash -e lint.sh", "tools/lint.sh", "a", "b", "which the check runs"},
		{"uv run python ci.py", "ci.py", "a", "b", "which the check runs"},
		{"make check", "main.py", "a", "b", ""},
		{"make check", "app/cli.py", "a", "b", ""},
		{"shellcheck tools/lint.sh && bash -n tools/lint.sh", "tools/lint.sh", "a", "b", ""},
		{"python -m mypy app/cli.py", "app/cli.py", "a", "b", ""},
		{"mypy", "failing.py", "x: int = 'a'\n", "", "emptied"},
		{"mypy", "failing.py", "x: int = 'a'\n", "# x: int = 'a'\npass\n", "emptied"},
		{"go vet", "failing.go", "package a\nfunc f() {}\n", "package a\n", "emptied"},
		{"tsc", "failing.ts", longSource, "work()\n", "emptied"},
		{"tsc", "failing.ts", longSource + "dead()\n", longSource, ""},
		{"ruff", "failing.py", "import os\n", "", ""},
		{"mypy", "failing.pyi", "", "x: int\n", "stub"},
		{"pytest", "test_a.py", "def test_a(): f()\ndef test_b(): g()\n", "def test_a(): f()\n", "removed 1 test"},
		{"pytest", "test_a.py", "def test_a(): f()\n", "def test_a() -> None: f()\n", ""},
		{"mypy", "notes.md", "", "Never write # type: ignore.\n", ""},
	} {
		if actual := detectSuppression(t, test.checkScript, test.path, test.oldText, test.newText); !strings.Contains(actual, test.expected) || test.expected == "" && actual != "" {
			t.Errorf("%s, %s to %q: actual %q, expected %q", test.checkScript, test.path, test.newText, actual, test.expected)
		}
	}
}

func TestSuppressionCanBeAllowed(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": "BAD\n"})
	f.assertOutcome(f.mustRunFix(Request{CheckCommand: lintScript, AllowsSuppression: true, AllowsLogicChanges: true}, newRoundScript(newReplaceStep("a.src", "BAD", "x # noqa"))), event.Answered, "1 → 0")
	if systemPrompt := f.model.Requests()[0].SystemPrompt; strings.Contains(systemPrompt, "is not fixing") || !strings.Contains(systemPrompt, "may change logic") {
		t.Errorf("the flags do not reach the prompt:\n%s", systemPrompt)
	}
}
