package syntax

import (
	"strings"
	"testing"

	"gantry/ui/theme"
)

func getLexerName(l Language) string {
	if l.lexer == nil {
		return ""
	}
	return l.lexer.Config().Name
}

func TestLanguageLookup(t *testing.T) {
	for path, expected := range map[string]string{
		"a/main.go": "Go", "MAIN.GO": "Go", "x.test.ts": "TypeScript", "Makefile": "Makefile", "Dockerfile.dev": "Docker",
		"CMakeLists.txt": "CMake", "notes.txt": "", "LICENSE": "", "": "",
	} {
		if actual := getLexerName(LanguageForFile(path)); actual != expected {
			t.Errorf("LanguageForFile(%q) = %q, expected %q", path, actual, expected)
		}
	}
	for fenceInfo, expected := range map[string]string{"go": "Go", "Python": "Python", "rs": "Rust", "yml": "YAML", "main.c": "C", "text": "", "nonesuch": ""} {
		if actual := getLexerName(LanguageForName(fenceInfo)); actual != expected {
			t.Errorf("LanguageForName(%q) = %q, expected %q", fenceInfo, actual, expected)
		}
	}
}

func TestHighlightPreservesText(t *testing.T) {
	th := theme.New("dark")
	for _, code := range []string{"", "\n", "func f() {\r\n\t/* a\n\nb */ x := `日本`\n}", "# x\n'open", "a\n\n"} {
		for _, language := range []string{"go", "python", "markdown", "html", "yaml", ""} {
			var actual []string
			for _, line := range LanguageForName(language).Highlight(th, code) {
				text := ""
				for _, span := range line {
					text += span.Text
				}
				actual = append(actual, text)
			}
			if strings.Join(actual, "\n") != code {
				t.Errorf("%s: %q became %q", language, code, actual)
			}
		}
	}
}

func TestHighlightMultilineComment(t *testing.T) {
	th := theme.New("dark")
	lines := LanguageForName("go").Highlight(th, "/* a\nfunc */\nfunc")
	if lines[1][0].Style != th.Syntax.Comment || lines[2][0].Style != th.Syntax.Keyword {
		t.Errorf("actual %q", lines)
	}
}

func TestOversizedCodeIsNotHighlighted(t *testing.T) {
	for _, code := range []string{strings.Repeat("func\n", MaxBytes), strings.Repeat("func ", MaxLineBytes)} {
		if actual := LanguageForName("go").Highlight(theme.New("dark"), code)[0]; len(actual) != 1 || actual[0].Style != (theme.Style{}) {
			t.Errorf("actual %d spans", len(actual))
		}
	}
}
