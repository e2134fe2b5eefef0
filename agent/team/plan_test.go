package team

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const samplePlan = "---\nsetup: npm install  # fetch\ncheck: npm test\ntasks:\n  - name: clock\n    description: Show this: the time\n    owns: ./src/clock.ts\n" +
	"  - name: page\n    owns: [src/, 'app/[id]/page.tsx']\n    after: [clock]\n---\n# Architecture\n\n```ts\nnow()\n```\n"

func TestParsePlanIgnoresFencesAndLineEndings(t *testing.T) {
	expected := Plan{SetupCommand: "npm install", CheckCommand: "npm test", Architecture: "# Architecture\n\n```ts\nnow()\n```", Tasks: []Task{
		{Name: "clock", Description: "Show this: the time", OwnedPatterns: stringList{"src/clock.ts"}},
		{Name: "page", OwnedPatterns: stringList{"src/**", "app/[id]/page.tsx"}, Dependencies: stringList{"clock"}},
	}}
	planPath := filepath.Join(t.TempDir(), "plan.md")
	if err := os.WriteFile(planPath, []byte("\uFEFF"+strings.ReplaceAll(samplePlan, "\n", "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	windowsText, _ := readPlanFile(planPath)
	for _, text := range []string{
		windowsText, extractPlan(samplePlan), extractPlan("Sure.\n\n---\n\nHere:\n" + samplePlan), extractPlan("```markdown\n" + samplePlan + "```"),
		extractPlan("Here:\n````\n" + samplePlan + "````\nGood luck."), extractPlan("```yaml\n" + strings.Replace(samplePlan, "---\n#", "---\n```\n#", 1)),
	} {
		if actual, err := parsePlan(text, ""); err != nil || !reflect.DeepEqual(actual, expected) {
			t.Errorf("parsePlan(%q) = %+v, %v", text, actual, err)
		}
	}
}

func TestParsePlanReportsValidationErrors(t *testing.T) {
	formatTasks := func(tasks ...string) string { return formatPlan("check: make", tasks...) }
	for text, expected := range map[string]string{
		"# Just words":                                 "two lines of ---",
		formatTasks():                                  "from 1 to 200 tasks",
		formatPlan("", "a: a"):                         "`check` must be",
		formatPlan("check: x\nchek: y", "a: a"):        `line 3: unknown key "chek"`,
		formatTasks("a: a", "A: b"):                    "duplicate",
		formatTasks("../a: a"):                         "letters and digits",
		formatTasks("a: ../a"):                         "not inside the project",
		formatTasks("a: x/.GIT/config"):                "under .git",
		formatTasks("a: a < b"):                        "no such task",
		formatTasks("a: a < c", "b: b < a", "c: c <b"): "cycle",
		formatTasks("a: x", "b: ./X"):                  "two owners",
		formatTasks("a: src", "b: src/b.go"):           "two owners",
		formatTasks("a: src/*.go", "b: **/b_*"):        "two owners",
		formatTasks("a: {x,y}/*.go", "b: y/*"):         "two owners",
		formatTasks("a: {x"):                           "not a valid glob",
		formatTasks("a: x", "b: b < a", "c: x < b"):    "",
		formatTasks("a: src/*.go", "b: src/*.ts"):      "",
		formatTasks("a: Makefile", "b: **/*.go"):       "",
	} {
		if _, err := parsePlan(text, ""); (err == nil) != (expected == "") || err != nil && !strings.Contains(err.Error(), expected) {
			t.Errorf("%s\nerror %v, expected %q", text, err, expected)
		}
	}
}

func TestFrontmatterErrorsIncludeLineAndCause(t *testing.T) {
	for header, expected := range map[string]string{
		"check: x\ntasks:\n  - name: a\n    own: a\n    needs: b": `line 5: unknown key "own" in a task; expected one of after, description, name, owns` + "\nline 6: ",
		"check: [a, b]\ntasks: []":                                "line 2: `check` must be a string",
		"check: x\ntasks: many":                                   "line 3: `tasks` must be a list of tasks",
		"check: x\ntasks: [a]":                                    "line 3: a task must be a mapping",
		"check: x\ntasks:\n  - {name: a, owns: [{b, c}]}":         "line 4: `owns` must be a list of strings",
		"- a":                "line 2: the frontmatter must be a mapping",
		"check: x\ncheck: y": `line 3: the frontmatter is not valid YAML: mapping key "check" already defined`,
		"check: x\ntasks:\n  - name: a\n    owns: [*.go]": "line 5: the frontmatter is not valid YAML: ",
		"check: \"x\nsetup: y\ntasks: []":                 "line 2: the frontmatter is not valid YAML: ",
		"check: x\ntasks: [\n  {name: a}":                 "line 3: the frontmatter is not valid YAML: ",
		"check: x\n\ttasks: []":                           "the frontmatter is not valid YAML: found a tab",
		"":                                                "`check` must be",
	} {
		_, err := parsePlan("---\n"+header+"\n---\n", "")
		if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "team.") || strings.Contains(err.Error(), "yaml") {
			t.Errorf("%q: error %v, expected %q", header, err, expected)
		}
	}
	plan, err := parsePlan("---\ncheck: true\ntasks:\n  - &first {name: 1, owns: &files [a], after: }\n  - {<<: *first, name: b, owns: *files, after: 1}\n---\n", "")
	if err != nil || plan.CheckCommand != "true" || !slices.Equal(plan.Tasks[1].OwnedPatterns, stringList{"a"}) {
		t.Errorf("anchors and unquoted scalars: %+v, %v", plan, err)
	}
}

func TestGlobsMatchingSamePathOverlap(t *testing.T) {
	newPathGenerator := func(parts ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 3), func(parts []string) string { return strings.Join(parts, "/") })
	}
	globs := rapid.SliceOfN(newPathGenerator("a", "ab", "*", "**", "a*", "*b", "?", "{a,b}").Filter(isGlob), 8, 8)
	rapid.Check(t, func(t *rapid.T) {
		name := newPathGenerator("a", "b", "ab").Draw(t, "name")
		matchingGlobs := slices.DeleteFunc(globs.Draw(t, "globs"), func(glob string) bool { return !matchPattern(glob, name) })
		for _, a := range matchingGlobs {
			for _, b := range matchingGlobs {
				if !hasPatternOverlap(a, b) {
					t.Fatalf("%s and %s both match %s", a, b, name)
				}
			}
		}
	})
}

