package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gantry/tools"
)

func TestParseMention(t *testing.T) {
	for text, expected := range map[string]fileMention{
		"a.py":             {path: "a.py"},
		"a.py:2":           {"a.py", true, 2, 2},
		"a.py:2-3":         {"a.py", true, 2, 3},
		"a.py:3-2":         {"a.py", true, 2, 3},
		"a.py:2:14":        {"a.py", true, 2, 2},
		"a.py#2-3":         {"a.py", true, 2, 3},
		"a.py#L2-3":        {"a.py", true, 2, 3},
		"a.py#L2-L3":       {"a.py", true, 2, 3},
		"a.py#L2C5-L3C9":   {"a.py", true, 2, 3},
		"a:b.py:7":         {"a:b.py", true, 7, 7},
		"a.py:12345678901": {path: "a.py:12345678901"},
		":2":               {path: ":2"},
	} {
		if actual := parseMention(text); actual != expected {
			t.Errorf("parseMention(%q) = %+v, expected %+v", text, actual, expected)
		}
	}
}

func FuzzParseMention(f *testing.F) {
	f.Add("a.py#L2-L3")
	f.Add("a\n:0-999999999")
	f.Fuzz(func(t *testing.T, text string) {
		parsedMention := parseMention(text)
		if !strings.HasPrefix(text, parsedMention.path) || parsedMention.hasRange == (parsedMention.path == text) || parsedMention.firstLine > parsedMention.lastLine {
			t.Errorf("parseMention(%q) = %+v", text, parsedMention)
		}
	})
}

func TestOnlyProbablePathsAreReportedMissing(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{"Makefile", "README.md", "app.py", "src/main.go", "tests/a.py", "types/a.ts", "node_modules/@types/node/index.js"} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	resolver := mentionResolver{&tools.Tree{Root: root, Dir: root}, map[string][]string{}}
	for expected, paths := range map[bool][]string{
		true: {"b.py", "app.pyy", "Makefil", "README", "src/mian", "scr/main.go", "scr/", "./nothing", "my notes", "src/(auth)/page", fmt.Sprint(root, "/nothing")},
		false: {
			"property", "Override", "Test", "test", "param", "app.route", `app.route("/a.py"`, "pytest.mark.skip", "name.setter", "octocat", "john.doe",
			"example.com", "org/team", "babel/core", "types/node", "scope/name@1.2.3", "/components/Button.tsx", "@", "/",
		},
	} {
		for _, path := range paths {
			if resolver.isProbablePath(path) != expected {
				t.Errorf("isProbablePath(%q) = %v", path, !expected)
			}
		}
	}
}
