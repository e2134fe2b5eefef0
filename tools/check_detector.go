package tools

import (
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v4"
	"mvdan.cc/sh/v3/syntax"

	"gantry/tools/fspath"
	"gantry/tools/textfile"
)

// checkDetector derives check commands from the manifests in dir. A command
// consists of constants and a quoted path, and never contains manifest text.
type checkDetector struct{ dir, root string }

const maxManifestBytes = 1 << 20

// listChecks returns checks in priority order: one scoped to targetPath, a task
// named check, then the language defaults. A task that rewrites source files is
// returned in skippedTasks instead.
func (d checkDetector) listChecks(targetPath string) (checks, skippedTasks []string) {
	addCheck := func(isApplicable bool, command string) {
		if isApplicable {
			checks = append(checks, command)
		}
	}
	isRuffFixEnabled := ruffFixPattern().MatchString(d.readManifest(".ruff.toml", "ruff.toml", "pyproject.toml"))
	selectTask := func(hasTask bool, tasks taskGraph, runner, name string) []string {
		switch {
		case !hasTask:
			return nil
		case tasks.rewritesFiles(name, isRuffFixEnabled):
			skippedTasks = append(skippedTasks, runner+" "+name)
			return nil
		}
		return []string{runner + " " + name}
	}
	if pattern := d.findGoPackage(targetPath); pattern != "" {
		addCheck(true, "go vet "+pattern+" && go test "+pattern)
	}
	if testPath := d.findPythonTests(targetPath); testPath != "" {
		checks = append(checks, d.listPythonChecks(" "+testPath)...)
	}
	miseTasks := parseTaskTable(toml.Unmarshal, d.readManifest("mise.toml", ".mise.toml", "mise/config.toml", ".mise/config.toml", ".config/mise.toml", ".config/mise/config.toml"))
	if script := d.readManifest("mise-tasks/check", ".mise-tasks/check", "mise/tasks/check", ".mise/tasks/check", ".config/mise/tasks/check"); script != "" {
		miseTasks = taskGraph{"check": {script}}
	}
	taskfileTasks := parseTaskTable(yaml.Unmarshal, d.readManifest("Taskfile.yml", "taskfile.yml", "Taskfile.yaml", "taskfile.yaml", "Taskfile.dist.yml", "Taskfile.dist.yaml"))
	justfileText, makefileText := d.readManifest("justfile", "Justfile", ".justfile"), d.readManifest("GNUmakefile", "makefile", "Makefile")
	scripts := parsePackageScripts(d.readManifest("package.json"))
	selectScript := func(name string) []string {
		return selectTask(scripts[name] != nil, scripts, d.detectNodePackageManager()+" run", name)
	}
	checks = slices.Concat(checks,
		selectTask(miseTasks["check"] != nil, miseTasks, "mise run", "check"),
		selectTask(taskfileTasks["check"] != nil, taskfileTasks, "task", "check"),
		selectTask(justCheckPattern().MatchString(justfileText), parseRecipes(justfileText), "just", "check"),
		selectTask(makeCheckPattern().MatchString(makefileText), parseRecipes(makefileText), "make", "check"),
		selectScript("check"),
	)
	addCheck(d.hasFile("go.mod"), "go vet ./... && go test ./...")
	addCheck(d.hasFile("Cargo.toml") && d.findNearestFile("Cargo.lock") != "", "cargo test --locked")
	addCheck(d.hasFile("Cargo.toml"), "cargo test")
	checks = append(checks, d.listPythonChecks("")...)
	if !slices.ContainsFunc(checks, d.canRunCommand) {
		steps := slices.Concat(selectScript("typecheck"), selectScript("lint"), selectScript("test"))
		addCheck(len(steps) > 0, strings.Join(steps, " && "))
	}
	return checks, skippedTasks
}

