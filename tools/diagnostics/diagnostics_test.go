package diagnostics

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// formatLocations joins the diagnostics as "file:line", with the suffix ? for a
// warning and ! for a blocking diagnostic.
func formatLocations(diagnostics []Diagnostic) string {
	var locations []string
	for _, d := range diagnostics {
		location := fmt.Sprintf("%s:%d", filepath.Base(d.Path), d.LineNumber)
		if d.IsWarning {
			location += "?"
		}
		if d.IsBlocking {
			location += "!"
		}
		locations = append(locations, location)
	}
	return strings.Join(locations, " ")
}

func readOutput(t testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", "outputs", name+".txt"))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// The test data is the recorded output of each checker.
func TestParseRecordedOutputs(t *testing.T) {
	const (
		mypyLocations       = "cart.py:2 cart.py:3 cart.py:6 cart.py:9 cart.py:9 cart.py:9"
		ruffLocations       = "bad.py:1! bad.py:1! cart.py:1 cart.py:2 cart.py:8 cart.py:9"
		tscLocations        = "my app.ts:1 my app.ts:2 my app.ts:2 my app.ts:3"
		javaScriptLocations = "calc.test.js:3 calc.test.js:7 calc.test.js:13"
		cargoLocations      = "main.rs:1? main.rs:4 main.rs:5"
	)
	for name, expected := range map[string]string{
		"mypy": mypyLocations, "mypy-pretty": mypyLocations, "mypy-syntax": "bad.py:1! bad.py:1!",
		"ruff": ruffLocations, "ruff-concise": ruffLocations, "ruff-format": "bad.py:1! cart.py:3",
		"tsc": tscLocations, "tsc-pretty": tscLocations, "cargo": cargoLocations, "cargo-short": cargoLocations,
		"eslint":   "a.js:1 a.js:2 a.js:3 a.js:3? b.js:1!",
		"gcc":      "a.h:2 a.c:4 a.c:5 a.c:5! a.c:3? a.h:2? a.h:2?",
		"gobuild":  "m.go:2 m.go:4 m.go:4",
		"golangci": "a.go:11 a.go:9 a.go:10",
		"gotest":   "a_test.go:3", "vet": "a.go:9 a.go:10", "vet-type": "m.go:4!",
		"pytest":   "test_calc.py:8 test_calc.py:12 test_calc.py:15 test_calc.py:20 test_calc.py:26 test_calc.py:34",
		"pytest-x": "test_calc.py:12", "pytest-short": "test_calc.py:12 test_calc.py:15", "pytest-collect": "test_b.py:1! test_c.py:1!",
		"pytest-line": strings.TrimSpace(strings.Repeat("test_calc.py:1 ", 6)), "cargo-test": "lib.rs:3",
		"jest": javaScriptLocations + " bad.test.js:1!", "vitest": "bad.test.js:1! " + javaScriptLocations, "node-test": "bad.test.js:1! " + javaScriptLocations,
	} {
		text := readOutput(t, name)
		diagnostics := Parse(text).Diagnostics
		if actual := formatLocations(diagnostics); actual != expected {
			t.Errorf("%s: actual %q, expected %q", name, actual, expected)
		}
		if windowsText := "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"); !slices.Equal(Parse(windowsText).Diagnostics, diagnostics) {
			t.Errorf("%s parses differently with a BOM and CRLF", name)
		}
	}
}

func TestParseMessagesAndDetail(t *testing.T) {
	for _, test := range []struct {
		name            string
		index           int
		message, detail string
	}{
		{"cargo", 1, "error[E0308]: mismatched types", "expected `i32`, found `&str`"},
		{"gobuild", 2, "not enough arguments in call to g", "want (int)"},
		{"mypy", 0, `error: Cannot find implementation or library stub for module named "nothere"  [import-not-found]`, "note: See"},
		{"pytest", 1, "test_add: assert -1 == 3", "where -1 = add(1, 2)"},
		{"pytest", 2, "test_div: ZeroDivisionError: division by zero", "raised at calc.py:5"},
		{"pytest-line", 2, "TestMore::test_each[a - b]: AssertionError: asser...", ""},
		{"pytest-collect", 1, "ERROR collecting tests/test_c.py: SyntaxError: invalid syntax", "def f(:"},
		{"cargo-test", 0, "adds panicked", "left: 2"},
		{"jest", 1, "more › divides: boom", "raised at calc.js:3"},
		{"vitest", 2, "more > divides: Error: boom", "raised at calc.js:3"},
		{"node-test", 2, "divides: Error: boom", "raised at /project/calc.js:3"},
		{"eslint", 1, "error 'b' is not defined no-undef", ""},
		{"tsc-pretty", 2, "error TS2304: Cannot find name 'y'.", ""},
	} {
		if d := Parse(readOutput(t, test.name)).Diagnostics[test.index]; d.Message != test.message || !strings.Contains(d.Detail, test.detail) || test.detail == "" && d.Detail != "" {
			t.Errorf("%s: actual %+v", test.name, d)
		}
	}
}

