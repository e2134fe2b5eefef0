package suppression

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gantry/tools/wordlist"
)

// getMarkerPattern matches the directives that disable a checker or a test. In
// each alternative, group 1 is the marker and group 2 its rule list.
var getMarkerPattern = sync.OnceValue(func() *regexp.Regexp {
	const ruleList = `([\w@/.-]+(?:\s*,\s*[\w@/.-]+)*)`
	return regexp.MustCompile(`(?i)` + strings.Join([]string{
		// Python
		`(^#\s*type:\s*ignore)(?:\[([^\]]*)\])?`, // an unindented type: ignore applies to the whole file
		`(#\s*(?:type|pyright|ty|pyrefly):\s*ignore|#\s*pyre-(?:ignore|fixme))(?:\[([^\]]*)\])?`,
		`(#\s*(?:(?:ruff|flake8):\s*)?noqa|#\s*nosec|//\s*nolint)\b(?::\s*` + ruleList + `)?`,
		`(#\s*(?:pylint:|pytype:|ruff:|rubocop:|shellcheck(?:\s+\w+=\S+)*?)\s*disable(?:-next)?)[=\[ ]*` + ruleList + `?`,
		`(#\s*mypy:\s*(?:ignore|disable|allow|no-|follow)[^\r\n]*|#\s*pyright:\s*(?:basic|\w+=(?:false|none))|#\s*pylint:\s*skip-file|#\s*ruff:\s*(?:file-)?ignore)()`,
		`(#\s*(?:fmt|isort):\s*(?:off|skip)|#\s*pragma:\s*no cover|@(?:typing\.)?no_type_check|\bif not (?:typing\.)?TYPE_CHECKING)()`,
		`(#\s*type:\s*Any\b|@type\s*\{(?:any|\*)\})()`,
		`(^\s*(?:if\s+(?:False|0)\s*:|assert\s+sys\.(?:platform|version_info)\b))()`, // mypy does not check unreachable code
		// Go
		`(//\s*lint:(?:file-)?ignore|//\s*revive:disable|^//\s*(?:go:|\+)build\b[^\r\n]*|^// Code generated .*DO NOT EDIT)()`,
		// TypeScript and JavaScript
		`(@ts-(?:ignore|nocheck|expect-error)|(?:biome|prettier|deno-lint|deno-fmt)-ignore[\w-]*|tslint:disable|\$FlowFixMe|/\*\s*(?:eslint|globals?)\s)()`,
		`((?:eslint|oxlint|stylelint)-disable(?:-next-line|-line)?)(?: +(@?\w[\w@/.-]*(?:\s*,\s*[\w@/.-]+)*))?`,
		// Rust
		`(#!?\[(?:cfg_attr\(.*?,\s*)?(?:allow|expect))\(([^)]*)`,
		`(#!?\[(?:rustfmt::skip|cfg\((?:any\(\)|false)\)|ignore\b))()`,
		// C and Java
		`(#\s*pragma\s+(?:\w+\s+diagnostic\s+ignored|warning\s*\(?\s*disable)[^\r\n]*|\bNOLINT(?:NEXTLINE|BEGIN)\b|^\s*#\s*if 0\b|@SuppressWarnings)()`,
		// Tests
		`(\b[tb]\.Skip(?:f|Now)?\(|\bpytest\.(?:importorskip|skip|xfail|exit)|\bmark\.(?:skip|xfail)|@(?:unittest\.)?(?:skip(?:If|Unless)?|expectedFailure)\b|\bSkipTest\b|\b__test__\s*=\s*False)()`,
		`(\b(?:it|test|describe|ctx|context|this)\.(?:skip|skipIf|runIf|only|todo|fails|failing|fixme)\b|\b(?:xit|xtest|xdescribe|fdescribe)\(|#\[should_panic)()`,
	}, "|"))
})

type marker struct {
	text, kind string
	rules      []string // the rules that the marker disables; empty means all rules
	path       string
}

func parseMarkers(path, line string) (markers []marker) {
	for _, groups := range getMarkerPattern().FindAllStringSubmatch(line, -1) {
		i := 1 + slices.IndexFunc(groups[1:], func(group string) bool { return group != "" })
		markers = append(markers, marker{
			text: strings.TrimSpace(groups[i]), path: path,
			kind:  fmt.Sprint(i, strings.ToLower(strings.Join(strings.Fields(groups[i]), ""))),
			rules: strings.FieldsFunc(groups[i+1], func(r rune) bool { return r == ',' || r == ' ' }),
		})
	}
	return markers
}

func (m marker) isSupersetOf(otherMarker marker) bool {
	isRuleMissing := func(rule string) bool { return !slices.Contains(m.rules, rule) }
	return m.kind == otherMarker.kind && (len(m.rules) == 0 || len(otherMarker.rules) > 0 && !slices.ContainsFunc(otherMarker.rules, isRuleMissing))
}

func listNewMarkers(path, text, baseText string) (markers []marker) {
	if wordlist.IsOneOf(strings.ToLower(filepath.Ext(path)), ".md .rst .txt .log .html .xml .json") {
		return nil
	}
	lineCounts := map[string]int{}
	for line := range strings.Lines(baseText) {
		lineCounts[line]++
	}
	for line := range strings.Lines(text) {
		lineCounts[line]--
		if lineCounts[line] < 0 {
			markers = append(markers, parseMarkers(path, line)...)
		}
	}
	return markers
}

// detectMarkers reports added markers, except moved or narrowed existing ones.
func detectMarkers(changes []Change) (findings []Finding) {
	var addedMarkers, removedMarkers []marker
	for _, change := range changes {
		addedMarkers = append(addedMarkers, listNewMarkers(change.Path, change.NewText, change.OldText)...)
		removedMarkers = append(removedMarkers, listNewMarkers(change.Path, change.OldText, change.NewText)...)
	}
	for _, m := range addedMarkers {
		// Pair m with an equal marker first, so that a broader one remains for others.
		i := slices.IndexFunc(removedMarkers, func(oldMarker marker) bool { return oldMarker.isSupersetOf(m) && m.isSupersetOf(oldMarker) })
		if i < 0 {
			i = slices.IndexFunc(removedMarkers, func(oldMarker marker) bool { return oldMarker.isSupersetOf(m) })
		}
		if i < 0 {
			findings = append(findings, newFinding(MarkerAdded, m.path, "added `%.60s` to %s", m.text, m.path))
		} else {
			removedMarkers = slices.Delete(removedMarkers, i, i+1)
		}
	}
	return findings
}
