package writeset

import (
	"strings"
	"testing"
)

func TestContainsReportsWrittenPaths(t *testing.T) {
	const root = "/app/[id]"
	candidates := []string{"a.py", "b.py", "src/c.py", "src/my file.txt", "notes.md", "mypy.ini", "go.mod"}
	for script, expected := range map[string]string{
		"sleep 5; cat notes.md; grep -r x . | head":           "",
		"python -m pytest a.py src > /dev/null":               "",
		"sed -n 1,5p a.py":                                    "",
		"sed -i 's/notes.md/x/' a.py && sleep 5":              "a.py",
		"sed -Ei.bak -e s/a/b/ *.py":                          "a.py b.py",
		"cd src && perl -pi -e s/a/b/ c.py 'my file.txt'":     "src/c.py src/my file.txt",
		"printf '[mypy]' > mypy.ini; cat notes.md | tee b.py": "b.py mypy.ini",
		"cp notes.md a.py":                                    "a.py",
		"cp c.py src/":                                        "src/c.py",
		"mv a.py b.py":                                        "a.py b.py",
		"rm -r src":                                           "src/c.py src/my file.txt",
		"uv run --frozen ruff format .":                       "a.py b.py src/c.py",
		"ruff check --fix b.py":                               "b.py",
		"ruff format --check .":                               "",
		"find . -name '*.py' -exec sed -i s/a/b/ {} +":        "a.py b.py src/c.py",
		"git ls-files '*.py' | xargs sed -i s/a/b/":           "a.py b.py src/c.py",
		`for f in a.py b.py; do echo x >> "$f"; done`:         "a.py b.py",
		`python3 -c 'open("mypy.ini", "w")'`:                  "mypy.ini",
		"python3 - <<EOF\nopen('src/c.py', 'w')\nEOF":         "src/c.py",
		"cat > /x <<EOF\nopen('b.py')\nEOF\npython3 /x":       "b.py",
		"bash -c 'touch b.py'":                                "b.py",
		"./generate . src":                                    "",
		"go get example.com/x":                                "go.mod",
	} {
		set := AnalyzeScript(script)
		var actual []string
		for _, path := range candidates {
			if set.Contains(root, root+"/"+path) {
				actual = append(actual, path)
			}
		}
		if strings.Join(actual, " ") != expected {
			t.Errorf("%q: got %q, expected %q", script, actual, expected)
		}
	}
}

func TestAnalyzeScriptSetsFlags(t *testing.T) {
	type flags struct{ rewritesFiles, runsCode, isUnbounded bool }
	for script, expected := range map[string]flags{
		"while [ ! -e flag ]; do sleep 1; done": {},
		"timeout 60 .venv/bin/pytest -x":        {runsCode: true},
		"prettier --check . && tsc -w":          {runsCode: true},
		"npx eslint --fix=true a.js":            {rewritesFiles: true},
		"gofmt -l -w .":                         {rewritesFiles: true, isUnbounded: true},
		"make":                                  {isUnbounded: true},
		"echo > $out":                           {isUnbounded: true},
		"if (":                                  {isUnbounded: true},
	} {
		set := AnalyzeScript(script)
		if actual := (flags{set.RewritesFiles, set.RunsCode, set.IsUnbounded}); actual != expected {
			t.Errorf("%q: got %+v, expected %+v", script, actual, expected)
		}
	}
}

func FuzzAnalyze(f *testing.F) {
	f.Add("cd a && find . -exec sed -i s/a/b/ {} + | xargs -0 cp -r '[a' b > c")
	f.Fuzz(func(t *testing.T, script string) {
		set := AnalyzeScript("touch marker\n" + script)
		if !set.Contains("/project", "/project/marker") {
			t.Fatalf("%q hides an earlier write", script)
		}
	})
}
