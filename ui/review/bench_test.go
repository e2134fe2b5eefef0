package review

import (
	"fmt"
	"strings"
	"testing"

	"gantry/tools/git/gittest"
	"gantry/ui/theme"
)

// newChangedRepo returns a repository of fileCount files with 100 changed lines each.
func newChangedRepo(b *testing.B, fileCount int) *gittest.Repo {
	repo := gittest.NewRepo(b)
	writeFiles := func(functionName string) {
		for i := range fileCount {
			var text strings.Builder
			for n := range 5 {
				fmt.Fprintf(&text, "// step%d does a part of the work.\nfunc step%d(input string) error {\n\tvar err error\n\n", n, n)
				for line := range 10 {
					fmt.Fprintf(&text, "\tresult%d, err := %s(input, %d, \"label\")\n", line, functionName, i)
				}
				text.WriteString("\n\treturn err\n}\n\n")
			}
			repo.WriteFiles(fmt.Sprintf("package%d/file%d.go", i/20, i), text.String())
		}
	}
	writeFiles("compute")
	repo.CommitFiles()
	writeFiles("calculate")
	return repo
}

func BenchmarkLargeDiff(b *testing.B) {
	for _, fileCount := range []int{1000, 10_000} {
		b.Run(fmt.Sprint("files=", fileCount), func(b *testing.B) {
			repo := newChangedRepo(b, fileCount)
			b.Run("git diff baseline", func(b *testing.B) {
				for b.Loop() {
					repo.MustRunGit("diff", "HEAD")
				}
			})
			b.Run("first screen", func(b *testing.B) {
				for b.Loop() {
					m := New(Options{Root: repo.Dir, Theme: theme.New("dark")})
					m.SetSize(160, 50)
					m.Update(m.Open()())
					m.View()
				}
			})
			benchmarkKeys(b, openScreen(b, Options{Root: repo.Dir}))
		})
	}
}

// benchmarkKeys times a key press and its frame, excluding background highlighting.
func benchmarkKeys(b *testing.B, screen *screenFixture) {
	screen.SetSize(160, 50)
	for name, keys := range map[string]string{"line": "jjjjjkkkkk", "hunk": "]", "file": "\t", "layout": "t"} {
		b.Run(name, func(b *testing.B) {
			screen.runCommand(screen.Open())
			for i := 0; b.Loop(); i++ {
				cmd := screen.Update(newKeyPress(rune(keys[i%len(keys)])))
				screen.View()
				b.StopTimer()
				screen.runCommand(cmd)
				b.StartTimer()
			}
		})
	}
}
