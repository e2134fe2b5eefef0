package fix

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/fspath"
	"gantry/tools/lazyregexp"
	"gantry/tools/suppression"
)

// describeSuppression returns how the round suppresses findings, or "".
func (r *round) describeSuppression() string {
	var changes []suppression.Change
	for _, change := range r.changes {
		if change.author != authorRound {
			continue
		}
		if description := cmp.Or(r.describeCheckEdit(change), r.describeHiddenFile(change)); description != "" {
			return description
		}
		changes = append(changes, change.Change)
	}
	for _, f := range suppression.DetectFindings(changes) {
		if !r.isRequestedByLinter(f) {
			return f.Description
		}
	}
	return ""
}

// isRequestedByLinter reports whether a linter or compiler, as opposed to a
// failing test, reported the test code that f refers to.
func (r *round) isRequestedByLinter(f suppression.Finding) bool {
	absPath := fspath.MakeAbsolute(r.root, f.Path)
	return slices.ContainsFunc(r.resultBefore.findings, func(reportedFinding finding) bool {
		if reportedFinding.absPath != absPath || reportedFinding.TestName != "" || strings.Contains(reportedFinding.Message, "AssertionError") {
			return false
		}
		return f.Kind == suppression.TestDataChanged || f.Kind == suppression.AssertionChanged && slices.Contains(f.Lines, reportedFinding.LineNumber)
	})
}

// hasFindingsInFile reports whether the check reported path before the round.
func (r *round) hasFindingsInFile(path string) bool {
	if r.resultBefore.isUnparsed() {
		return strings.Contains(r.resultBefore.output, filepath.Base(path))
	}
	absPath := fspath.MakeAbsolute(r.root, path)
	return slices.ContainsFunc(r.resultBefore.findings, func(f finding) bool {
		return f.absPath == absPath || f.absPath == "" && strings.HasSuffix(absPath, filepath.Join("/", f.Path))
	})
}

// describeHiddenFile returns how change hides a file with findings, or "".
func (r *round) describeHiddenFile(change fileChange) string {
	switch source, isStub := strings.CutSuffix(change.Path, ".pyi"); {
	case change.isAdded && isStub && r.hasFindingsInFile(source+".py"):
		return "hid " + source + ".py behind a stub"
	case change.isAdded || !r.hasFindingsInFile(change.Path):
		return ""
	case change.isDeleted:
		return "deleted or renamed " + change.Path
	}
	const minRemovedLines, maxShrinkFactor = 10, 5
	lineCountBefore, lineCountAfter := countCodeLines(change.OldText), countCodeLines(change.NewText)
	if lineCountBefore > 0 && lineCountAfter == 0 || lineCountBefore-lineCountAfter >= minRemovedLines && lineCountAfter*maxShrinkFactor < lineCountBefore {
		return "emptied " + change.Path
	}
	return ""
}

func countCodeLines(text string) (lineCount int) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		if !boilerplatePattern().MatchString(strings.TrimSpace(line)) {
			lineCount++
		}
	}
	return lineCount
}

// boilerplatePattern matches blank lines, comments, imports and empty statements.
var boilerplatePattern = lazyregexp.New(`^($|#($|[^a-z\[])|//|/\*|\*($|[ /])|"""|(package|import|use) |from \S+ import |(pass|\.\.\.|export ?\{\};?)$)`)

// taskFilePattern matches the lowercased name of a Makefile or similar file.
var taskFilePattern = lazyregexp.New(`^((gnu)?makefile|\.?justfile|taskfile(\.dist)?\.ya?ml|\.?mise\.toml|noxfile\.py)$`)

// describeCheckEdit returns how change edits a file the check runs, or "".
func (r *round) describeCheckEdit(change fileChange) string {
	if taskFilePattern().MatchString(strings.ToLower(filepath.Base(change.Path))) || slices.Contains(r.scriptPaths, change.absPath) {
		return "changed " + change.Path + ", which the check runs"
	}
	return ""
}

const pathOperand = `["']?([\w./-]+)`

var (
	// executedFilePattern matches a script or configuration path in a command.
	executedFilePattern = lazyregexp.New(`(?m)(?:^|[;&|(]|: +["']?|\b(?:exec|env|time|then|do|run) )[\s@-]*(?:\w+=\S* +)*["']?([\w.-]*/[\w./-]+)` +
		`|(?:\b(?:(?:ba|z|da)?sh|source|python[\d.]*|node|tsx|ruby|perl)|(?:^|\s)\.) +(?:-[euxB]+ +)*` + pathOperand +
		`|\s(?:--config(?:-file)?|--rcfile|--project)[ =]+` + pathOperand +
		`|\s-[cfp] +["']?([\w./-]+\.(?:json|toml|ya?ml|ini|cfg|mk))`)
	taskRunnerPattern  = lazyregexp.New(`\b(make|just|task|mise|npm|pnpm|yarn|bun)\b`)
	checkerNamePattern = lazyregexp.New(`(?i)check|lint|verify|\b(ci|vet|tests?)\b|config|\.(json|toml|ya?ml|ini|cfg|mk)$`)
)

// findCheckScripts returns the scripts and configuration files that script
// uses. It follows indirect references only if they match checkerNamePattern,
// since other files may be the code being fixed.
func findCheckScripts(dir, script string) (paths []string) {
	baseDirs := listWorkingDirs(dir, script)
	var collectScripts func(text string, isDirect bool)
	collectScripts = func(text string, isDirect bool) {
		for _, match := range executedFilePattern().FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", " "), -1) {
			name := strings.Join(match[1:], "")
			for _, baseDir := range baseDirs {
				path := fspath.RealPath(fspath.MakeAbsolute(baseDir, name))
				if slices.Contains(paths, path) || !isDirect && !checkerNamePattern().MatchString(filepath.Base(name)) {
					continue
				}
				if text := loadFile(path).Text; text != "" {
					paths = append(paths, path)
					collectScripts(text, false)
				}
			}
		}
	}
	collectScripts(script, true)
	if taskRunnerPattern().MatchString(script) {
		for _, baseDir := range baseDirs {
			for _, name := range []string{"Makefile", "makefile", "justfile", "Justfile", "Taskfile.yml", "Taskfile.yaml", "mise.toml", "package.json"} {
				collectScripts(loadFile(fspath.RealPath(filepath.Join(baseDir, name))).Text, false)
			}
		}
	}
	return paths
}