func TestParseTestTotals(t *testing.T) {
	for name, expected := range map[string]TestTotals{
		"pytest": {PassedCount: 2, FailedCount: 5}, "pytest-x": {FailedCount: 1, HasStoppedEarly: true}, "cargo-test": {PassedCount: 1, FailedCount: 1, HasStoppedEarly: true}, "mypy": {},
		"jest": {PassedCount: 1, FailedCount: 3}, "vitest": {PassedCount: 1, FailedCount: 3}, "node-test": {PassedCount: 1, FailedCount: 4},
	} {
		if actual := Parse(readOutput(t, name)).TestTotals; actual != expected {
			t.Errorf("%s: actual %+v, expected %+v", name, actual, expected)
		}
	}
}

func TestJestSummaryRepeatsNoDiagnostic(t *testing.T) {
	failureOutput, totalsOutput, _ := strings.Cut(readOutput(t, "jest"), "Test Suites:")
	repeatedOutput := failureOutput + "Summary of all failing tests\n" + failureOutput + "Test Suites:" + totalsOutput
	if actual, expected := Parse(repeatedOutput).Diagnostics, Parse(failureOutput).Diagnostics; !slices.Equal(actual, expected) {
		t.Errorf("actual %v, expected %v", actual, expected)
	}
}

func TestParseEdgeCases(t *testing.T) {
	for text, expected := range map[string]string{
		"12:30:45: started":                          "",
		"2026/01/02 12:30:45 started":                "",
		"127.0.0.1:8080: connection refused":         "",
		"localhost:8080: connection refused":         "",
		"see https://example.com:443: gone":          "",
		"make: *** [Makefile:2: check] Error 1":      "",
		"    a_test.go:3: only a log\n--- PASS: A":   "",
		"3 | print(a.py:3: x)":                       "",
		"Makefile:2: missing separator":              "Makefile:2",
		"bin/deploy:4:1: warning: unused [SC2034]":   "deploy:4?",
		"README.md:7 MD013/line-length":              "README.md:7",
		"50%\ra.py:1: bad":                           "a.py:1",
		"señal uno.py:1:bad":                         "señal uno.py:1",
		"a.go:1:1: bad\na.go:2:1: too many errors\n": "a.go:1!",
	} {
		if actual := formatLocations(Parse(text).Diagnostics); actual != expected {
			t.Errorf("%q: actual %q, expected %q", text, actual, expected)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, name := range []string{"cargo", "eslint", "gcc", "gotest", "mypy-pretty", "ruff", "tsc", "vet-type", "pytest", "pytest-collect", "cargo-test", "jest", "vitest", "node-test"} {
		f.Add(readOutput(f, name))
	}
	f.Fuzz(func(t *testing.T, text string) {
		diagnostics := Parse(text).Diagnostics
		if len(diagnostics) > strings.Count(text, "\n")+1 {
			t.Fatalf("%d diagnostics, which is more than the lines", len(diagnostics))
		}
		for _, failure := range ListFailures(text) {
			if fingerprint := failure.Fingerprint; fingerprint == "" || strings.Contains(fingerprint, "\n") {
				t.Fatalf("%+v has the fingerprint %q", failure, fingerprint)
			}
		}
		for _, d := range diagnostics {
			if d.Path == "" || d.LineNumber < 0 || d.Message == "" || strings.ContainsAny(d.String(), "\r\n") || len(d.Detail) > maxDetailLines*(maxLineBytes+1) {
				t.Fatalf("malformed: %+v", d)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for _, copyCount := range []int{100, 1000} {
		text := strings.Repeat(readOutput(b, "mypy"), copyCount)
		b.Run(fmt.Sprint(6*copyCount, " diagnostics"), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				Parse(text)
			}
		})
	}
}

func TestFailureFingerprints(t *testing.T) {
	for output, expected := range map[string]string{
		"# x\n./main.go:14:2: undefined: b.F":                       "./main.go:#: undefined: b.F",
		"\x1b[31ma.ts(4,1): error TS1: x\x1b[0m\nFound 1 error.":    "a.ts:#: error TS1: x",
		"a.js\n  1:7  error  unused  no-unused-vars\n\n✖ 1 problem": "a.js:#: error unused no-unused-vars",
		"ok  \tx/errors\t0.2s\n--- FAIL: Test1 (1.25s)\nFAIL":       "--- FAIL: Test1#",
		"2026/01/02 main.go:12: started\npanic: bad 0xc0001":        "panic: bad #",
		"a.go:1:1: bad\na.go:2:1: too many errors":                  "a.go:#: bad",
		"sums differ\nexit status 1":                                "sums differ",
	} {
		var fingerprints []string
		for _, failure := range ListFailures(output) {
			fingerprints = append(fingerprints, failure.Fingerprint)
		}
		if actual := strings.Join(fingerprints, "\n"); actual != expected {
			t.Errorf("%q: actual %q, expected %q", output, actual, expected)
		}
	}
}

func TestFailureTextKeepsColumn(t *testing.T) {
	for output, expected := range map[string]string{
		"# x\n./main.go:14:2: undefined: b.F":        "./main.go:14:2: undefined: b.F",
		"\x1b[31ma.ts(4,1): error TS1: x\x1b[0m\r\n": "a.ts(4,1): error TS1: x",
		"a.js\n  1:7  error  unused":                 "a.js:1:7  error  unused",
	} {
		if failures := ListFailures(output); len(failures) != 1 || failures[0].Text != expected {
			t.Errorf("%q: actual %q, expected %q", output, failures, expected)
		}
	}
}
