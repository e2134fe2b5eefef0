package tools

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
)

// newExecutableProject creates a project in which every file has mode 0755.
func newExecutableProject(t *testing.T, pathsAndContents ...string) *Env {
	fixture := newToolFixture(t, pathsAndContents...)
	for pair := range slices.Chunk(pathsAndContents, 2) {
		fixture.assertNoError(os.Chmod(fixture.resolvePath(pair[0]), 0o755))
	}
	return fixture.env
}

func TestFindCheckCommandDetectsProjectChecks(t *testing.T) {
	var programs []string
	for name := range strings.FieldsSeq("mise task just make npm pnpm bun go cargo uv pytest") {
		programs = append(programs, name, "")
	}
	t.Setenv("PATH", newExecutableProject(t, programs...).Root)
	const goCheck, packageJSON = "go vet ./... && go test ./...", `{"scripts":{"check":"x"}}`
	for _, testCase := range []struct {
		path, expected   string // expected is the directory and the command, or a substring of the error
		pathsAndContents []string
	}{
		{"", ". mise run check", []string{"mise.toml", "[tasks.check]\nrun = 'x'", "go.mod", ""}},
		{"", ". task check", []string{"Taskfile.yml", "\uFEFFtasks:\r\n  check:\r\n    deps: [a]\r\n", "Makefile", "check:"}},
		{"", ". just check", []string{"justfile", "@check *args: lint\n"}},
		{"", ". make check", []string{"Makefile", "\uFEFFall check: lint\r\n"}},
		{"", ". " + goCheck, []string{"Makefile", "check := 1\n.PHONY: check\nspellcheck:\n", "justfile", "check := 'x'", "Taskfile.yml", "vars: {check: 1}", "go.mod", ""}},
		{"", ". npm run check", []string{"package.json", "\uFEFF" + packageJSON, "go.mod", ""}},
		{"", ". bun run lint && bun run test", []string{"package.json", `{"scripts":{"test":"x","lint":"x"}}`, "bun.lock", ""}},
		{"web/src/new.ts", "web pnpm run check", []string{"web/package.json", packageJSON, "pnpm-lock.yaml", "", "go.mod", ""}},
		{"lib/a.go", ". go vet ./lib && go test ./lib", []string{"lib/a.go", "", "lib/package.json", "{broken", "go.mod", ""}},
		{"", ". cargo test", []string{"Cargo.toml", "", "package.json", packageJSON, "yarn.lock", ""}},
		{"", ". uv run --frozen ruff check --no-fix --no-fix-only && uv run --frozen pytest", []string{"pyproject.toml", "[tool.ruff]", "uv.lock", ""}},
		{"", ". .venv/bin/pytest", []string{"pyproject.toml", "[tool.ruff]", "poetry.lock", "", ".venv/bin/pytest", ""}},
		{"", "yarn is not installed", []string{"package.json", packageJSON, "yarn.lock", ""}},
		{"", "found no check", []string{"package.json", `{"scripts":{"test":"echo no test specified"}}`}},
		{"lib", ". go vet ./lib && go test ./lib", []string{"lib/a.go", "", "go.mod", "", "Makefile", "check:"}},
		{"notes.txt", ". " + goCheck, []string{"notes.txt", "check:", "go.mod", ""}},
		{"cmd", ". go vet ./cmd/... && go test ./cmd/...", []string{"cmd/a/a.go", "", "go.mod", ""}},
		{"a.go", ". go vet . && go test .", []string{"a.go", "", "go.mod", ""}},
		{"a;b", ". go vet './a;b' && go test './a;b'", []string{"a;b/a.go", "", "go.mod", ""}},
		{".", ". " + goCheck, []string{"a.go", "", "go.mod", ""}},
		{"docs/a.md", ". " + goCheck, []string{"docs/a.md", "", "go.mod", ""}},
		{"lib/testdata", ". " + goCheck, []string{"lib/testdata/a.go", "", "go.mod", ""}},
		{"tests/test_a.py", ". pytest ./tests/test_a.py", []string{"tests/test_a.py", "", "pyproject.toml", ""}},
		{"tests", ". pytest ./tests", []string{"tests/unit/test_a.py", "", "pyproject.toml", ""}},
		{"src/a.py", ". pytest", []string{"src/a.py", "", "pyproject.toml", ""}},
		{"crates/a/src/lib.rs", "crates/a cargo test --locked", []string{"crates/a/Cargo.toml", "", "Cargo.toml", "", "Cargo.lock", ""}},
		{"", ". npm run test The check omits `npm run lint`, which would rewrite files.", []string{"package.json", `{"scripts":{"test":"x","lint":"eslint --fix ."}}`}},
		{"", ". npm run test The check omits `npm run check`, which would rewrite files.", []string{"package.json", `{"scripts":{"test":"x","check":"run-s fmt:*","fmt:a":"prettier --write ."}}`}},
		{"", "`npm run test` rewrites files", []string{"package.json", `{"scripts":{"test":"x","pretest":"npm run fmt","fmt":"biome check --write"}}`}},
		{"", ". make check", []string{"Makefile", "check:\n\tcargo fmt --check\nfmt:\n\tcargo fmt\n"}},
		{"", "`make check` rewrites files", []string{"Makefile", "check: fmt\n\ttrue\nfmt:\n\t@gofmt -w .\n"}},
		{"", "`just check` rewrites files", []string{"justfile", "check:\n  uv run ruff check\n", "ruff.toml", "fix = true"}},
		{"", "`task check` rewrites files", []string{"Taskfile.yml", "tasks:\n  check:\n    cmds: [{task: fmt}]\n  fmt: go fmt ./...\n"}},
		{"", "`mise run check` rewrites files", []string{"mise.toml", "[tasks.check]\nrun = ['black .']"}},
		{"..", "outside the project", []string{"go.mod", ""}},
	} {
		env := newExecutableProject(t, testCase.pathsAndContents...)
		check, err := env.FindCheckCommand(testCase.path)
		if err != nil && !strings.Contains(err.Error(), testCase.expected) || err == nil && strings.TrimSpace(env.RelativePath(check.Dir)+" "+check.Command+" "+check.Warning) != testCase.expected {
			t.Errorf("%q: got %+v, %v; expected %q", testCase.pathsAndContents, check, err, testCase.expected)
		}
	}
}

func TestRunCheckPrefersTheConfiguredCommand(t *testing.T) {
	fixture := newToolFixture(t, "go.mod", "").withShell()
	fixture.env.ConfiguredCheck = "echo broken; exit 1"
	action := fixture.mustPrepare(NewRunCheckTool(), json.RawMessage(`{}`))
	actual := fixture.mustRun(action)
	if action.Intent.Command != fixture.env.ConfiguredCheck || !actual.IsFailure || actual.Text != "$ echo broken; exit 1\nexit 1\nstdout:\nbroken\n" {
		t.Errorf("intent %+v produced the unexpected result %+v", action.Intent, actual)
	}
}
