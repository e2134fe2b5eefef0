package sandbox_test

import (
	"strings"
	"testing"

	"gantry/tools/filetest"
	"gantry/tools/shell"
	"gantry/tools/shell/shelltest"
)

// Each of toolchainCases downloads a dependency from a local source
// unsandboxed, and then tests a dependent project sandboxed. BASE is the test's
// directory.
var toolchainCases = []struct {
	programs                []string
	env, files              []string
	fetchScript, testScript string
	expectedOutput          string
}{{
	programs: []string{"go", "git"},
	env:      []string{"GOMODCACHE=BASE/modules", "GOFLAGS=-modcacherw", "GOPROXY=file://BASE/proxy", "GONOPROXY=none", "GOSUMDB=off", "GOTOOLCHAIN=local", "GOWORK=off"},
	files: []string{
		"dep/go.mod", "module example.com/dep\n", "dep/dep.go", "package dep\nconst Answer = 42\n",
		"proxy/example.com/dep/@v/v1.0.0.mod", "module example.com/dep\n", "proxy/example.com/dep/@v/v1.0.0.info", `{"Version":"v1.0.0"}`,
		"p/go.mod", "module p\ngo 1.21\nrequire example.com/dep v1.0.0\n",
		"p/p_test.go", "package p\nimport (\"testing\"; \"example.com/dep\")\nfunc TestAnswer(t *testing.T) { if t.TempDir(); dep.Answer != 42 { t.Fail() } }\n",
	},
	fetchScript: "(cd ../dep && COMMIT && git archive --prefix=example.com/dep@v1.0.0/ -o ../proxy/example.com/dep/@v/v1.0.0.zip HEAD) && go mod tidy && mv ../proxy ../gone",
	testScript:  `[[ $GOCACHE == "$XDG_CACHE_HOME"/* ]] && GOCACHE=$XDG_CACHE_HOME go test`, expectedOutput: "PASS",
}, {
	programs: []string{"npm", "node", "tar"},
	env:      []string{"npm_config_cache=BASE/npm"},
	files: []string{
		"package/package.json", `{"name":"dep","version":"1.0.0"}`, "package/index.js", "exports.answer = 42",
		"p/package.json", `{"scripts":{"test":"node --test"}}`,
		"p/a.test.js", `require("node:test")("answer", () => require("assert").equal(require("dep").answer, 42))`,
	},
	fetchScript: "tar -C .. -czf ../dep.tgz package && npm install --offline --no-audit --no-fund --no-update-notifier ../dep.tgz",
	testScript:  "npm test", expectedOutput: "pass 1",
}, {
	programs:    []string{"pytest"},
	env:         []string{"PYTHONPATH=BASE/site", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"},
	files:       []string{"site/dep.py", "answer = 42\n", "p/test_a.py", "import dep\ndef test_answer(tmp_path):\n    assert dep.answer == 42\n"},
	fetchScript: "true", testScript: "pytest", expectedOutput: "1 passed",
}, {
	programs: []string{"uv", "python3"},
	env:      []string{"UV_CACHE_DIR=BASE/uv", "UV_PYTHON_DOWNLOADS=never", "VIRTUAL_ENV="},
	files: []string{
		"dep/pyproject.toml", "[project]\nname = 'dep'\nversion = '1'\n[build-system]\nrequires = ['uv_build']\nbuild-backend = 'uv_build'\n",
		"dep/src/dep/__init__.py", "answer = 42\n",
		"p/pyproject.toml", "[project]\nname = 'p'\nversion = '1'\n",
	},
	fetchScript: "uv add --offline --editable ../dep",
	testScript:  "uv run python -c 'import dep; print(dep.answer)'", expectedOutput: "42",
}, {
	programs: []string{"cargo", "cc", "git"},
	env:      []string{"CARGO_HOME=BASE/cargo"},
	files: []string{
		"dep/Cargo.toml", "[package]\nname = 'dep'\nversion = '1.0.0'\n", "dep/src/lib.rs", "pub const ANSWER: u8 = 42;",
		"p/Cargo.toml", "[package]\nname = 'p'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\ndep = { git = 'file://BASE/dep' }\n",
		"p/src/main.rs", "fn main() {}\n#[test] fn answer() { assert_eq!(dep::ANSWER, 42) }",
	},
	fetchScript: "(cd ../dep && COMMIT) && cargo fetch && mv ../dep ../gone",
	testScript:  "cargo test", expectedOutput: "1 passed",
}}

func TestToolchainsWorkInTheSandbox(t *testing.T) {
	if testing.Short() {
		t.Skip("runs compilers")
	}
	for _, tc := range toolchainCases {
		t.Run(tc.programs[0], func(t *testing.T) {
			shelltest.RequirePrograms(t, tc.programs...)
			baseDir := filetest.CreateTempDir(t)
			expandPlaceholders := strings.NewReplacer("BASE", baseDir, "COMMIT", "git init -q && git add . && "+gitCommand+" commit -qm first").Replace
			for _, entry := range tc.env {
				name, value, _ := strings.Cut(expandPlaceholders(entry), "=")
				t.Setenv(name, value)
			}
			for i := 0; i < len(tc.files); i += 2 {
				filetest.WriteFiles(t, baseDir, tc.files[i], expandPlaceholders(tc.files[i+1]))
			}
			options := shell.Options{Root: baseDir + "/p"}
			if tc.programs[0] == "go" { // reuse the host's build cache, to avoid compiling the standard library
				options.CacheDir = strings.TrimSpace(mustSucceed(t, newRunner(t, shell.Options{}), shell.Command{Script: "go env GOCACHE"}).Stdout.Text)
			}
			mustSucceed(t, newRunner(t, shell.Options{Root: options.Root}), shell.Command{Script: expandPlaceholders(tc.fetchScript), IsForegroundOnly: true})
			r := newSandboxedRunner(t, options)
			if o := mustSucceed(t, r, shell.Command{Script: tc.testScript, IsSandboxed: true, IsForegroundOnly: true}); !strings.Contains(o.Stdout.Text, tc.expectedOutput) {
				t.Error(o)
			}
		})
	}
}
