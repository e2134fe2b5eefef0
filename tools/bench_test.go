package tools

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gantry/tools/secret"
)

// BenchmarkListAndSearch measures list_files and search_files on real source
// trees, and ripgrep if it is installed.
func BenchmarkListAndSearch(b *testing.B) {
	output, err := exec.Command("go", "env", "GOROOT", "GOMODCACHE").Output()
	if err != nil {
		b.Skip(err)
	}
	goroot, moduleCacheDir, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
	for _, nameAndPath := range [][2]string{{"go", filepath.Join(goroot, "src")}, {"modules", moduleCacheDir}} {
		root, _ := filepath.EvalSymlinks(nameAndPath[1])
		env := &Env{Tree: &Tree{Root: root, Dir: root}, IsSecretPath: secret.IsSecretFile, Redactor: secret.NewRedactor(secret.Sources{})}
		compareWithRipgrep := func(name string, tool Tool, params any, rgArgs ...string) {
			b.Run(nameAndPath[0]+"/"+name+"/gantry", func(b *testing.B) {
				toolFixture{b, env}.mustCall(tool, params) // warms the page cache for both programs
				for b.Loop() {
					toolFixture{b, env}.mustCall(tool, params)
				}
			})
			b.Run(nameAndPath[0]+"/"+name+"/rg", func(b *testing.B) {
				for b.Loop() {
					if err := exec.Command("rg", append(rgArgs, "--hidden", root)...).Run(); err != nil {
						b.Skip(err)
					}
				}
			})
		}
		compareWithRipgrep("list", NewListFilesTool(), listParams{}, "--files")
		for _, nameAndQuery := range [][2]string{
			{"literal", "ErrUnexpectedEOF"},
			{"common", "return"},
			{"anycase", "(?i)deadline exceeded"},
			{"choice", "TODO|FIXME|XXX"},
			{"regexp", `func \(\w+ \*\w+\) Close\(`},
			{"noliteral", `\b[A-Z]{4,}\d{3}\b`},
		} {
			// With --count, ripgrep visits every match as search_files does, but prints
			// little.
			compareWithRipgrep(nameAndQuery[0], NewSearchFilesTool(), searchParams{Query: nameAndQuery[1]}, "--count", nameAndQuery[1])
		}
	}
}