func TestPlaceholderIsSingleCommentWithTaskName(t *testing.T) {
	for _, test := range []struct{ pattern, content, expected string }{
		{"src/a.ts", "// job: to be written\n", "// job: to be written\n"},
		{"src/a.ts", "// job\nexport const a = 1\n", "// Placeholder for the task job.\n"},
		{"src/file_lock.py", "# TODO", "# Placeholder for the task job.\n"},
		{"a.css", "/* job */ a {} /* */", "/* Placeholder for the task job. */\n"},
		{"my-store/a.go", "", "// Placeholder for the task job.\n\npackage mystore\n"},
		{"x/a.go", "// job\npackage y\nfunc F() {}", "// job\n\npackage y\n"},
		{"cmd/tool/a.go", "", "// Placeholder for the task job.\n\npackage main\n"},
		{"package.json", "{}", ""},
		{"go.mod", "module x", ""},
		{"src/**", "", ""},
	} {
		plan := Plan{Tasks: []Task{{Name: "job", OwnedPatterns: stringList{test.pattern}}}}
		if actual := buildPlaceholders(plan, fileContents{test.pattern: test.content}, t.TempDir())[test.pattern]; actual != test.expected {
			t.Errorf("%s with %q: actual %q", test.pattern, test.content, actual)
		}
	}
}

func TestFindNewFailuresIgnoresExistingFailures(t *testing.T) {
	for _, test := range []struct{ baselineOutput, currentOutput, expected string }{
		{"./main.go:9:2: undefined: a.F\n./main.go:10:2: undefined: b.F", "# x\n./main.go:14:2: undefined: b.F", ""},
		{"a.go:1:1: undefined: x", "a.go:1:1: undefined: x\na.go:7:1: undefined: x", "a.go:#: undefined: x"},
		{"--- FAIL: Test1 (0.00s)\nFAIL\nFAIL\tx/a\t0.01s", "ok  \tx/errors\t0.2s\n--- FAIL: Test1 (1.25s)\nFAIL\nFAIL\tx/a\t1.3s\nFAIL", ""},
		{"--- FAIL: Test1 (0.00s)", "--- FAIL: Test2 (0.00s)", "--- FAIL: Test2#"},
		{"(fail) a [0.31ms]\n(fail) b\n 2 fail\nerror: script \"test\" exited with code 1", "(pass) b reports an error\n(fail) a [12.00ms]\n 1 pass\n 1 fail", ""},
		{"FAILED t.py::a\nFAILED t.py::b\n=== 2 failed in 0.1s ===", "t.py::b PASSED\nFAILED t.py::a\n=== 1 failed, 1 passed in 0.3s ===", ""},
		{"a.ts(3,1): error TS2307: no\nFound 1 error.", "a.ts(4,1): error TS2307: no\nb.ts(1,1): error TS1: x\nFound 2 errors.", "b.ts:#: error TS1: x"},
		{"panic: bad 0xc0001 in /tmp/T12/x", "panic: bad 0xc0f02 in /tmp/T98/x", ""},
		{"", "sums differ", "sums differ"},
		{"missing mine.txt", "missing later.txt", ""},
	} {
		isExempt := func(line string) bool { return mentionsFile(line, stringList{"src/later.txt"}) }
		if actual := strings.Join(findNewFailures(listFingerprints(test.baselineOutput), listFingerprints(test.currentOutput), isExempt), "\n"); actual != test.expected {
			t.Errorf("from %q to %q: actual %q", test.baselineOutput, test.currentOutput, actual)
		}
	}
}

func FuzzParseModelResponse(f *testing.F) {
	f.Add(samplePlan)
	f.Add("```json\n[{\"path\": \"a\", \"content\": \"b\"}]\n```")
	f.Add(formatPlan("check: x", "a: {a,{b,c}}/**", "b: */? < a"))
	f.Fuzz(func(t *testing.T, answer string) {
		_, _ = parseScaffold(answer)
		if newFailures := findNewFailures(listFingerprints(answer), listFingerprints(answer), nil); len(newFailures) > 0 {
			t.Errorf("output adds %q to itself", newFailures)
		}
		plan, err := parsePlan(extractPlan(answer), "")
		for _, task := range plan.Tasks {
			if err == nil && (!filepath.IsLocal(task.Name) || slices.ContainsFunc(task.OwnedPatterns, func(pattern string) bool { return !filepath.IsLocal(pattern) })) {
				t.Errorf("%+v was accepted", task)
			}
		}
	})
}

func BenchmarkLargestPlan(b *testing.B) {
	var tasks []string
	for i := range maxTasks {
		tasks = append(tasks, fmt.Sprintf("t%[1]d: p%[1]d/a.go p%[1]d/b.go p%[1]d/c.go p%[1]d/**/*.ts docs/%[1]d-*.md", i))
	}
	text := formatPlan("check: make", tasks...)
	for b.Loop() {
		if _, err := parsePlan(text, ""); err != nil {
			b.Fatal(err)
		}
	}
}
