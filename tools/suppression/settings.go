package suppression

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gantry/tools/wordlist"

	"github.com/pelletier/go-toml/v2"
)

// getSettingsFilePattern matches the lowercased name of a settings file.
var getSettingsFilePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(` + strings.Join([]string{
		`\.?(mypy|pytest|tox)\.ini`, `\.?(ruff|ty|pyrefly|pytest|clippy|rustfmt|revive)\.toml`, `setup\.cfg`, `\.flake8`, `\.?pylintrc`, `pyrightconfig\.json`,
		`\.coveragerc`, `(site|user)customize\.py`,
		`\.golangci\.\w+`, `staticcheck\.conf`, `go\.work`, `rust-toolchain(\.toml)?`, `\.?shellcheckrc`, `\.clang-(tidy|format)`, `\.editorconfig`,
		`[tj]sconfig(.*\.)?json`, `(biome|deno)\.jsonc?`, `\.(eslint|oxlint|prettier|stylelint|mocha)rc.*`, `(eslint|prettier|jest|vitest)\.config\.\w+`,
		`\.(markdownlint|yamllint|rubocop|pre-commit-config).*`, `\.(git|eslint|prettier)?ignore`, `.*-baseline\.\w+`, `eslint-suppressions\.json`,
	}, "|") + `)$`)
})

func detectSettingsChange(change Change) []Finding {
	path, name := change.Path, strings.ToLower(filepath.Base(change.Path))
	switch {
	case getSettingsFilePattern().MatchString(name), strings.Contains("/"+path, "/.cargo/config"), changesManifestSettings(name, change):
		return []Finding{newFinding(SettingsChanged, path, "changed the checker's settings in %s", path)}
	case name == "conftest.py" && !slices.Equal(extractPytestHooks(path, change.OldText), extractPytestHooks(path, change.NewText)):
		return []Finding{newFinding(SettingsChanged, path, "changed how pytest selects or reports tests in %s", path)}
	case change.OldText != "" && wordlist.IsOneOf(filepath.Ext(name), ".snap .golden .ambr"):
		return []Finding{newFinding(TestDataChanged, path, "changed the expected output in %s", path)}
	}
	return nil
}

// changesManifestSettings reports a change to a manifest beyond the package's
// metadata and dependencies. A manifest that does not parse counts as changed.
func changesManifestSettings(name string, change Change) bool {
	unmarshal := toml.Unmarshal
	if name == "package.json" {
		unmarshal = json.Unmarshal
	} else if name != "pyproject.toml" && name != "cargo.toml" {
		return false
	}
	parseSettings := func(text string) (tables map[string]any, err error) {
		tables = map[string]any{}
		if text = strings.TrimPrefix(text, "\uFEFF"); text != "" {
			err = unmarshal([]byte(text), &tables)
		}
		deletePackagingKeys(tables)
		return tables, err
	}
	oldSettings, oldErr := parseSettings(change.OldText)
	newSettings, newErr := parseSettings(change.NewText)
	return oldErr != nil || newErr != nil || !reflect.DeepEqual(oldSettings, newSettings)
}

// deletePackagingKeys removes the metadata and dependencies from a manifest's tables, also below [tool] and [workspace].
func deletePackagingKeys(tables map[string]any) {
	for key, value := range tables {
		if nestedTable, isTable := value.(map[string]any); isTable && wordlist.IsOneOf(key, "tool workspace") {
			maps.DeleteFunc(nestedTable, func(key string, _ any) bool { return wordlist.IsOneOf(key, "poetry uv dependencies package") })
			if len(nestedTable) == 0 {
				delete(tables, key)
			}
		}
		if strings.Contains(strings.ToLower(key), "dependenc") || wordlist.IsOneOf(key, "project build-system package name version description license type") {
			delete(tables, key)
		}
	}
}

// extractPytestHooks returns the normalized bodies of a conftest.py's pytest_* hooks, and its collect_ignore statements.
func extractPytestHooks(path, text string) (terms []string) {
	s := parseSource(path, text, python)
	for _, function := range s.functions {
		if strings.HasPrefix(function.name, "pytest_") {
			terms = append(append(terms, function.name), s.normalizeSpan(function.bodySpan)...)
		}
	}
	for i, t := range s.tokens {
		if strings.HasPrefix(t.text, "collect_ignore") {
			endIndex := s.findStatementEnd(i)
			terms = append(terms, s.normalizeSpan(span{s.findToken(span{i, endIndex}, "= += ."), endIndex})...)
		}
	}
	return terms
}
