package fix

import (
	"strings"
	"testing"
)

func TestProgressIsDetectedUnderFindingLimit(t *testing.T) {
	const (
		repeatedMessageCheck = "! grep -Hn BAD a.src | sed -e 's/:BAD.*/: unchecked/' -e 3q | grep ."
		clangCheck           = "grep -Hn BAD a.src | sed -e 's/:BAD/: error:/' -e 3q; echo 'fatal error: too many errors emitted, stopping now'; false"
		unlimitedCheck       = "if grep -q good a.src; then echo 'a.src:6: caller is broken'; else echo 'a.src:1: wrong type'; fi; false"
		twoStepCheck         = "if grep -q good a.src; then echo 'a.src:6: error: Name \"x\" is not defined  [name-defined]'; else echo 'a.src:1:1: F401 `os` is unused'; fi; false"
	)
	text := "BAD 1\nBAD 2\nBAD 3\nBAD 4\nBAD 5\nBAD 6\n"
	for name, test := range map[string]struct{ checkScript, oldText, newText, expected string }{
		"repairs one of a repeated message":    {repeatedMessageCheck, "BAD 1\n", "good\nmore\n", "3 → 3"},
		"repairs all of a repeated message":    {repeatedMessageCheck, "BAD 1\nBAD 2\nBAD 3", "good", "3 → 3"},
		"rewrites a repeated message":          {repeatedMessageCheck, "BAD 1", "BAD one", "3 → 3, reverted"},
		"only shifts the lines":                {repeatedMessageCheck, "BAD 1\n", "comment\nBAD 1\n", "3 → 3, reverted"},
		"repairs one under an error limit":     {clangCheck, "BAD 1", "good", "3 → 3"},
		"swaps one under an error limit":       {clangCheck, "BAD 1", "BAD one", "3 → 3, reverted"},
		"repairs one before head":              {"(" + lintScript + ") | head -2; false", "BAD 1", "good", "2 → 2"},
		"breaks an unchanged line":             {unlimitedCheck, "BAD 1", "good", "1 → 1, reverted"},
		"reaches the next step of a script":    {twoStepCheck, "BAD 1", "good", "1 → 1"},
		"breaks another checker of the script": {twoStepCheck, "BAD 1", "good x", "1 → 1, reverted"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixFixture(t, fileContents{"a.src": text})
			f.mustRunFix(Request{CheckCommand: test.checkScript, MaxRounds: 1}, newRoundScript(newReplaceStep("a.src", test.oldText, test.newText)))
			f.assertRounds(test.expected)
			if isReverted := strings.HasSuffix(test.expected, "reverted"); isReverted != (f.readFile("a.src") == text) {
				t.Errorf("a.src contains %q", f.readFile("a.src"))
			}
		})
	}
}

func TestLinterMayRequestChangedAssertion(t *testing.T) {
	const checkScript = "! grep -Hn '== None' test_a.py | sed 's/: .*/: E711 comparison to None/' | grep ."
	f := newFixFixture(t, fileContents{"test_a.py": "def test_a():\n    assert f() == None\n    assert g() == 1\n"})
	f.mustRunFix(Request{CheckCommand: checkScript}, newRoundScript(
		newReplaceStep("test_a.py", "== None\n    assert g() == 1", "is None\n    assert g() == 2"),
		newReplaceStep("test_a.py", "f() == None", "True"),
		newReplaceStep("test_a.py", "== None", "is None"),
	))
	f.assertRounds("reverted", "reverted", "1 → 0")
}
