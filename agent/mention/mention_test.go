package mention

import (
	"slices"
	"testing"
)

func TestFindPaths(t *testing.T) {
	for text, expected := range map[string][]string{
		"see @a.go, (@b/c.go) and\n@a.go.":               {"a.go", "b/c.go"},
		`@"my notes.txt" @~/x`:                           {"my notes.txt", "~/x"},
		"me@host.example @ /etc/hosts a.png":             nil,
		"```diff\n+ @a\n ```\n @b\n```\n@c":              {"c"},
		"https://host.example/a.png":                     nil,
		`what is /tmp/Shot\ 1\ \(2\).PNG?`:               {"/tmp/Shot 1 (2).PNG"},
		`'/tmp/it'\''s.jpg' "/tmp/b c.webp"`:             {"/tmp/it's.jpg", "/tmp/b c.webp"},
		"file:///tmp/a%20b.gif ./c.png":                  {"/tmp/a b.gif", "./c.png"},
		"look:\n/tmp/Screen Shot.png \n":                 {"/tmp/Screen Shot.png"},
		"/tmp/At\\ 9.41\u202fAM.png looks wrong":         {"/tmp/At 9.41\u202fAM.png"},
		`@a.py:2-3, @a.py#L2-L3. @"a b":4-5! @'c d'`:     {"a.py:2-3", "a.py#L2-L3", "a b:4-5", "c d"},
		`@my\ file\ \(1\).txt, @app/[id]. (@app/(auth))`: {"my file (1).txt", "app/[id]", "app/(auth)"},
		"@a.py's **@b.py** [@c.py] @d.py,@e.py":          {"a.py", "b.py", "c.py", "d.py", "e.py"},
		"见：@a.py，以及 @b.py。":                              {"a.py", "b.py"},
		`import x from "@scope/name"`:                    nil,
	} {
		if actual := FindPaths(text); !slices.Equal(actual, expected) {
			t.Errorf("%s: actual %q", text, actual)
		}
	}
}

func FuzzFindPaths(f *testing.F) {
	for _, path := range []string{"a.go", `a "b" \c`, "end.", "new\nline", "'/a.png'", "a,@b", "it's", "a\\", "[id]"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		FindPaths(path)
		if actual := FindPaths("see " + Format(path) + " now"); path != "" && !slices.Equal(actual, []string{path}) {
			t.Errorf("%q was parsed as %q", path, actual)
		}
	})
}