func (d checkDetector) detectNodePackageManager() string {
	managersByLockfile := map[string]string{"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
	lockfileName := d.findNearestFile("pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb", "package-lock.json")
	return cmp.Or(managersByLockfile[lockfileName], "npm")
}

// listPythonChecks returns pytest commands, with ruff if it is configured, and
// with arguments appended. Those of the virtual environment come first.
func (d checkDetector) listPythonChecks(arguments string) (checks []string) {
	if !d.hasFile("pyproject.toml") {
		return nil
	}
	usesRuff := d.hasFile("ruff.toml", ".ruff.toml") || strings.Contains(d.readManifest("pyproject.toml"), "[tool.ruff")
	// Without --frozen, uv rewrites a stale lockfile.
	prefixesByLockfile := map[string][]string{"uv.lock": {"uv run --frozen "}, "poetry.lock": {"poetry run "}, "pdm.lock": {"pdm run "}}
	prefixes := prefixesByLockfile[d.findNearestFile("uv.lock", "poetry.lock", "pdm.lock")]
	if d.hasFile(".venv/bin/pytest") {
		prefixes = append(prefixes, ".venv/bin/")
	}
	for _, prefix := range append(prefixes, "") {
		if usesRuff && (strings.Contains(prefix, " run ") || d.canRunCommand(prefix+"ruff")) {
			checks = append(checks, prefix+"ruff check --no-fix --no-fix-only"+arguments+" && "+prefix+"pytest"+arguments)
		} else {
			checks = append(checks, prefix+"pytest"+arguments)
		}
	}
	return checks
}

// findNearestFile returns the first of names that exists in d.dir or in an
// ancestor up to d.root, where a workspace stores its lockfile.
func (d checkDetector) findNearestFile(names ...string) string {
	for d.dir != d.root && !d.hasFile(names...) {
		d.dir = filepath.Dir(d.dir)
	}
	return d.findFile(names...)
}

// findFile returns the first of names that exists in d.dir, or "".
func (d checkDetector) findFile(names ...string) string {
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(d.dir, name)); err == nil {
			return name
		}
	}
	return ""
}

func (d checkDetector) hasFile(names ...string) bool { return d.findFile(names...) != "" }

func (d checkDetector) readManifest(names ...string) string {
	if name := d.findFile(names...); name != "" {
		return textfile.ReadOptionalFile(filepath.Join(d.dir, name), maxManifestBytes, os.Stat)
	}
	return ""
}

func (d checkDetector) canRunCommand(command string) bool {
	program, _, _ := strings.Cut(command, " ")
	if strings.Contains(program, "/") {
		program = filepath.Join(d.dir, program)
	}
	_, err := exec.LookPath(program)
	return err == nil
}

// findGoPackage returns targetPath's quoted Go package pattern, or "" for ./...
func (d checkDetector) findGoPackage(targetPath string) string {
	if targetPath == "" || targetPath == d.dir || !d.hasFile("go.mod") {
		return ""
	}
	directory := targetPath
	if filepath.Ext(targetPath) == ".go" {
		directory = filepath.Dir(targetPath)
	}
	relativePath, _ := fspath.RelativeTo(directory, d.dir)
	isGoFile := func(name string) bool { return filepath.Ext(name) == ".go" }
	entries, _ := os.ReadDir(directory) // ignore the error: a non-directory has no entries, so it is not a package
	switch {
	case slices.Contains(strings.Split(relativePath, "/"), "testdata"):
		return ""
	case slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return isGoFile(entry.Name()) }):
		return d.quoteRelativePath(directory)
	case containsFile(directory, isGoFile):
		return d.quoteRelativePath(directory + "/...")
	}
	return ""
}

// findPythonTests returns the shell-quoted targetPath if it is or contains a test
// file. It returns "" for a source file, whose tests may be in any directory.
func (d checkDetector) findPythonTests(targetPath string) string {
	isTestFile := func(name string) bool {
		return strings.HasPrefix(name, "test_") && filepath.Ext(name) == ".py" || strings.HasSuffix(name, "_test.py")
	}
	if targetPath == "" || targetPath == d.dir || !d.hasFile("pyproject.toml") || !containsFile(targetPath, isTestFile) {
		return ""
	}
	return d.quoteRelativePath(targetPath)
}

// quoteRelativePath returns path as a shell word that starts with a dot, so
// that it cannot be parsed as a flag or an import path.
func (d checkDetector) quoteRelativePath(path string) string {
	quotedPath, _ := syntax.Quote("."+strings.TrimPrefix(path, d.dir), syntax.LangBash) // Quote fails only on a NUL byte, which a path cannot contain
	return quotedPath
}

func containsFile(root string, isMatch func(name string) bool) (found bool) {
	_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error { // the callback returns no error
		switch {
		case err != nil:
		case entry.IsDir() && slices.Contains([]string{"testdata", "node_modules", ".venv"}, entry.Name()):
			return fs.SkipDir
		case !entry.IsDir() && isMatch(entry.Name()):
			found = true
			return fs.SkipAll
		}
		return nil
	})
	return found
}
